package serial

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
)

type igbinaryEncoder struct {
	budget
	out     []byte
	count   int
	strings map[string]int
	slots   map[Value]int // by identity, and arrays by pointer
}

func encodeIgbinary(v Value) ([]byte, error) {
	e := &igbinaryEncoder{out: []byte(igbinaryHeader), strings: map[string]int{}, slots: map[Value]int{}}
	if err := e.value(v); err != nil {
		return nil, err
	}
	return e.out, nil
}

func (e *igbinaryEncoder) value(v Value) error {
	if err := checkWritable(v); err != nil {
		return err
	}
	if len(e.out) > MaxSize {
		return errTooLarge
	}
	if _, isRef := v.(*Ref); isRef {
		e.out = append(e.out, tagRef)
	}
	if e.repeat(v) {
		return nil
	}
	switch v := Deref(v).(type) {
	case *Array:
		return e.elements(v, false)
	case *Object:
		e.text(tagObject, tagObjectID, v.Class)
		return e.elements(&v.Props, true)
	case *Custom:
		if v.parsed != nil && traceOfReference.MatchString(v.Payload) {
			return renumberError(v) // they count from the start of the serialize() data it came from
		}
		e.text(tagObject, tagObjectID, v.Class)
		e.sized(tagPayload, len(v.Payload))
		e.out = append(e.out, v.Payload...)
	case Enum:
		e.text(tagObject, tagObjectID, v.Class)
		e.out = append(e.out, tagEnumCase)
		e.scalar(String(v.Case))
	default:
		e.scalar(v)
	}
	return nil
}

// repeat writes a reference if v was written before. Otherwise it gives v its slot, if it takes one.
func (e *igbinaryEncoder) repeat(v Value) bool {
	id := identity(v)
	slot, seen := e.slots[id]
	if array, ok := v.(*Array); ok {
		id = array
		slot, seen = e.slots[array.copyOf]
		seen = seen && sameElements(array, array.copyOf, 0)
	}
	switch {
	case seen && isObject(id):
		e.sized(tagObjectRef, slot)
	case seen:
		e.sized(tagCopy, slot)
	case id != nil:
		e.slots[id] = e.count
		e.count++
	}
	return seen
}

// sameElements reports whether a copy is still equal to its original.
func sameElements(a, b *Array, depth int) bool {
	if a == nil || b == nil || depth > MaxDepth {
		return false
	}
	return slices.EqualFunc(a.entries, b.entries, func(x, y entry) bool {
		if x.key != y.key {
			return false
		}
		switch v := x.value.(type) {
		case *Array:
			other, _ := y.value.(*Array)
			return v != nil && v.copyOf != nil && v != other && sameElements(v, other, depth+1)
		case Float:
			other, ok := y.value.(Float)
			return ok && math.Float64bits(v.Value) == math.Float64bits(other.Value)
		}
		return x.value == y.value
	})
}

func (e *igbinaryEncoder) elements(a *Array, inObject bool) error {
	if err := cmp.Or(e.enter(), e.spend(a.Len()*elementCost)); err != nil {
		return err
	}
	defer e.leave()
	gaps := a.gaps
	e.sized(tagArray, a.Len()+len(gaps))
	for i, element := range a.entries {
		for ; len(gaps) > 0 && gaps[0] <= i; gaps = gaps[1:] {
			e.scalar(nil)
		}
		e.scalar(element.keyValue(inObject))
		if err := e.value(element.value); err != nil {
			return err
		}
	}
	for range gaps {
		e.scalar(nil)
	}
	return nil
}

func (e *igbinaryEncoder) scalar(v Value) {
	switch v := v.(type) {
	case nil:
		e.out = append(e.out, tagNull)
	case Bool:
		if v {
			e.out = append(e.out, tagTrue)
		} else {
			e.out = append(e.out, tagFalse)
		}
	case Int:
		e.integer(int64(v))
	case Float:
		e.out = binary.BigEndian.AppendUint64(append(e.out, tagFloat), math.Float64bits(v.Value))
	case String:
		if v == "" {
			e.out = append(e.out, tagEmptyString)
		} else {
			e.text(tagString, tagStringID, string(v))
		}
	}
}

func (e *igbinaryEncoder) integer(n int64) {
	magnitude, negative := uint64(n), byte(0)
	if n < 0 {
		magnitude, negative = -magnitude, 1
	}
	switch {
	case magnitude <= math.MaxUint8:
		e.number(tagInt8+negative, magnitude, 1)
	case magnitude <= math.MaxUint16:
		e.number(tagInt16+negative, magnitude, 2)
	case magnitude <= math.MaxUint32:
		e.number(tagInt32+negative, magnitude, 4)
	default:
		e.number(tagInt64+negative, magnitude, 8)
	}
}

// text spells a string out the first time, and gives its number after that.
func (e *igbinaryEncoder) text(tagNew, tagByID byte, text string) {
	if id, seen := e.strings[text]; seen {
		e.sized(tagByID, id)
		return
	}
	e.strings[text] = len(e.strings)
	e.sized(tagNew, len(text))
	e.out = append(e.out, text...)
}

// sized writes the narrowest of the three tags from first on that n fits, and n.
func (e *igbinaryEncoder) sized(first byte, n int) {
	switch {
	case n <= math.MaxUint8:
		e.number(first, uint64(n), 1)
	case n <= math.MaxUint16:
		e.number(first+1, uint64(n), 2)
	default:
		e.number(first+2, uint64(n), 4)
	}
}

func (e *igbinaryEncoder) number(tag byte, n uint64, width int) {
	e.out = append(e.out, tag)
	for i := width - 1; i >= 0; i-- {
		e.out = append(e.out, byte(n>>(8*i)))
	}
}
