package sqlitestore

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
)

// laterMigrations are this release's, and then some that a later one might have.
func laterMigrations(t *testing.T, statements ...string) []sqlstore.Migration {
	t.Helper()
	migrations, err := sqlstore.ReadMigrations(migrationFiles, "schema")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range statements {
		migrations = append(migrations, sqlstore.Migration{Number: len(migrations) + 1, Statements: s})
	}
	return migrations
}

const createNotes = "CREATE TABLE notes (text TEXT)"

func note(text string) string { return fmt.Sprintf("INSERT INTO notes VALUES ('%s')", text) }

func openSchema(t *testing.T, path string) schema {
	t.Helper()
	c, err := connect(path, "mode=rwc&_pragma=synchronous(off)")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.close() })
	return schema{c}
}

func mustMigrate(t *testing.T, s schema, migrations []sqlstore.Migration) {
	t.Helper()
	if err := sqlstore.Migrate(s, migrations); err != nil {
		t.Fatal(err)
	}
}

// wantMigrated checks the number of the last migration, the notes that they left, and that the format has not moved.
func wantMigrated(t *testing.T, s schema, number int, notes string) {
	t.Helper()
	err := s.transact("BEGIN", func(tx *tx) {
		var got []string
		if slices.Contains(tables(tx), "notes") {
			got = tx.texts(100, "SELECT text FROM notes ORDER BY rowid")
		}
		if tx.Migrated() != number || strings.Join(got, " ") != notes || tx.format() != store.FirstFormat {
			t.Errorf("migration %d, notes %q and format %d, want %d, %q and the first", tx.Migrated(), got, tx.format(), number, notes)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestMigrationsRunOnceAndInOrder(t *testing.T) {
	t.Parallel()
	s, all := openSchema(t, tempPath(t)), laterMigrations(t, createNotes, note("a"), note("b"), note("c"))
	mustMigrate(t, s, all[:len(all)-2])
	wantMigrated(t, s, len(all)-2, "a")
	for range 2 {
		mustMigrate(t, s, all)
		wantMigrated(t, s, len(all), "a b c")
	}
}

// pausedSchema runs something between a process's look at the file and its taking the lock.
type pausedSchema struct {
	schema
	beforeWrite func()
}

func (s pausedSchema) Write(work func(sqlstore.SchemaTx)) error {
	s.beforeWrite()
	return s.schema.Write(work)
}

func TestProcessesThatAllFindMigrationsMissingApplyThemOnce(t *testing.T) {
	t.Parallel()
	const processes = 4
	c, all := openClient(t, tempPath(t)), laterMigrations(t, createNotes, note("a"), note("b"))
	var looked, done sync.WaitGroup
	looked.Add(processes)
	for range processes {
		arrive := sync.OnceFunc(looked.Done)
		s := pausedSchema{openSchema(t, c.db.path), func() { arrive(); looked.Wait() }}
		done.Go(func() {
			defer arrive()
			err := whileBusy(openPatience, t.Context().Err, func() error { return sqlstore.Migrate(s, all) })
			if err != nil {
				t.Error(err)
			}
		})
	}
	done.Wait()
	wantMigrated(t, openSchema(t, c.db.path), len(all), "a b")
}

func TestOnlyAMissingMigrationWaitsForTheLock(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	other := openSchema(t, c.db.path)
	c.ok(openSchema(t, c.db.path).Write(func(sqlstore.SchemaTx) {
		mustMigrate(t, other, laterMigrations(t))
		err := sqlstore.Migrate(other, laterMigrations(t, createNotes))
		if !errors.Is(err, errBusy) {
			t.Errorf("Migrate beside another = %v, want it to find the lock taken", err)
		}
	}))
}

func TestAFailingMigrationIsNamedAndUndoesThoseBeforeIt(t *testing.T) {
	t.Parallel()
	s, first := openSchema(t, tempPath(t)), laterMigrations(t, createNotes)
	mustMigrate(t, s, first)
	broken := laterMigrations(t, createNotes, note("a"), note("b")+"; DROP TABLE missing")
	err := sqlstore.Migrate(s, broken)
	if want := fmt.Sprintf("migration %d: ", len(broken)); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("Migrate = %v, want an error that starts with %q", err, want)
	}
	wantMigrated(t, s, len(first), "")
	mustMigrate(t, s, laterMigrations(t, createNotes, note("a"), note("b")))
	wantMigrated(t, s, len(broken), "a b")
}

func TestAFileWithLaterMigrationsStillWorks(t *testing.T) {
	t.Parallel()
	running, all := openClient(t, tempPath(t)), laterMigrations(t, createNotes, note("a"))
	running.Fill(3, 1, 1)
	s := openSchema(t, running.db.path)
	mustMigrate(t, s, all)
	running.Fill(3, 1, 1)
	done := openClient(t, running.db.path).Drain(10)
	if done != 6 {
		t.Errorf("%d jobs ran, want 6", done)
	}
	wantMigrated(t, s, len(all), "a")
}

func TestAFileThatMovesToANewerFormatIsNotMigrated(t *testing.T) {
	t.Parallel()
	path := tempPath(t)
	s := openSchema(t, path)
	mustMigrate(t, s, laterMigrations(t))
	upgrade := func() { runSQL(t, path, fmt.Sprint("PRAGMA user_version = ", store.Format+1)) }
	err := sqlstore.Migrate(pausedSchema{s, upgrade}, laterMigrations(t, createNotes))
	if !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("Migrate = %v, want ErrNewerFormat", err)
	}
}

func TestMigrationsAreReadInOrderAndWithoutGaps(t *testing.T) {
	t.Parallel()
	files := fstest.MapFS{"s/002/a.sql": {Data: []byte("3;")}, "s/001/b.sql": {Data: []byte("2;")}, "s/001/a.sql": {Data: []byte("1;")}}
	got, err := sqlstore.ReadMigrations(files, "s")
	if want := []sqlstore.Migration{{Number: 1, Statements: "1;2;"}, {Number: 2, Statements: "3;"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("ReadMigrations = %v, %v, want %v", got, err, want)
	}
	files["s/004/a.sql"] = &fstest.MapFile{}
	_, err = sqlstore.ReadMigrations(files, "s")
	if err == nil || !strings.Contains(err.Error(), "003") {
		t.Errorf("ReadMigrations = %v, want an error that names the missing 003", err)
	}
}
