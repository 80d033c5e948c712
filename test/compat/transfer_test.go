package compat

import (
	"bytes"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

func TestStoredDataMovesToAnotherStore(t *testing.T) {
	t.Parallel()
	for _, move := range []struct {
		dir, from, to string
		format        int
	}{
		{"format1", sqliteFile, redisFile, 1},
		{"format1", sqliteFile, sqliteFile, 1},
		{"format1", redisFile, postgresFile, 0},
		{"format2", postgresFile, sqliteFile, 2},
	} {
		t.Run(move.dir+"-"+move.from+"-"+move.to, func(t *testing.T) {
			t.Parallel()
			from := newSite(t, unpack(t, "testdata/"+move.dir, move.from))
			to := newSite(t, filepath.Join(t.TempDir(), move.to))
			from.stopClockAt(leasesEnd)
			to.stopClockAt(leasesEnd)
			source, client := from.open(t), to.open(t)
			var file bytes.Buffer
			_, err := source.Export(t.Context(), &file, onelane.TransferOptions{})
			expect.OK(t, err)
			_, err = client.Import(t.Context(), &file, onelane.TransferOptions{})
			expect.OK(t, err)

			before := look(t, client)
			if was, is := facts(t, look(t, source).lines(t)), facts(t, before.lines(t)); len(without(was, is))+len(without(is, was)) > 0 {
				t.Errorf("the old store shows:\n\t%s\nThe new one shows:\n\t%s", strings.Join(without(was, is), "\n\t"), strings.Join(without(is, was), "\n\t"))
			}
			wantHealthy(t, client)
			if move.format > 0 {
				to.wantFormat(t, move.format)
			}
			to.runClockFrom(writtenAt.Add(3 * day))
			wantLockAndGate(t, client, nil)
			runs := finishWork(t, client, before)
			wantRunOnceInOrder(t, runs, before, look(t, client))
		})
	}
}

func writeExport(t *testing.T, s *site, dir string) {
	s.stopClockAt(leasesEnd)
	client := s.open(t)
	var file strings.Builder
	_, err := client.Export(t.Context(), &file, onelane.TransferOptions{})
	expect.OK(t, err)
	packText(t, dir, exportFile, file.String())
	shown := lookFurther(t, client)
	maps.DeleteFunc(shown, func(name string, _ any) bool { return strings.HasPrefix(name, "worker ") }) // they stay behind
	packText(t, dir, exportFile+".txt", shown.lines(t))
}

// importExport fills a new store from the export in dir.
func importExport(t *testing.T, dir, file string) (*site, *onelane.Client) {
	s := newSite(t, filepath.Join(t.TempDir(), file))
	s.stopClockAt(leasesEnd)
	client := s.open(t)
	_, err := client.Import(t.Context(), strings.NewReader(checkout.Read(t, filepath.Join(dir, exportFile+".gz"))), onelane.TransferOptions{})
	expect.OK(t, err)
	return s, client
}

// finishExport checks that a store shows all of the export in dir, and finishes its work.
func finishExport(t *testing.T, dir string, s *site, client *onelane.Client) {
	s.outboxPath = unpack(t, dir, outboxOf(redisFile))
	finishAll(t, dir, s, client, wantShown(t, dir, exportFile, client))
}

func TestAStoredExportIsImportedWholeAndItsWorkFinished(t *testing.T) {
	t.Parallel()
	eachFormat(t, exportFile, func(t *testing.T, dir, _ string) {
		s, client := importExport(t, dir, sqliteFile)
		finishExport(t, dir, s, client)
	})
}

// The files in importedFolder were filled from the export. Unlike the others, SQLite's
// has rows at several levels, and PostgreSQL's has its journals folded into its tables.
const importedFolder = "imported"

var importedFiles = []string{sqliteFile, postgresFile}

func writeImported(t *testing.T, dir, file string) {
	s, client := importExport(t, filepath.Dir(dir), file)
	s.awaitFolds(t, client)
	expect.OK(t, client.Close())
	s.save(t, dir)
}

func TestAStoreThatWasImportedIsReadWholeAndItsWorkFinished(t *testing.T) {
	t.Parallel()
	for _, file := range importedFiles {
		eachFormat(t, filepath.Join(importedFolder, file), func(t *testing.T, dir, file string) {
			s := newSite(t, unpack(t, dir, file))
			s.stopClockAt(leasesEnd)
			client := s.open(t)
			wantHealthy(t, client)
			finishExport(t, dir, s, client)
		})
	}
}
