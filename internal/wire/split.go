package wire

import (
	"bytes"
	"iter"
	"unicode/utf8"
)

// These functions take apart JSON whose syntax has been checked. They return
// slices of it, where a json.Decoder would copy it twice at each level.

// elements yields the values of an array.
func elements(array []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		value, rest := cutValue(array[1:])
		for len(value) > 0 && yield(value) {
			value, rest = cutValue(rest)
		}
	}
}

// members yields the names of an object, still in their quotes, and its values.
func members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := object[1:]; ; {
			var name, value []byte
			name, rest = cutValue(rest)
			value, rest = cutValue(rest)
			if len(name) == 0 || !yield(name, value) {
				return
			}
		}
	}
}

// cutValue returns the next value in an array or object, which is empty at its end.
func cutValue(data []byte) (value, rest []byte) {
	for data[0] <= ' ' || data[0] == ',' || data[0] == ':' {
		data = data[1:]
	}
	var end int
	switch data[0] {
	case '"':
		end = stringLength(data)
	case '[', '{':
		end = containerLength(data)
	default:
		for data[end] > ' ' && data[end] != ',' && data[end] != ']' && data[end] != '}' {
			end++
		}
	}
	return data[:end], data[end:]
}

// plainText returns the text of a string that needs no decoding.
func plainText(value []byte) (text []byte, ok bool) {
	if len(value) < 2 || value[0] != '"' || bytes.IndexByte(value, '\\') >= 0 || !utf8.Valid(value) {
		return nil, false
	}
	return value[1 : len(value)-1], true
}

func stringLength(data []byte) int {
	at := 1
	for data[at] != '"' {
		if data[at] == '\\' {
			at++
		}
		at++
	}
	return at + 1
}

func containerLength(data []byte) int {
	at := 1
	for depth := 1; depth > 0; at++ {
		switch data[at] {
		case '"':
			at += stringLength(data[at:]) - 1
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
	}
	return at
}
