//go:build unix

package main

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// Not parallel: cobra keeps some of its state in globals.
func TestAFileGivesTheSameJobsHoweverItWasSaved(t *testing.T) {
	const (
		lines  = `{"kind": "a", "key": "café", "payload": "Zoë"}` + "\n" + `{"kind": "b", "key": "café", "payload": [12345678901234567890]}` + "\n"
		stored = `"kind":"a","key":"café","payload":"Zoë" "kind":"b","key":"café","payload":[12345678901234567890]`
	)
	windows := strings.ReplaceAll(lines, "\n", "\r\n")
	for name, form := range map[string]struct {
		text          string
		encoding      encoding.Encoding
		want, refusal string
	}{
		"UTF-8":        {lines, unicode.UTF8, stored, ""},
		"BOM and CRLF": {windows, unicode.UTF8BOM, stored, ""},
		"blank lines":  {"\n" + strings.ReplaceAll(lines, "\n", "\n \t\n\n"), unicode.UTF8, stored, ""},
		"UTF-16LE":     {windows, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), stored, ""},
		"UTF-16BE":     {lines, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), stored, ""},
		"escaped key":  {strings.ReplaceAll(lines, "é", `\u00e9`), unicode.UTF8, stored, ""},
		"Windows-1252": {windows, charmap.Windows1252, "", "line 1: key: is not valid UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			file, err := form.encoding.NewEncoder().String(form.text)
			if err != nil {
				t.Fatal(err)
			}
			store := "--store=sqlite:" + filepath.Join(t.TempDir(), "onelane.db")
			var stdout, stderr bytes.Buffer
			code := newApp(strings.NewReader(file), &stdout, &stderr).run(t.Context(), []string{store, "enqueue", "--file", "-"})
			if (code == 0) != (form.refusal == "") || !strings.Contains(stderr.String(), form.refusal) {
				t.Errorf("exit code %d and %q, want the refusal %q", code, &stderr, form.refusal)
			}
			newApp(nil, &stdout, &stderr).run(t.Context(), []string{store, "jobs", "list", "--key", "café", "--json"})
			jobs := regexp.MustCompile(`"kind":.*"payload":[^,]*`).FindAllString(stdout.String(), -1)
			if got := strings.Join(jobs, " "); got != form.want {
				t.Errorf("stored %s, want %s", got, form.want)
			}
		})
	}
}
