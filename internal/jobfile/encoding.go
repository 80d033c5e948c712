package jobfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// toUTF8 converts UTF-16. A JSON text starts with an ASCII character, so its
// zero bytes show the encoding even without a byte order mark.
func toUTF8(data []byte) ([]byte, error) {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case len(data) < 2:
		return data, nil
	case starts("\x1f\x8b"), starts("PK\x03\x04"):
		return nil, errors.New("compressed: unpack it first")
	case starts("\x00\x00"), len(data) >= 4 && data[2] == 0 && data[3] == 0:
		return nil, errors.New("UTF-32, or not text: save it as UTF-8")
	case starts("\xfe\xff"), data[0] == 0:
		return fromUTF16(data, binary.BigEndian)
	case starts("\xff\xfe"), data[1] == 0:
		return fromUTF16(data, binary.LittleEndian)
	default:
		return data, nil
	}
}

// fromUTF16 refuses damaged text, where the usual decoders would put U+FFFD
// and so change a key or payload unnoticed.
func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	text := make([]byte, 0, len(data)/2)
	for len(data) >= 2 {
		char, size := rune(order.Uint16(data)), 2
		if utf16.IsSurrogate(char) {
			if len(data) < 4 {
				break
			}
			if char, size = utf16.DecodeRune(char, rune(order.Uint16(data[2:]))), 4; char == utf8.RuneError {
				break
			}
		}
		text, data = utf8.AppendRune(text, char), data[size:]
	}
	if len(data) > 0 {
		return nil, fmt.Errorf("line %d: damaged UTF-16", 1+countLines(text))
	}
	return text, nil
}
