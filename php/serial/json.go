package serial

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
)

// ToJSON shows v as JSON, in order. Lists become JSON arrays; other arrays, and
// objects with their properties of any visibility, become JSON objects.
//
// JSON holds less than PHP does. Class names are left out, an enum is its case's
// name, and bytes that are not UTF-8 become U+FFFD. INF, -INF and NAN become
// strings, as does "*RECURSION*" where a value contains itself.
func ToJSON(v Value) ([]byte, error) {
	w := &jsonWriter{open: map[Value]bool{}}
	w.strings = json.NewEncoder(&w.out)
	w.strings.SetEscapeHTML(false)
	if err := w.value(v); err != nil {
		return nil, err
	}
	return w.out.Bytes(), nil
}

type jsonWriter struct {
	budget
	out     bytes.Buffer
	strings *json.Encoder
	open    map[Value]bool
}

func (w *jsonWriter) value(v Value) error {
	if err := checkWritable(v); err != nil {
		return err
	}
	if w.out.Len() > MaxSize {
		return errTooLarge
	}
	switch v := Deref(v).(type) {
	case nil:
		w.out.WriteString("null")
	case Bool:
		w.out.WriteString(strconv.FormatBool(bool(v)))
	case Int:
		w.out.WriteString(strconv.FormatInt(int64(v), 10))
	case Float:
		return w.float(v.Value)
	case *Array:
		return w.container(v, v, v.isList())
	case *Object:
		if w.open[v] {
			return w.text(recursion)
		}
		return w.container(v, v.plainProps(), false)
	default:
		text, _ := textOf(v)
		return w.text(text)
	}
	return nil
}

const recursion = "*RECURSION*"

func (w *jsonWriter) float(f float64) error {
	text := shortestFloat(f)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return w.text(text)
	}
	if !strings.Contains(text, ".") {
		text += ".0" // so that it is read back as a float
	}
	w.out.WriteString(strings.ToLower(text))
	return nil
}

func (w *jsonWriter) text(s string) error {
	if err := w.strings.Encode(s); err != nil {
		return err
	}
	w.out.Truncate(w.out.Len() - len("\n"))
	return nil
}

func (w *jsonWriter) container(v Value, elements *Array, isList bool) error {
	if w.open[v] {
		return w.text(recursion)
	}
	if err := cmp.Or(w.enter(), w.spend(elements.Len()*elementCost)); err != nil {
		return err
	}
	defer w.leave()
	w.open[v] = true
	defer delete(w.open, v)
	brackets := "{}"
	if isList {
		brackets = "[]"
	}
	w.out.WriteByte(brackets[0])
	for i, e := range elements.entries {
		if i > 0 {
			w.out.WriteByte(',')
		}
		if !isList {
			if err := w.text(e.key); err != nil {
				return err
			}
			w.out.WriteByte(':')
		}
		if err := w.value(e.value); err != nil {
			return err
		}
	}
	return w.out.WriteByte(brackets[1])
}

// FromJSON reads JSON as PHP's json_decode($data, true) does: objects become
// arrays in the order given, and whole numbers that fit become ints.
func FromJSON(data []byte) (Value, error) {
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	// The tokens below come with no check of the whole, and with poor offsets.
	var bad *json.SyntaxError
	if errors.As(json.Unmarshal(data, new(json.RawMessage)), &bad) {
		return nil, &SyntaxError{Offset: max(int(bad.Offset)-1, 0), Reason: "malformed JSON"}
	}
	r := jsonReader{tokens: json.NewDecoder(bytes.NewReader(data))}
	r.tokens.UseNumber()
	v, err := r.value()
	if err != nil {
		return nil, &SyntaxError{Offset: int(r.tokens.InputOffset()), Reason: strings.TrimPrefix(err.Error(), "serial: ")}
	}
	return v, nil
}

type jsonReader struct {
	budget
	tokens *json.Decoder
}

func (r *jsonReader) value() (Value, error) {
	token, err := r.tokens.Token()
	switch token := token.(type) {
	case bool:
		return Bool(token), nil
	case string:
		return String(token), nil
	case json.Number:
		if n, ok := intKey(string(token)); ok {
			return Int(n), nil
		}
		f, _ := token.Float64() // out of range is infinity, as in PHP
		return Float{Value: f}, nil
	case json.Delim:
		return r.array(token == '{')
	}
	return nil, err
}

func (r *jsonReader) array(hasKeys bool) (Value, error) {
	if err := r.enter(); err != nil {
		return nil, err
	}
	defer r.leave()
	array := &Array{}
	for r.tokens.More() {
		key := strconv.Itoa(array.Len())
		if hasKeys {
			name, err := r.value()
			if err != nil {
				return nil, err
			}
			key, _ = keyOf(name)
		}
		v, err := r.value()
		if err := cmp.Or(err, r.spend(elementCost)); err != nil {
			return nil, err
		}
		array.Set(key, v)
	}
	_, err := r.tokens.Token()
	return array, err
}
