package serial

import (
	"iter"
	"slices"
	"strconv"
)

// Array is a PHP array: a map that keeps its order. As in PHP, the key "5" is
// the integer 5, so every key is given as a string. The zero Array is empty.
type Array struct {
	entries []entry
	index   map[string]int // nil while a scan is faster
	nextKey uint64         // for Append

	// What igbinary needs to write the same bytes again.
	copyOf *Array
	gaps   []int // how many entries precede each uninitialised property
}

const indexFrom = 16

type entry struct {
	key   string
	value Value
	kind  keyKind
}

// keyKind is how a key was written, since an object can have either 5 or "5".
type keyKind uint8

const (
	keyUnread keyKind = iota
	keyInt
	keyString
)

// Len is the number of elements.
func (a *Array) Len() int { return len(a.entries) }

// Get returns the value under key, looking through a [*Ref].
func (a *Array) Get(key string) (Value, bool) {
	if i := a.find(key); i >= 0 {
		return Deref(a.entries[i].value), true
	}
	return nil, false
}

// Set works as $a[key] = v does: a new key goes last, and an element that is a
// reference is changed wherever it appears. If v is a [*Ref] it replaces the element.
func (a *Array) Set(key string, v Value) {
	c := a.cell(key, keyUnread)
	_, binds := v.(*Ref)
	if ref, ok := c.get().(*Ref); ok && ref != nil && !binds {
		ref.Value = v
		return
	}
	c.set(v)
}

// Append works as $a[] = v does.
func (a *Array) Append(v Value) { a.Set(strconv.FormatUint(a.nextKey, 10), v) }

// Delete removes key, if it is there.
func (a *Array) Delete(key string) {
	i := a.find(key)
	if i < 0 {
		return
	}
	// A new slice leaves a running All undisturbed.
	a.entries = slices.Concat(a.entries[:i], a.entries[i+1:])
	if a.index != nil {
		delete(a.index, key)
		a.indexEntries(i)
	}
}

// All yields the keys and elements in order. A reference is yielded as a [*Ref]; see [Deref].
func (a *Array) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, e := range a.entries {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

func (a *Array) isList() bool {
	for i, e := range a.entries {
		if n, ok := intKey(e.key); !ok || n != int64(i) {
			return false
		}
	}
	return true
}

func (a *Array) find(key string) int {
	if a.index == nil {
		return slices.IndexFunc(a.entries, func(e entry) bool { return e.key == key })
	}
	if i, ok := a.index[key]; ok {
		return i
	}
	return -1
}

func (a *Array) indexEntries(from int) {
	for i := from; i < len(a.entries); i++ {
		a.index[a.entries[i].key] = i
	}
}

// cell is a place in an array, which stays valid as the array grows.
type cell struct {
	array *Array
	i     int
}

func (c cell) get() Value  { return c.array.entries[c.i].value }
func (c cell) set(v Value) { c.array.entries[c.i].value = v }

// cell finds key, or adds it with a null value.
func (a *Array) cell(key string, kind keyKind) cell {
	if i := a.find(key); i >= 0 {
		return cell{a, i}
	}
	if n, ok := intKey(key); ok && n >= 0 {
		a.nextKey = max(a.nextKey, uint64(n)+1)
	}
	last := len(a.entries)
	a.entries = append(a.entries, entry{key: key, kind: kind})
	switch {
	case a.index != nil:
		a.index[key] = last
	case last >= indexFrom:
		a.index = map[string]int{}
		a.indexEntries(0)
	}
	return cell{a, last}
}

// intKey reports whether PHP takes key for an integer.
func intKey(key string) (int64, bool) {
	if key == "" || len(key) > 20 {
		return 0, false
	}
	digits := key
	if key[0] == '-' {
		digits = key[1:]
	}
	if digits == "" || digits[0] < '0' || digits[0] > '9' || digits[0] == '0' && key != "0" {
		return 0, false
	}
	n, err := strconv.ParseInt(key, 10, 64)
	return n, err == nil
}

// keyValue is the key as it is to be written.
func (e entry) keyValue(inObject bool) Value {
	if n, ok := intKey(e.key); ok && (!inObject || e.kind == keyInt) {
		return Int(n)
	}
	return String(e.key)
}
