package limits_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/onelane-go/onelane/internal/limits"
)

func check(t *testing.T, f func(string) error, good, bad []string) {
	t.Helper()
	for _, text := range good {
		if err := f(text); err != nil {
			t.Errorf("%.40q: %v", text, err)
		}
	}
	for _, text := range bad {
		if err := f(text); !errors.Is(err, limits.ErrInvalid) || !strings.HasPrefix(err.Error(), "field: ") || len(err.Error()) > 200 {
			t.Errorf("%.40q: got %v, want a short error that names the field", text, err)
		}
	}
}

func TestName(t *testing.T) {
	check(t, func(name string) error { return limits.Name("field", name) },
		[]string{"azAZ09._:-", strings.Repeat("n", 100)},
		[]string{"", "a b", "a/b", "a;b", "{a}", "é", strings.Repeat("n", 101)})
}

func TestKey(t *testing.T) {
	check(t, func(key string) error { return limits.Key("field", key) },
		[]string{"{a}/b c", "工单", strings.Repeat("k", 512)},
		[]string{"", "a\x00", "a\x7f", "a\u0085", "\xff", strings.Repeat("é", 257)})
}

func TestJSON(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	check(t, func(text string) error { return limits.JSON("field", []byte(text), 1<<20) },
		[]string{"", " 1 ", "1e999", nested(1000), `"\"` + strings.Repeat("[", 2000) + `"`, "[" + strings.Repeat("{},", 2000) + "0]"},
		[]string{" ", "1 2", "{", "\"\xff\"", nested(1001), `["\\",` + nested(1000) + "]", strings.Repeat("[", 1<<20)})
	if err := limits.JSON("field", []byte("123"), 2); !errors.Is(err, limits.ErrTooLarge) {
		t.Errorf("got %v, want ErrTooLarge", err)
	}
}

// TestJSONAgreesWithTheStandardLibrary tries every slice of a rich document,
// and every way to drop, change or add one byte of it.
func TestJSONAgreesWithTheStandardLibrary(t *testing.T) {
	const document = `{"a" : [0,-10.25e+3, 1E2,true,false,null,[ ],{ }],"":{"é\u00aF\"\\\/\b\f\n\r\t":"x"}} `
	agree := func(text string) {
		if got, want := limits.JSON("field", []byte(text), 1000) == nil, json.Valid([]byte(text)) && utf8.ValidString(text); got != want {
			t.Errorf("%q passes: %v, want %v", text, got, want)
		}
	}
	for i := range len(document) {
		for j := i + 1; j <= len(document); j++ {
			agree(document[i:j])
			agree(document[:i] + document[j:] + " ")
		}
		for c := range 256 {
			agree(document[:i] + string([]byte{byte(c)}) + document[i:])
			agree(document[:i] + string([]byte{byte(c)}) + document[i+1:])
		}
	}
}

func TestDurationText(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "250ms": 250 * time.Millisecond, "10s": 10 * time.Second, "10m": 10 * time.Minute, "1h30m": 90 * time.Minute, "7d": 7 * 24 * time.Hour,
	} {
		if got, err := limits.ParseDuration("field", text); err != nil || got != want || limits.FormatDuration(want) != text {
			t.Errorf("%s reads as %v, %v, and is written %s", text, got, err, limits.FormatDuration(want))
		}
	}
	check(t, func(text string) error { _, err := limits.ParseDuration("field", text); return err },
		[]string{"0", "1d12h", "1.5d"},
		[]string{"", "5", "-1s", "d", "1d5", "1d-1h", "1h1d", "999999d", "106751d24h"})
}

func TestCut(t *testing.T) {
	for _, text := range []string{strings.Repeat("é", 20), strings.Repeat("工", 20), "\xff\xfe"} {
		if cut := limits.Cut(text, 10); len(cut) > 10 || cut == "" || !utf8.ValidString(cut) {
			t.Errorf("Cut(%q) = %q", text, cut)
		}
	}
}
