package serial

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/onelane-go/onelane/php/internal/floattext"
)

// Value is any PHP value: nil for null, [Bool], [Int], [Float], [String],
// [*Array], [*Object], [*Custom], [Enum] or [*Ref].
type Value interface{ phpType() string }

// Bool is a PHP bool.
type Bool bool

// Int is a PHP int.
type Int int64

// String is a PHP string: any bytes, not always UTF-8.
type String string

// Float is a PHP float. One that was read is written back with the same digits.
type Float struct {
	Value float64

	spelling string // set only if it is not the shortest
}

// Object is an instance of any class. The same pointer in two places is one object in PHP.
type Object struct {
	// Class is the full name, with no leading backslash.
	Class string
	// Props holds the properties under PHP's own keys: "name" if public,
	// "\x00*\x00name" if protected and "\x00Class\x00name" if private.
	Props Array
}

// Custom is an object whose class implements Serializable and writes its own payload.
type Custom struct {
	Class   string
	Payload string

	// Values inside a payload take part in the numbering of references, so they
	// are kept for as long as Payload is what they were parsed from.
	parsedFrom string
	parsed     *Array
	numbering  *numbering // of the whole input, if the payload did not parse
}

// Enum is one case of an enum.
type Enum struct{ Class, Case string }

// Ref is a PHP reference (&). Places that hold the same pointer are one variable in PHP.
type Ref struct {
	// Value is anything but another Ref.
	Value Value
}

func (Bool) phpType() string    { return "bool" }
func (Int) phpType() string     { return "int" }
func (String) phpType() string  { return "string" }
func (Float) phpType() string   { return "float" }
func (*Array) phpType() string  { return "array" }
func (*Object) phpType() string { return "object" }
func (*Custom) phpType() string { return "Serializable object" }
func (Enum) phpType() string    { return "enum" }
func (*Ref) phpType() string    { return "reference" }

// Deref returns what v refers to if it is a [*Ref], and otherwise v.
func Deref(v Value) Value {
	if ref, ok := v.(*Ref); ok && ref != nil {
		return ref.Value
	}
	return v
}

// Get returns a property by its plain name, whatever its visibility. The
// object's own class wins over a private property of a parent.
func (o *Object) Get(name string) (Value, bool) {
	for _, key := range []string{name, "\x00*\x00" + name, "\x00" + o.Class + "\x00" + name} {
		if v, ok := o.Props.Get(key); ok {
			return v, true
		}
	}
	for key, v := range o.Props.All() {
		if _, plain := splitProperty(key); plain == name {
			return Deref(v), true
		}
	}
	return nil, false
}

// plainProps returns the properties under their plain names. A parent's private
// property that is hidden by another goes by "Class::name".
func (o *Object) plainProps() *Array {
	uses := make(map[string]int, o.Props.Len())
	for key := range o.Props.All() {
		_, name := splitProperty(key)
		uses[name]++
	}
	plain := &Array{}
	for key, v := range o.Props.All() {
		owner, name := splitProperty(key)
		if uses[name] > 1 && owner != "" && owner != "*" && owner != o.Class {
			name = owner + "::" + name
		}
		plain.cell(name, keyUnread).set(v)
	}
	return plain
}

func splitProperty(key string) (owner, name string) {
	if end := strings.LastIndexByte(key, 0); end > 0 && key[0] == 0 {
		return key[1:end], key[end+1:]
	}
	return "", key
}

func shortestFloat(f float64) string { return floattext.Format(f, 0, 17, "E") }

func (f Float) text() string {
	if f.spelling != "" {
		if read, _ := floattext.Parse(f.spelling); math.Float64bits(read) == math.Float64bits(f.Value) {
			return f.spelling
		}
	}
	return shortestFloat(f.Value)
}

func isObject(v Value) bool {
	switch v.(type) {
	case *Object, *Custom, Enum:
		return true
	}
	return false
}

// identity is what a later reference to v names, or nil if there can be none.
// Like PHP, it looks through a reference to an object.
func identity(v Value) Value {
	if target := Deref(v); isObject(target) {
		return target
	}
	if ref, ok := v.(*Ref); ok {
		return ref
	}
	return nil
}

func validName(name string) bool {
	const longest = 1024
	return name != "" && len(name) <= longest && name[0] != '\\' && !strings.ContainsFunc(name, func(r rune) bool {
		return r < 0x80 && r != '_' && r != '\\' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}

var errNilPointer = errors.New("serial: a Value holds a nil pointer; null is the nil Value")

// checkWritable refuses what Go's types allow and PHP could not read. It does not descend.
func checkWritable(v Value) error {
	if ref, ok := v.(*Ref); ok && ref != nil {
		v = ref.Value
	}
	var names []string
	switch v := v.(type) {
	case nil, Bool, Int, Float, String:
	case *Ref:
		return errors.New("serial: a Ref is nil or holds another Ref")
	case *Array:
		if v == nil {
			return errNilPointer
		}
	case *Object:
		if v == nil {
			return errNilPointer
		}
		names = []string{v.Class}
	case *Custom:
		if v == nil {
			return errNilPointer
		}
		names = []string{v.Class}
	case Enum:
		names = []string{v.Class, v.Case}
	default:
		return fmt.Errorf("serial: %T is not one of the Value types", v)
	}
	for _, name := range names {
		if !validName(name) {
			return fmt.Errorf("serial: %.80q is not a valid class or case name", name)
		}
	}
	return nil
}
