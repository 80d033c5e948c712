package wire

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/onelane-go/onelane/internal/limits"
)

// Decode reads one JSON value into the shape that target points to. Unlike
// json.Unmarshal it refuses unknown, repeated and miscapitalised fields, and
// text that is not UTF-8. Every error is an *onelane.FieldError.
//
// A null is the same as a missing field, except that it resets an
// onelane.Setting, or all the settings of a struct.
func Decode(data []byte, target any) error {
	var err *limits.Error
	text, into := bytes.TrimSpace(data), reflect.ValueOf(target).Elem()
	switch {
	case !json.Valid(data):
		err = invalid("is malformed JSON: %v", json.Unmarshal(data, new(json.RawMessage)))
	case into.Kind() == reflect.Struct && text[0] != '{': // which only a nested value may be
		err = mismatch("an object", text)
	default:
		err = decode(text, into)
	}
	if err == nil {
		return nil
	}
	err.Field = cmp.Or(strings.TrimPrefix(err.Field, "."), "body")
	return err
}

// maxItems bounds each array and object outside a payload, since a few bytes of one can decode to hundreds.
const maxItems = 10_000

// An error's Field, such as jobs[3].dedup.window, is spelled on its way out, so that good input never pays for one.
func invalid(format string, args ...any) *limits.Error {
	return &limits.Error{Problem: fmt.Sprintf(format, args...)}
}

func inMember(name string, err *limits.Error) *limits.Error {
	if limits.Name("", name) != nil {
		name = limits.Quote(name)
	}
	err.Field = "." + name + err.Field
	return err
}

func tooMany() *limits.Error {
	return &limits.Error{Problem: fmt.Sprintf("has more entries than the limit of %d", maxItems), TooLarge: true}
}

func decode(data []byte, into reflect.Value) *limits.Error {
	isNull := string(data) == "null"
	switch target := into.Addr().Interface().(type) {
	case *json.RawMessage:
		*target = bytes.Clone(data)
		return checkUTF8(data)
	case interface{ IsReset() bool }:
		return decodeLeaf(data, target)
	case encoding.TextUnmarshaler:
		if isNull {
			return nil
		}
		if at, isTime := target.(*time.Time); isTime {
			return decodeTime(data, at)
		}
		return decodeLeaf(data, target)
	}
	switch kind := into.Kind(); {
	case kind == reflect.Struct:
		return decodeStruct(data, into)
	case isNull:
		return nil
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decode(data, into.Elem())
	case kind == reflect.Map:
		return decodeMap(data, into)
	case kind == reflect.Slice:
		return decodeSlice(data, into)
	case setPlain(data, into):
		return nil
	default:
		return decodeLeaf(data, into.Addr().Interface())
	}
}

func checkUTF8(data []byte) *limits.Error {
	if !utf8.Valid(data) {
		return invalid("is not valid UTF-8")
	}
	return nil
}

func decodeTime(data []byte, into *time.Time) *limits.Error {
	at, err := ParseTime("", string(unquoted(data)))
	if err != nil {
		return invalid("%s", Problem(err))
	}
	*into = at
	return nil
}

// setPlain spares encoding/json the commonest values, and reports whether data was one.
func setPlain(data []byte, into reflect.Value) bool {
	switch into.Kind() {
	case reflect.String:
		if text, ok := plainText(data); ok {
			into.SetString(string(text))
			return true
		}
	case reflect.Int, reflect.Int64:
		if number, err := strconv.ParseInt(string(data), 10, into.Type().Bits()); err == nil {
			into.SetInt(number)
			return true
		}
	}
	return false
}

// wholeWithPoint is how languages that have only floats may write a whole number.
var wholeWithPoint = regexp.MustCompile(`^(-?\d+)\.0+$`)

