package serial_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/php/internal/vectors"
	"github.com/onelane-go/onelane/php/serial"
)

// fuzzFormat checks that data is either refused with an offset, or can be used
// and written out in a form that reads back as itself.
func fuzzFormat(f *testing.F, format serial.Format, handler string, seeds ...string) {
	for _, row := range vectors.Read[struct {
		Handler string
		Raw     []byte
	}](f, vectors.Recorded, "sessions.jsonl", 90) {
		if row.Handler == handler {
			f.Add(row.Raw)
		}
	}
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var v, again serial.Value
		if err := format.Unmarshal(data, &v); err != nil {
			if syntax, ok := errors.AsType[*serial.SyntaxError](err); !ok || syntax.Offset > len(data) {
				t.Fatalf("Unmarshal: %v", err)
			}
			return
		}
		_, _ = serial.ToJSON(v) // these may refuse, but not panic
		_, _ = serial.Assign(new(any), v), serial.Assign(new(account), v)
		written, err := format.Marshal(v)
		if err != nil && (strings.Contains(err.Error(), "renumbered") || strings.Contains(err.Error(), "4096")) {
			return
		}
		if err := errors.Join(err, format.Unmarshal(written, &again)); err != nil {
			t.Fatalf("written as %q: %v", written, err)
		}
		if rewritten, err := format.Marshal(again); !bytes.Equal(written, rewritten) {
			t.Fatalf("written as %q, then as %q, %v", written, rewritten, err)
		}
	})
}

func FuzzPHP(f *testing.F) {
	fuzzFormat(f, serial.PHP, "php_serialize", `S:2:"\41b";`, `a:1:{i:0;R:1;}`, `a:2:{i:0;O:1:"A":0:{}i:0;r:2;}`, `C:1:"C":4:{r:1;}`)
}

func FuzzSessionPHP(f *testing.F) {
	fuzzFormat(f, serial.SessionPHP, "php", `a|O:1:"A":0:{}c|C:1:"C":7:{v1:r:1;}`, `c|C:1:"C":4:{i:5;}a|O:1:"A":0:{}b|r:2;`)
}

func FuzzSessionBinary(f *testing.F) { fuzzFormat(f, serial.SessionBinary, "php_binary") }

func FuzzIgbinary(f *testing.F) {
	fuzzFormat(f, serial.Igbinary, "igbinary", header+"\x14\x01\x06\x00\x17\x01A\x14\x01\x11\x01p\x01\x00")
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"a":[1,-0,2.5e300,"\ud83d\ude00",null,true],"0":{}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := serial.FromJSON(data)
		if err != nil {
			return
		}
		written, err := serial.ToJSON(v)
		again, readErr := serial.FromJSON(written)
		rewritten, writeErr := serial.ToJSON(again)
		if err := errors.Join(err, readErr, writeErr); err != nil || !bytes.Equal(written, rewritten) {
			t.Fatalf("written as %s, then as %s, %v", written, rewritten, err)
		}
	})
}
