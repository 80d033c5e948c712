package onelane

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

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

// Rate allows at most Count starts in any Window. The zero Rate is no limit.
type Rate struct {
	Count  int
	Window time.Duration
}

const noRate = "none"

// ParseRate reads "60/1m" or "60/m", or "none" for no limit.
func ParseRate(text string) (Rate, error) {
	if strings.EqualFold(text, noRate) || text == "0" {
		return Rate{}, nil
	}
	countText, windowText, _ := strings.Cut(text, "/")
	if !strings.ContainsAny(windowText, "0123456789") {
		windowText = "1" + windowText
	}
	count, countErr := strconv.Atoi(countText)
	window, windowErr := limits.ParseDuration("rate", windowText)
	if countErr != nil || windowErr != nil || count == 0 {
		return Rate{}, limits.Invalid("rate", "%s is not a rate such as 60/1m, or %s", limits.Quote(text), noRate)
	}
	rate := Rate{count, window}
	if err := rate.check("rate"); err != nil {
		return Rate{}, err
	}
	return rate, nil
}

// String writes what ParseRate reads.
func (r Rate) String() string {
	if r == (Rate{}) {
		return noRate
	}
	return strconv.Itoa(r.Count) + "/" + limits.FormatDuration(r.Window)
}

// MarshalText is String.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText is ParseRate.
func (r *Rate) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRate(string(text))
	return err
}

func (r Rate) check(field string) error {
	if r == (Rate{}) {
		return nil
	}
	return cmp.Or(
		limits.Between(field, r.Count, 1, store.MaxRateCount),
		limits.DurationBetween(field, r.Window, time.Millisecond, limits.MaxDuration),
	)
}
