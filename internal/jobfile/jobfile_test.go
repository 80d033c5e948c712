package jobfile_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/onelane-go/onelane/internal/jobfile"
	"github.com/onelane-go/onelane/internal/wire"
)

const (
	first  = `{"kind":"a","key":"café 😀","payload":{"n":12345678901234567890,"s":"<&>"}}`
	second = `{"kind":"b"}`
)

func read(text string) (jobs []string, lines []int, err error) {
	err = jobfile.Read(strings.NewReader(text), func(line int, job wire.NewJob) error {
		if job.Kind == "refused" {
			return errors.New("not this one")
		}
		jobs, lines = append(jobs, fmt.Sprintf("%s|%s|%s", job.Kind, job.Key, job.Payload)), append(lines, line)
		return nil
	})
	return jobs, lines, err
}

func utf16(text string, order unicode.Endianness, bom unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func TestEveryFormGivesTheSameJobs(t *testing.T) {
	plain := first + "\n" + second + "\n"
	want := []string{`a|café 😀|{"n":12345678901234567890,"s":"<&>"}`, "b||"}
	for name, form := range map[string]struct {
		text  string
		lines []int
	}{
		"lines":            {plain, []int{1, 2}},
		"no final newline": {strings.TrimSpace(plain), []int{1, 2}},
		"BOM":              {"\ufeff" + plain, []int{1, 2}},
		"joined files":     {"\ufeff" + first + "\n\ufeff" + second, []int{1, 2}},
		"CRLF":             {strings.ReplaceAll(plain, "\n", "\r\n"), []int{1, 2}},
		"CR":               {strings.ReplaceAll(plain, "\n", "\r"), []int{1, 2}},
		"blank lines":      {"\n \t\n" + first + "\n\n" + second + "\n\n", []int{3, 5}},
		"pretty objects":   {"{\n" + first[1:] + "\n{\n" + second[1:], []int{1, 3}},
		"array":            {"[" + first + "," + second + "]", []int{1, 1}},
		"pretty array":     {"\ufeff[\r\n " + first + ",\r\n " + second + "\r\n]\r\n", []int{2, 3}},
		"UTF-16LE":         {utf16(plain, unicode.LittleEndian, unicode.UseBOM), []int{1, 2}},
		"UTF-16BE":         {utf16(plain, unicode.BigEndian, unicode.UseBOM), []int{1, 2}},
		"UTF-16LE, no BOM": {utf16(plain, unicode.LittleEndian, unicode.IgnoreBOM), []int{1, 2}},
		"UTF-16BE, no BOM": {utf16(plain, unicode.BigEndian, unicode.IgnoreBOM), []int{1, 2}},
	} {
		jobs, lines, err := read(form.text)
		if err != nil || !cmp.Equal(jobs, want) || !cmp.Equal(lines, form.lines) {
			t.Errorf("%s: got %q on lines %v, error %v", name, jobs, lines, err)
		}
	}
}

func TestEmptyFilesHoldNoJobs(t *testing.T) {
	for _, text := range []string{"", "\n", "\ufeff", "[]", " [\n] ", "\xff\xfe"} {
		if jobs, _, err := read(text); err != nil || len(jobs) > 0 {
			t.Errorf("%q: got %q, error %v", text, jobs, err)
		}
	}
}

func TestErrorsNameTheLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		second + "\n" + `{"kind":"a","dedup":{"window":5}}`: `line 2: dedup.window: "5" is not a duration`,
		second + "\r\n\r\n" + `{"requestId":"x"}`:           "line 3: requestId: unknown field; did you mean request_id?",
		second + "\n" + `{"kind":"refused"}`:                "line 2: not this one",
		second + "\n{\"key\":\"caf\xe9\"}":                  "line 2: key: is not valid UTF-8",
		"{\"payload\":[\"caf\xe9\"]}":                       "line 1: payload: is not valid UTF-8",
		`{"kind":"a"` + "\n" + second:                       "line 1: malformed JSON, noticed on line 2",
		second + "\n" + `{"kind":`:                          "line 2: malformed JSON: the file ends",
		"kind,key\na,b":                                     "line 1: malformed JSON: invalid character 'k'",
		second + "\nnull":                                   "line 2: a job must be an object",
		second + ",\n" + second:                             "line 1: a comma between jobs",
		"[\n" + second:                                      "line 2: the file ends before the array's ]",
		"[" + second + "\n" + second + "]":                  "line 2: expected a comma",
		"[" + second + ",]":                                 "line 1: a comma before",
		"[]\n" + second:                                     "line 2: more text after",
		`{"payload":` + strings.Repeat("[", 100_000):        "line 1: malformed JSON: invalid character '[' exceeded max depth",
		"\xff\xfe\n\x00\x00\xd8a\x00":                       "line 2: damaged UTF-16",
		"\xff\xfe{\x00}":                                    "line 1: damaged UTF-16",
		"\xff\xfe\x00\x00{\x00\x00\x00":                     "UTF-32",
		"\x1f\x8b\x08":                                      "compressed",
	} {
		if _, _, err := read(text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}
