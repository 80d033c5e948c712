package transfer_test

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/engine/exportfile"
	"github.com/onelane-go/onelane/internal/testkit/expect"
)

var exportedAt = time.Date(2030, time.January, 31, 9, 0, 0, 0, time.UTC)

func stoppedSite(t *testing.T) *site {
	s := onSQLite(t)
	s.store.SetClock(func() time.Time { return exportedAt })
	return s
}

// everyLine has a line of each kind, with no header or trailer.
func everyLine() []byte { return expect.Must(os.ReadFile("../exportfile/testdata/lines.jsonl")) }

// signed makes a whole file of some lines, as someone would who has edited an export.
func signed(t *testing.T, lines [][]byte) []byte {
	var file bytes.Buffer
	w, err := exportfile.NewWriter(&file, exportedAt)
	for _, line := range lines {
		err = errors.Join(err, w.Add(slices.Concat(bytes.TrimSpace(line), []byte("\n"))))
	}
	if _, finishErr := w.Finish(); errors.Join(err, finishErr) != nil {
		t.Fatal(err, finishErr)
	}
	return file.Bytes()
}

// With one line replaced, a file is refused, or else gives a store that the doctor can mend, and that then moves on unchanged.
func FuzzImport(f *testing.F) {
	whole := slices.Collect(bytes.Lines(everyLine()))
	for i, line := range whole {
		f.Add(uint8(i), line)
	}
	f.Fuzz(func(t *testing.T, place uint8, line []byte) {
		at := int(place) % len(whole)
		isEdited := !bytes.Equal(line, whole[at])
		if _, err := new(exportfile.Reader).Decode(line); err != nil || !isEdited && at > 0 { // a store is slow to make
			return
		}
		first := stoppedSite(t)
		if err := first.load(signed(t, slices.Replace(slices.Clone(whole), at, at+1, line))); err != nil {
			if !isEdited || first.ctx.Err() != nil {
				t.Fatal(err)
			}
			return
		}
		_, err := first.Doctor(first.ctx, onelane.DoctorOptions{Fix: true})
		first.ok(err)
		file, second := first.export(), stoppedSite(t)
		second.ok(second.load(file))
		second.wantExport(file)
	})
}
