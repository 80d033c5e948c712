package memcache

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/onelane-go/onelane/php/internal/floattext"
	"github.com/onelane-go/onelane/php/serial"
)

// Codec converts between Go values and the bytes and flags that are stored. The
// codecs here take what [serial.ValueOf] takes, fill what [serial.Assign] fills,
// and ignore flags from bit 16 on, which are the application's.
type Codec interface {
	Encode(value any) (data []byte, flags uint32, err error)
	Decode(data []byte, flags uint32, dst any) error
}

// DecodeError reports a value that is damaged, or that another kind of client wrote.
type DecodeError struct {
	// Flags are the item's.
	Flags uint32
	// Err is the cause.
	Err error

	convention string
}

// Error names the flags and the cause.
func (e *DecodeError) Error() string {
	return fmt.Sprintf("memcache: cannot read a value with flags %d (%#x) as %s writes them: %v", e.Flags, e.Flags, e.convention, e.Err)
}

// Unwrap returns the cause.
func (e *DecodeError) Unwrap() error { return e.Err }

const clientFlags = 0xffff

var errForeignFlags = errors.New("it does not use these flags")

// decodeWith does what the codecs have in common.
func decodeWith(convention string, read func([]byte, uint32) (serial.Value, error), data []byte, flags uint32, dst any) error {
	value, err := read(data, flags&clientFlags)
	if err != nil {
		return &DecodeError{Flags: flags, Err: err, convention: convention}
	}
	return serial.Assign(dst, value)
}

func unmarshal(format serial.Format, data []byte) (value serial.Value, err error) {
	err = format.Unmarshal(data, &value)
	return value, err
}

// parseInt allows the spaces that memcached leaves when a counter gets shorter.
func parseInt(data []byte) (serial.Value, error) {
	n, err := strconv.ParseInt(strings.TrimRight(string(data), " "), 10, 64)
	if err != nil {
		return nil, errors.New("it is not an int")
	}
	return serial.Int(n), nil
}

func parseFloat(text string) (serial.Value, error) {
	f, ok := floattext.Parse(strings.TrimRight(text, " "))
	if !ok {
		return nil, errors.New("it is not a float")
	}
	return serial.Float{Value: f}, nil
}

func parseBool(data []byte) (serial.Value, error) {
	if text := string(data); text == "1" || text == "0" || text == "" {
		return serial.Bool(text == "1"), nil
	}
	return nil, errors.New("it is not a bool")
}
