// Package wire speaks memcached's text protocol to one server.
package wire

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxKey is the longest key that memcached takes.
	MaxKey = 250
	// MaxValue bounds a value in either direction.
	MaxValue = 64 << 20
)

// ErrBadKey is returned, with nothing sent, for a key that the protocol cannot carry.
var ErrBadKey = errors.New("invalid key")

// shape is the kind of reply that a command gets.
type shape uint8

const (
	shapeStored shape = iota
	shapeDeleted
	shapeTouched
	shapeNumber
	shapeOK
	shapeValues
	shapeStats
	shapeVersion
)

// Command is one request. It owns its bytes, and can be sent to several servers.
type Command struct {
	bytes []byte
	shape shape
	keys  []string // of a get
	err   error
}

// Repeatable reports whether sending the command twice is as good as sending it
// once. A set is not: its second copy could undo a write made in between.
func (c Command) Repeatable() bool { return c.shape >= shapeValues || c.shape == shapeTouched }

// CheckKey refuses a key that could end a command early or start another.
func CheckKey(key string) error {
	if key == "" || len(key) > MaxKey {
		return fmt.Errorf("%w: it has %d bytes with its prefix, and must have 1 to %d", ErrBadKey, len(key), MaxKey)
	}
	for i := range len(key) {
		if key[i] <= ' ' {
			return fmt.Errorf("%w: it has a space or a control character", ErrBadKey)
		}
	}
	return nil
}

func newCommand(s shape, verb string, room int, keys ...string) Command {
	for _, key := range keys {
		room += 1 + len(key)
	}
	c := Command{shape: s, bytes: append(make([]byte, 0, len(verb)+room+2), verb...)}
	for _, key := range keys {
		if err := CheckKey(key); err != nil {
			c.err = err
		}
		c.bytes = append(append(c.bytes, ' '), key...)
	}
	return c
}

func (c Command) number(n uint64) Command {
	c.bytes = strconv.AppendUint(append(c.bytes, ' '), n, 10)
	return c
}

func (c Command) expiry(e Expiry) Command {
	c.bytes = strconv.AppendInt(append(c.bytes, ' '), int64(e), 10)
	return c
}

func (c Command) endLine() Command {
	c.bytes = append(c.bytes, "\r\n"...)
	return c
}

// Get asks for items, with their CAS values.
func Get(keys ...string) Command {
	c := newCommand(shapeValues, "gets", 0, keys...).endLine()
	c.keys = keys
	return c
}

// Store is set, add, replace, append, prepend or cas. Only cas uses item.CAS.
func Store(verb string, item Item, e Expiry) Command {
	if len(item.Value) > MaxValue {
		return Command{err: fmt.Errorf("the value has %d bytes; the limit is %d", len(item.Value), MaxValue)}
	}
	c := newCommand(shapeStored, verb, len(item.Value)+64, item.Key)
	c = c.number(uint64(item.Flags)).expiry(e).number(uint64(len(item.Value)))
	if verb == "cas" {
		c = c.number(item.CAS)
	}
	c = c.endLine()
	c.bytes = append(c.bytes, item.Value...)
	return c.endLine()
}

// Count is incr or decr.
func Count(verb, key string, delta uint64) Command {
	return newCommand(shapeNumber, verb, 21, key).number(delta).endLine()
}

// Touch gives an item a new expiry.
func Touch(key string, e Expiry) Command {
	return newCommand(shapeTouched, "touch", 12, key).expiry(e).endLine()
}

// Delete removes an item.
func Delete(key string) Command { return newCommand(shapeDeleted, "delete", 0, key).endLine() }

// Flush removes every item.
func Flush() Command { return newCommand(shapeOK, "flush_all", 0).endLine() }

// Version asks for the server's version.
func Version() Command { return newCommand(shapeVersion, "version", 0).endLine() }

// Stats asks for a group of statistics, or the general ones.
func Stats(group string) Command {
	return newCommand(shapeStats, "stats", 0, strings.Fields(group)...).endLine()
}

// Expiry is a lifetime as memcached takes it.
type Expiry int32

// ExpiryOf rounds ttl up to seconds. Zero is never, and a negative one is at
// once. Beyond 30 days memcached expects a Unix time instead.
func ExpiryOf(ttl time.Duration) Expiry {
	if ttl < 0 {
		return -1
	}
	seconds := int64(ttl / time.Second)
	if ttl%time.Second != 0 {
		seconds++
	}
	if seconds > 30*24*60*60 {
		seconds += time.Now().Unix()
	}
	return Expiry(min(seconds, math.MaxInt32))
}
