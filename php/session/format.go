package session

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/onelane-go/onelane/php/serial"
)

var formats = map[string]serial.Format{
	"php": serial.SessionPHP, "php_binary": serial.SessionBinary, "php_serialize": serial.PHP, "igbinary": serial.Igbinary,
}

// decode names the handler that can read the data, if another can: the likeliest cause is a wrong setting.
func decode(format serial.Format, id string, data []byte) (*Session, error) {
	vars, err := decodeVars(format, data)
	if err == nil {
		return &Session{ID: id, Vars: vars}, nil
	}
	for _, handler := range slices.Sorted(maps.Keys(formats)) {
		if _, other := decodeVars(formats[handler], data); other == nil {
			return nil, fmt.Errorf("%w: %w; session.serialize_handler = %s would read it", ErrDamaged, err, handler)
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
}

func decodeVars(format serial.Format, data []byte) (*serial.Array, error) {
	if len(data) == 0 {
		return &serial.Array{}, nil
	}
	var v serial.Value
	if err := format.Unmarshal(data, &v); err != nil {
		return nil, err
	}
	if vars, isArray := serial.Deref(v).(*serial.Array); isArray {
		return vars, nil
	}
	return nil, errors.New("the value at offset 0 is not an array")
}
