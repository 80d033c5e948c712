// Package jobfile reads files of jobs: JSON Lines, or one JSON array.
package jobfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/onelane-go/onelane/internal/wire"
)

// MaxBytes is the largest file that Read takes.
const MaxBytes = 256 << 20

// Read passes each job of a file to visit, with the line on which it starts.
// It stops at the first error, its own or visit's, and names that line.
func Read(file io.Reader, visit func(line int, job wire.NewJob) error) error {
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return err
	}
	if len(data) > MaxBytes {
		return fmt.Errorf("larger than the limit of %d MiB: split it", MaxBytes>>20)
	}
	if data, err = toUTF8(data); err != nil {
		return err
	}
	s := scanner{rest: data, line: 1, visit: visit}
	if s.accept('[') {
		err = s.array()
	} else {
		err = s.sequence()
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", s.line, err)
	}
	return nil
}

type scanner struct {
	rest  []byte
	line  int
	visit func(int, wire.NewJob) error
}

func (s *scanner) sequence() error {
	for s.more() {
		if s.rest[0] == ',' {
			return errors.New("a comma between jobs: put one job on each line, or all of them in [ and ]")
		}
		if err := s.job(); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) array() error {
	for first := true; !s.accept(']'); first = false {
		separated := first || s.accept(',')
		switch {
		case !s.more():
			return errors.New("the file ends before the array's ]")
		case !separated:
			return errors.New("expected a comma or ] after a job")
		case s.rest[0] == ']':
			return errors.New("a comma before the array's ]")
		}
		if err := s.job(); err != nil {
			return err
		}
	}
	if s.more() {
		return errors.New("more text after the array's ]")
	}
	return nil
}

func (s *scanner) job() error {
	var object json.RawMessage
	if err := json.NewDecoder(bytes.NewReader(s.rest)).Decode(&object); err != nil {
		return s.malformed(err)
	}
	if object[0] != '{' {
		return errors.New(`a job must be an object, such as {"kind": "mail"}`)
	}
	var job wire.NewJob
	if err := wire.Decode(object, &job); err != nil {
		return err
	}
	if err := s.visit(s.line, job); err != nil {
		return err
	}
	s.advance(len(object))
	return nil
}

func (s *scanner) malformed(err error) error {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return errors.New("malformed JSON: the file ends in the middle of a job")
	}
	if further := countLines(s.rest[:max(0, syntax.Offset-1)]); further > 0 {
		return fmt.Errorf("malformed JSON, noticed on line %d: %w", s.line+further, err)
	}
	return fmt.Errorf("malformed JSON: %w", err)
}

// more skips what may stand between jobs, and reports whether anything follows.
// Files joined end to end have a byte order mark in the middle.
func (s *scanner) more() bool {
	s.advance(len(s.rest) - len(bytes.TrimLeft(s.rest, " \t\r\n\ufeff")))
	return len(s.rest) > 0
}

func (s *scanner) accept(char byte) bool {
	if !s.more() || s.rest[0] != char {
		return false
	}
	s.advance(1)
	return true
}

func (s *scanner) advance(count int) {
	s.line += countLines(s.rest[:count])
	s.rest = s.rest[count:]
}

// countLines counts line ends, whether LF, CRLF or CR.
func countLines(text []byte) int {
	return bytes.Count(text, []byte("\n")) + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}
