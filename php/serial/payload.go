package serial

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// The payload of a Serializable object takes slots if its class built it with
// serialize(), and the bytes do not say whether it did. One that parses is taken
// to, and one with no trace of serialized data cannot. For the rest the number
// of slots is unknown, so nothing around them may be renumbered.

var (
	traceOfValue     = regexp.MustCompile(`N;|[bidrR]:[-+.\w]+;|[sSaOCE]:\d+:["{]`)
	traceOfReference = regexp.MustCompile(`[rR]:\d+;`)
)

// numbering is how an input with an unparsed payload numbered its values.
type numbering struct {
	slots map[Value]int
	cited map[int]bool
}

func (d *textDecoder) payload(c *Custom) {
	d.enter()
	defer d.leave()
	size := d.number(':')
	d.expect("{")
	start := d.pos
	c.Payload = d.take(size)
	d.spend(len(c.Payload))
	if d.err == nil && (d.skipPayloads || !d.parsePayload(c, start)) {
		d.unparsed = append(d.unparsed, c)
	}
	d.expect("}")
}

// parsePayload reads the bytes from start to the current position as a run of
// values, or takes back their slots if PHP did not write them so.
func (d *textDecoder) parsePayload(c *Custom, start int) bool {
	before := *d
	d.data, d.pos = d.data[:d.pos], start
	values := &Array{}
	for d.err == nil && d.rest() != "" {
		d.spend(elementCost)
		d.value(values.cell(strconv.Itoa(values.Len()), keyInt))
	}
	if d.err != nil || d.oddities != before.oddities {
		before.spent = d.spent
		*d = before
		d.spend(0)
		return false
	}
	d.data, d.parsedAny = before.data, true
	c.parsed, c.parsedFrom = values, c.Payload
	return true
}

func (d *textDecoder) recordNumbering() {
	if len(d.unparsed) == 0 {
		return
	}
	n := &numbering{slots: map[Value]int{}, cited: map[int]bool{}}
	for i, c := range slices.Backward(d.slots) {
		if id := identity(c.get()); id != nil {
			n.slots[id] = i + 1
		}
	}
	for _, slot := range d.cited {
		n.cited[slot] = true
	}
	for _, c := range d.unparsed {
		c.numbering = n
	}
}

func (e *textEncoder) custom(c *Custom) error {
	if err := e.enter(); err != nil {
		return err
	}
	defer e.leave()
	e.quoted('C', c.Class, ':')
	start := len(e.out)
	if err := e.payload(c); err != nil {
		return err
	}
	size := len(e.out) - start
	e.out = append(slices.Insert(e.out, start, fmt.Appendf(nil, "%d:{", size)...), '}')
	return e.spend(size)
}

func (e *textEncoder) payload(c *Custom) error {
	if c.parsed != nil && c.parsedFrom == c.Payload {
		for _, v := range c.parsed.All() {
			if err := e.value(v); err != nil {
				return err
			}
		}
		return nil
	}
	e.out = append(e.out, c.Payload...)
	if !traceOfValue.MatchString(c.Payload) {
		return nil
	}
	if e.unparsed == nil {
		e.unparsed = c
	}
	if traceOfReference.MatchString(c.Payload) && !e.numberedAs(c.numbering) {
		return renumberError(c)
	}
	return nil
}

// numberedAs reports whether everything written so far has the slot it had.
func (e *textEncoder) numberedAs(was *numbering) bool {
	if was == nil {
		return false
	}
	if e.checked != was {
		e.checked, e.checkedUpTo = was, 0
	}
	for _, id := range e.inOrder[e.checkedUpTo:] {
		if was.slots[id] != e.slots[id] {
			return false
		}
	}
	e.checkedUpTo = len(e.inOrder)
	return true
}

// checkReference allows a reference to a value beyond an unparsed payload only
// if the input had the very same one.
func (e *textEncoder) checkReference(id Value, slot int) error {
	c := e.unparsed
	if c == nil || slot <= e.slots[c] {
		return nil
	}
	if was := c.numbering; was != nil && was.cited[slot] && was.slots[id] == slot && was.slots[c] == e.slots[c] {
		return nil
	}
	return renumberError(c)
}

func renumberError(c *Custom) error {
	return fmt.Errorf("serial: references cannot be renumbered across the payload of %.80s, which only that class can read", c.Class)
}