func decodeLeaf(data []byte, target any) *limits.Error {
	if whole := wholeWithPoint.FindSubmatch(data); whole != nil {
		data = whole[1]
	}
	err := json.Unmarshal(data, target)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return mismatch(describe(wrongType.Type), data)
	}
	if err != nil {
		return invalid("%s", Problem(err))
	}
	if text, ok := target.(*string); ok && strings.ContainsRune(*text, utf8.RuneError) && hasHalfACharacter(data) {
		return invalid("is not valid Unicode: it has half of a surrogate pair")
	}
	return checkUTF8(data)
}

// escape matches a surrogate pair, or else half of one, or else the start of any other escape.
var escape = regexp.MustCompile(`(?i)^\\(?:ud[89ab]..\\ud[c-f]..|ud[89a-f]..|.)`)

// hasHalfACharacter finds what JavaScript leaves when it cuts an emoji in two.
// encoding/json reads every such half as U+FFFD, which would make two ids one.
func hasHalfACharacter(text []byte) bool {
	for at := bytes.IndexByte(text, '\\'); at >= 0; at = bytes.IndexByte(text, '\\') {
		length := len(escape.Find(text[at:]))
		if length == len(`\ud800`) {
			return true
		}
		text = text[at+length:]
	}
	return false
}

func describe(wanted reflect.Type) string {
	switch wanted.Kind() {
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Bool:
		return "true or false"
	default:
		return "a string"
	}
}

func mismatch(wanted string, data []byte) *limits.Error {
	got := map[byte]string{'{': "an object", '[': "an array", '"': "a string"}[data[0]]
	return invalid("must be %s, not %s", wanted, cmp.Or(got, limits.Cut(string(data), 30)))
}

func decodeSlice(data []byte, into reflect.Value) *limits.Error {
	if data[0] != '[' {
		return mismatch("an array", data)
	}
	var items [][]byte
	for item := range elements(data) {
		if len(items) == maxItems {
			return tooMany()
		}
		items = append(items, item)
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for index, item := range items {
		if err := decode(item, into.Index(index)); err != nil {
			err.Field = fmt.Sprintf("[%d]%s", index, err.Field)
			return err
		}
	}
	return nil
}

func decodeMap(data []byte, into reflect.Value) *limits.Error {
	into.Set(reflect.MakeMap(into.Type()))
	seen := map[string]bool{}
	return eachMember(data, func(name, value []byte) *limits.Error {
		if seen[string(name)] {
			return invalid("is given twice")
		}
		seen[string(name)] = true
		if string(value) == "null" {
			return nil
		}
		element := reflect.New(into.Type().Elem()).Elem()
		err := decode(value, element)
		into.SetMapIndex(reflect.ValueOf(string(name)), element)
		return err
	})
}

func decodeStruct(data []byte, into reflect.Value) *limits.Error {
	fields := fieldsOf(into.Type())
	if string(data) == "null" {
		for name, field := range fields {
			if err := decode(data, into.FieldByIndex(field.index)); err != nil {
				return inMember(name, err)
			}
		}
		return nil
	}
	seen := make([]int, 0, 16)
	return eachMember(data, func(name, value []byte) *limits.Error {
		field, known := fields[string(name)]
		if !known {
			return invalid("unknown field; %s", fields.suggest(string(name)))
		}
		if slices.Contains(seen, field.number) {
			return invalid("is given twice")
		}
		seen = append(seen, field.number)
		return decode(value, into.FieldByIndex(field.index))
	})
}

func eachMember(data []byte, visit func(name, value []byte) *limits.Error) *limits.Error {
	if string(data) == "[]" { // how PHP writes an empty map
		return nil
	}
	if data[0] != '{' {
		return mismatch("an object", data)
	}
	count := 0
	for quotedName, value := range members(data) {
		count++
		if count > maxItems {
			return tooMany()
		}
		name := unquoted(quotedName)
		if !utf8.Valid(quotedName) {
			return inMember(string(name), invalid("the name is not valid UTF-8"))
		}
		if err := visit(name, value); err != nil {
			return inMember(string(name), err)
		}
	}
	return nil
}
