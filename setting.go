package onelane

import "encoding/json"

// Setting is one field of a patch. Its zero value keeps the field as it is;
// [Set] and [Reset] change it. In JSON, null resets; tag the field omitzero.
type Setting[T any] struct {
	value      T
	set, reset bool
}

// Set gives a field a value.
func Set[T any](value T) Setting[T] { return Setting[T]{value: value, set: true} }

// Reset returns a field to its default.
func Reset[T any]() Setting[T] { return Setting[T]{reset: true} }

// Get returns the value, and whether there is one.
func (s Setting[T]) Get() (T, bool) { return s.value, s.set }

// IsReset reports whether s returns its field to the default.
func (s Setting[T]) IsReset() bool { return s.reset }

// IsZero reports whether s keeps its field as it is.
func (s Setting[T]) IsZero() bool { return !s.set && !s.reset }

// MarshalJSON writes the value, or null.
func (s Setting[T]) MarshalJSON() ([]byte, error) {
	if !s.set {
		return []byte("null"), nil
	}
	return json.Marshal(s.value)
}

// UnmarshalJSON reads a value, or null.
func (s *Setting[T]) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		*s = Reset[T]()
		return nil
	}
	*s = Setting[T]{set: true}
	return json.Unmarshal(data, &s.value)
}
