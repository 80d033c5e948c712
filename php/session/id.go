package session

import (
	"crypto/rand"
	"fmt"
	"strings"
)

const (
	idAlphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ,-"
	maxID      = 256
)

// checkID is stricter than the handlers, where a dot or an underscore could name a lock.
func (s *Store) checkID(id string) error {
	if most := s.backend.longestID(); id == "" || len(id) > most || strings.Trim(id, idAlphabet) != "" {
		return fmt.Errorf("%w: it must be 1 to %d letters, digits, commas and hyphens", ErrBadID, most)
	}
	return nil
}

type idMaker struct{ length, bits int }

func newIDMaker(ini *settings) idMaker {
	return idMaker{
		length: ini.number("session.sid_length", 32, 22, maxID),
		bits:   ini.number("session.sid_bits_per_character", 4, 4, 6),
	}
}

func (m idMaker) next() string {
	id := make([]byte, m.length)
	rand.Read(id)
	for i, b := range id {
		id[i] = idAlphabet[b%(1<<m.bits)]
	}
	return string(id)
}
