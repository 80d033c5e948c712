package sqlitestore

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/store"
)

func TestOpenTakesOddNamesLiterally(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"a?mode=memory", "a#b", "100%.db", "%41", "two words.db", "file:x.db", "队列.db", ":memory:", "a'b\"c&d"} {
		dir := t.TempDir()
		c := openClient(t, filepath.Join(dir, name))
		c.Fill(1, 0, 1)
		if got := c.stats().Counts[store.Waiting]; got != 1 {
			t.Errorf("%q: a reader sees %d jobs, want 1", name, got)
		}
		c.ok(c.db.Close())
		if files := folder(t, dir); len(files) != 1 || files[name] == "" {
			t.Errorf("%q: the folder holds %d files, want that one alone", name, len(files))
		}
	}
}

func TestOpenRefusesPathsThatCannotHoldAStore(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for path, want := range map[string]string{
		"":                                   "path is empty",
		":memory:":                           "needs a file",
		dir:                                  "is a folder",
		filepath.Join(dir, "missing", "a"):   "folder must exist",
		filepath.Join(dir, "cut\x00short"):   "NUL",
		dir + "/" + strings.Repeat("n", 300): "too long",
	} {
		if _, err := Open(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open(%q) = %v, want an error with %q", path, err, want)
		}
	}
	if files := folder(t, dir); len(files) != 0 {
		t.Errorf("the refusals left %d files", len(files))
	}
}

func TestOpenLeavesOtherFilesUntouched(t *testing.T) {
	t.Parallel()
	text := func(content string) func(*testing.T, string) {
		return func(t *testing.T, path string) {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	database := func(statements string) func(*testing.T, string) {
		return func(t *testing.T, path string) { runSQL(t, path, statements) }
	}
	for name, c := range map[string]struct {
		make func(t *testing.T, path string)
		want error
	}{
		"one byte":            {text("\n"), errNotSQLite},
		"long text":           {text(strings.Repeat("name,amount\n", 1000)), errNotSQLite},
		"another's tables":    {database("CREATE TABLE users (name)"), errForeign},
		"another's id":        {database("PRAGMA application_id = 7"), errForeign},
		"another's version":   {database("PRAGMA user_version = 7"), errForeign},
		"another's, with WAL": {database("PRAGMA journal_mode = WAL; CREATE TABLE users (name)"), errForeign},
		"another's, crashed":  {crashedDatabase, errForeign},
		"a newer store": {func(t *testing.T, path string) {
			c := openClient(t, path)
			c.ok(c.db.Close())
			runSQL(t, path, fmt.Sprint("PRAGMA user_version = ", store.Format+1))
		}, store.ErrNewerFormat},
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			c.make(t, path)
			before := folder(t, filepath.Dir(path))
			if _, err := Open(t.Context(), path); !errors.Is(err, c.want) || !strings.Contains(err.Error(), path) {
				t.Errorf("Open = %v, want %q with the path", err, c.want)
			}
			after := folder(t, filepath.Dir(path))
			if _, hasLog := before["onelane.db-wal"]; hasLog {
				delete(after, "onelane.db-shm") // reading a log takes an index of it, which holds no data
			}
			if !maps.Equal(before, after) {
				t.Error("the file or its folder has changed")
			}
		})
	}
}

// crashedDatabase makes a database whose only table is still in its log.
func crashedDatabase(t *testing.T, path string) {
	live := tempPath(t)
	c, err := connect(live, "")
	if err != nil {
		t.Fatal(err)
	}
	defer c.close()
	err = c.run("PRAGMA journal_mode = WAL; CREATE TABLE users (name)")
	for _, suffix := range []string{"", "-wal"} {
		content, readErr := os.ReadFile(live + suffix)
		err = errors.Join(err, readErr, os.WriteFile(path+suffix, content, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestOpenAdoptsAnEmptyFile(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	c := openClient(t, path)
	settings, err := write(t.Context(), c.db, func(t *tx) row { return t.one("SELECT * FROM pragma_journal_mode, pragma_synchronous") })
	c.ok(err)
	if settings.text(0) != "wal" || settings.int(1) != 2 {
		t.Errorf("journal_mode and synchronous are %v, want wal and 2 (FULL)", settings)
	}
}

func TestNewerFormatIsRefusedWhileOpen(t *testing.T) {
	t.Parallel()
	for name, upgrade := range map[string]string{
		"file":   fmt.Sprint("PRAGMA user_version = ", store.Format+1),
		"record": fmt.Sprintf("UPDATE jobs SET record = x'%02x'", store.Format+1),
	} {
		c := openClient(t, tempPath(t))
		id := c.Enqueue(store.NewJob{})[0].ID
		runSQL(t, c.db.path, upgrade)
		_, readErr := c.db.Job(t.Context(), testQueue, id)
		_, writeErr := c.db.Change(t.Context(), c.Next(), testQueue, store.Delete, []store.ID{id})
		if !errors.Is(readErr, store.ErrNewerFormat) || !errors.Is(writeErr, store.ErrNewerFormat) {
			t.Errorf("newer %s: reading = %v, writing = %v, want ErrNewerFormat", name, readErr, writeErr)
		}
	}
}

func TestCheckSettingsNoticesADeletedFile(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	for want := range 2 {
		findings, err := c.db.CheckSettings(t.Context())
		if err != nil || len(findings) != want {
			t.Fatalf("CheckSettings = %v, %v, want %d findings", findings, err, want)
		}
		c.ok(os.RemoveAll(c.db.path))
	}
}

func TestBackupOpensAsAStore(t *testing.T) {
	t.Parallel()
	c, backup := openClient(t, tempPath(t)), tempPath(t)
	c.Fill(100, 3, 10)
	runSQL(t, c.db.path, "VACUUM INTO '"+backup+"'")
	c.ok(c.db.Close())
	runSQL(t, c.db.path, "VACUUM")
	for _, path := range []string{backup, c.db.path} {
		if done := openClient(t, path).Drain(10); done != 100 {
			t.Errorf("%s ran %d jobs, want 100", path, done)
		}
	}
}

func runSQL(t *testing.T, path, statements string) {
	t.Helper()
	c, err := connect(path, "")
	if err == nil {
		err = errors.Join(c.run(statements), c.close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// folder returns the content of each file by name.
func folder(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	files := map[string]string{}
	for _, entry := range entries {
		content, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
		files[entry.Name()], err = string(content), errors.Join(err, readErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}
