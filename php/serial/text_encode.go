package serial

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const maxBinaryName = 127

// textEncoder writes serialize() data, numbering the slots afresh.
type textEncoder struct {
	budget
	out     []byte
	count   int
	slots   map[Value]int // by identity
	inOrder []Value       // the keys of slots

	unparsed    *Custom // the first payload with an unknown number of slots
	checked     *numbering
	checkedUpTo int
}

func encodeText(v Value, f Format) ([]byte, error) {
	e := &textEncoder{out: []byte{}, slots: map[Value]int{}}
	var err error
	if f == PHP {
		err = e.value(v)
	} else {
		err = e.variables(v, f)
	}
	if err != nil {
		return nil, err
	}
	return e.out, nil
}

func (e *textEncoder) variables(v Value, f Format) error {
	vars, ok := Deref(v).(*Array)
	if !ok || vars == nil {
		return errors.New("serial: a session must be an array, map or struct")
	}
	for _, variable := range vars.entries {
		if err := e.variableName(variable, f); err != nil {
			return err
		}
		if err := e.value(variable.value); err != nil {
			return err
		}
	}
	return nil
}

// variableName refuses the names for which PHP would drop the variable, or the whole session.
func (e *textEncoder) variableName(variable entry, f Format) error {
	name := variable.key
	_, numeric := intKey(name)
	switch {
	case numeric && variable.kind != keyString:
		return fmt.Errorf("serial: session variable %s: the name cannot be an integer", name)
	case f == SessionPHP && strings.Contains(name, "|"):
		return fmt.Errorf("serial: session variable %.80q: the name cannot contain |", name)
	case f == SessionPHP:
		e.out = append(append(e.out, name...), '|')
	case len(name) > maxBinaryName:
		return fmt.Errorf("serial: session variable %.80q: the name is longer than %d bytes", name, maxBinaryName)
	default:
		e.out = append(append(e.out, byte(len(name))), name...)
	}
	return e.spend(elementCost)
}

func (e *textEncoder) value(v Value) error {
	if err := checkWritable(v); err != nil {
		return err
	}
	if len(e.out) > MaxSize {
		return errTooLarge
	}
	id := identity(v)
	if slot, seen := e.slots[id]; seen {
		return e.reference(v, slot)
	}
	e.count++
	if id != nil {
		e.slots[id] = e.count
		e.inOrder = append(e.inOrder, id)
	}
	switch v := Deref(v).(type) {
	case *Array:
		e.out = append(e.out, "a:"...)
		return e.elements(v, false)
	case *Object:
		e.quoted('O', v.Class, ':')
		return e.elements(&v.Props, true)
	case *Custom:
		return e.custom(v)
	default:
		e.scalar(v)
		return nil
	}
}

func (e *textEncoder) reference(v Value, slot int) error {
	if _, isRef := v.(*Ref); isRef {
		e.number("R:", int64(slot), ";")
	} else {
		e.count++
		e.number("r:", int64(slot), ";")
	}
	return e.checkReference(identity(v), slot)
}

func (e *textEncoder) scalar(v Value) {
	switch v := v.(type) {
	case nil:
		e.out = append(e.out, "N;"...)
	case Bool:
		if v {
			e.out = append(e.out, "b:1;"...)
		} else {
			e.out = append(e.out, "b:0;"...)
		}
	case Int:
		e.number("i:", int64(v), ";")
	case Float:
		e.out = append(e.out, "d:"+v.text()+";"...)
	case String:
		e.quoted('s', string(v), ';')
	case Enum:
		e.quoted('E', v.Class+":"+v.Case, ';')
	}
}

func (e *textEncoder) elements(a *Array, inObject bool) error {
	if err := cmp.Or(e.enter(), e.spend(a.Len()*elementCost)); err != nil {
		return err
	}
	defer e.leave()
	e.number("", int64(a.Len()), ":{")
	for _, element := range a.entries {
		e.scalar(element.keyValue(inObject))
		if err := e.value(element.value); err != nil {
			return err
		}
	}
	e.out = append(e.out, '}')
	return nil
}

func (e *textEncoder) number(before string, n int64, after string) {
	e.out = append(strconv.AppendInt(append(e.out, before...), n, 10), after...)
}

func (e *textEncoder) quoted(tag byte, text string, end byte) {
	e.out = append(e.out, tag)
	e.number(":", int64(len(text)), `:"`)
	e.out = append(append(e.out, text...), '"', end)
}
