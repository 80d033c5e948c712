// Package session reads and changes the sessions of a PHP site that keeps them
// with the memcache, memcached or redis save handler. It follows each handler's
// placement, copies, expiry and lock, so both sides can work on one session.
package session

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/onelane-go/onelane/php/serial"
)

// Session is a snapshot of $_SESSION. Changes are saved only within
// [Store.Update], [Store.Upsert] and [Store.Create].
type Session struct {
	// ID is as secret as a password.
	ID string
	// Vars holds the variables, with nothing lost. Nil is the same as empty.
	Vars *serial.Array
}

// vars makes a nil Vars an empty one.
func (s *Session) vars() *serial.Array {
	if s.Vars == nil {
		s.Vars = &serial.Array{}
	}
	return s.Vars
}

// Get stores a variable in what dst points to, as [serial.Assign] does. It
// returns [ErrNoVariable] if the variable is missing or null, as isset would say.
func (s *Session) Get(name string, dst any) error {
	v, _ := s.vars().Get(name)
	if v == nil {
		return fmt.Errorf("%w: %.80q", ErrNoVariable, name)
	}
	if err := serial.Assign(dst, v); err != nil {
		return fmt.Errorf("session: variable %.80q: %w", name, err)
	}
	return nil
}

// Set gives a variable any value that [serial.ValueOf] takes.
func (s *Session) Set(name string, value any) error {
	v, err := serial.ValueOf(value)
	if n, notNumber := strconv.ParseInt(name, 10, 64); notNumber == nil && strconv.FormatInt(n, 10) == name {
		err = errors.New("PHP drops a variable whose name is an integer")
	}
	if err != nil {
		return fmt.Errorf("session: variable %.80q: %w", name, err)
	}
	s.vars().Set(name, v)
	return nil
}

// Delete removes a variable.
func (s *Session) Delete(name string) { s.vars().Delete(name) }

// MarshalJSON shows the variables as one JSON object, as [serial.ToJSON] does. The id is left out.
func (s *Session) MarshalJSON() ([]byte, error) {
	return serial.ToJSON(&serial.Object{Class: "stdClass", Props: *s.vars()})
}
