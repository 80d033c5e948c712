package exportfile

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// maxLine has room for a job whose payload and result are as large as can be, and all quotes.
const maxLine = 5 * limits.MaxPayload

// lastTime bounds the header's time, in microseconds, which no checksum covers. Fences and
// ids go on from it, and must stay well below 2^53, where Lua and JavaScript lose count.
const lastTime = 8e15

// Reader reads a file. It takes gzip, a byte order mark, UTF-16 with one, CRLF and blank lines.
type Reader struct {
	Header Header
	// End is set once Next has returned io.EOF.
	End End

	scanner *bufio.Scanner
	number  int // of the latest line
	tally
}

// NewReader reads the header.
func NewReader(file io.Reader) (*Reader, error) {
	text, err := asText(file)
	if err != nil {
		return nil, err
	}
	start, err := text.Peek(bufferBytes)
	switch start = bytes.TrimSpace(start); {
	case len(start) == 0 && errors.Is(err, io.EOF):
		return nil, invalid("is empty")
	case err != nil && !errors.Is(err, io.EOF):
		return nil, explain(err)
	case !is(start, "onelane_export"):
		return nil, invalid(`is not an export, which starts with {"onelane_export":`)
	}
	r := &Reader{scanner: bufio.NewScanner(text), tally: newTally()}
	r.scanner.Buffer(make([]byte, bufferBytes), maxLine)
	first, err := r.scan()
	if err != nil {
		return nil, err
	}
	return r, r.readHeader(first)
}

func asText(file io.Reader) (*bufio.Reader, error) {
	raw := bufio.NewReaderSize(file, bufferBytes)
	file = raw
	magic, err := raw.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, explain(err)
	}
	if string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return nil, explain(err)
		}
		file = unzipped
	}
	return bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), bufferBytes), nil
}

// readHeader ignores fields that it does not know, so as to name a later version.
func (r *Reader) readHeader(text []byte) error {
	var line Line
	if err := json.Unmarshal(text, &line); err != nil || line.Header == nil || line.Header.Version < 1 {
		return r.Damaged(errors.New("the header cannot be read"))
	}
	r.Header = *line.Header
	if r.Header.Version > Version {
		return fmt.Errorf("%w: the export has version %d, and this release reads up to %d", store.ErrNewerFormat, r.Header.Version, Version)
	}
	if at := r.Header.At.UnixMicro(); at <= 0 || at >= lastTime {
		return r.Damaged(errors.New("the header's time is missing or out of range"))
	}
	return nil
}

// Next returns the text of a line, until the next call. It returns io.EOF only at the end of a file that is whole.
func (r *Reader) Next() ([]byte, error) {
	text, err := r.scan()
	switch {
	case errors.Is(err, io.EOF):
		return nil, invalid("is cut off: it ends at line %d, with no trailer", r.number)
	case err != nil:
		return nil, err
	case is(text, "end"):
		return nil, r.finish(text)
	}
	r.lines++
	r.sum.Write(text)
	r.sum.Write([]byte{'\n'})
	return text, nil
}

func (r *Reader) scan() ([]byte, error) {
	for r.scanner.Scan() && r.scanner.Err() == nil { // with an error it gives half a line too
		r.number++
		if text := bytes.TrimSpace(r.scanner.Bytes()); len(text) > 0 {
			return text, nil
		}
	}
	if err := r.scanner.Err(); err != nil {
		return nil, explain(err)
	}
	return nil, io.EOF
}

func (r *Reader) finish(trailer []byte) error {
	line, err := r.Decode(trailer)
	switch r.End = r.end(); {
	case err != nil || line.End == nil:
		return invalid("is cut off or damaged: its trailer, on line %d, cannot be read", r.number)
	case line.End.Lines != r.End.Lines:
		return invalid("is damaged or was edited: it has %d lines between header and trailer, and was written with %d", r.End.Lines, line.End.Lines)
	case line.End.SHA256 != r.End.SHA256:
		return invalid("is damaged or was edited: its lines do not have the checksum that its trailer gives")
	}
	if _, err := r.scan(); err != nil {
		return err
	}
	return invalid("goes on after its trailer, at line %d", r.number)
}

// Decode reads the latest line's text. It takes one member, whose name is spelt as IsJob expects.
func (r *Reader) Decode(text []byte) (line Line, err error) {
	start, value, _ := bytes.Cut(text, []byte(":"))
	field, isKnown := fieldsByStart[string(start)]
	if !isKnown {
		return line, r.Damaged(fmt.Errorf("no kind of line starts with %s", limits.Quote(string(start))))
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields() // or what a later release has written would be dropped
	if err := decoder.Decode(reflect.ValueOf(&line).Elem().Field(field).Addr().Interface()); err != nil {
		return line, r.Damaged(err)
	}
	if rest := bytes.Trim(value[decoder.InputOffset():], " \t\r\n"); string(rest) != "}" {
		return line, r.Damaged(errors.New("the line is not one object with one member"))
	}
	return line, nil
}

// fieldsByStart numbers the fields of a Line by the text before their colon.
var fieldsByStart = func() map[string]int {
	fields := map[string]int{}
	for field := range reflect.TypeFor[Line]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields[`{"`+name+`"`] = field.Index[0]
	}
	return fields
}()

// Damaged is the error for a fault in the latest line.
func (r *Reader) Damaged(fault error) error {
	return invalid("is cut off or damaged at line %d: %s", r.number, limits.Cut(fault.Error(), 200))
}

func invalid(format string, args ...any) error { return limits.Invalid("file", format, args...) }

// explain tells a fault of the file from a failure to read it.
func explain(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return invalid("is cut off")
	case errors.Is(err, bufio.ErrTooLong):
		return invalid("has a line of over %d bytes", maxLine)
	case errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.As(err, new(flate.CorruptInputError)):
		return invalid("is damaged: %v", err)
	}
	return fmt.Errorf("read the export: %w", err)
}
