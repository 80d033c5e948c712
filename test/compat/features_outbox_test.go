package compat

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/outbox/outboxsql"
)

// outboxOf names the SQLite file with the outbox that feeds a store. That of PostgreSQL is in the store's own database.
func outboxOf(file string) string { return strings.TrimSuffix(file, filepath.Ext(file)) + "-outbox.db" }

func (s *site) openOutbox(t *testing.T, client *onelane.Client) (*sql.DB, *outboxsql.Outbox) {
	driver, dialect, source := "sqlite", outboxsql.SQLite, s.outboxPath+"?_pragma=foreign_keys(on)"
	if s.outboxPath == "" {
		driver, dialect, source = "pgx", outboxsql.Postgres, s.postgres.URL()
	}
	db, err := sql.Open(driver, source)
	expect.OK(t, err)
	t.Cleanup(func() { db.Close() })
	box, err := outboxsql.New(client, db, dialect)
	expect.OK(t, err)
	expect.OK(t, box.Migrate(t.Context()))
	return db, box
}

// writeOutbox leaves a batch that the store has taken, but whose row is still there, as when a relay has died.
func writeOutbox(t *testing.T, s *site, client *onelane.Client) {
	db, box := s.openOutbox(t, client)
	run := func(statement string, args ...any) {
		_, err := db.ExecContext(t.Context(), statement, args...)
		expect.OK(t, err)
	}
	insert := func(job string) { run(`INSERT INTO onelane_outbox (queue, job) VALUES ($1, $2)`, depotQueue, job) }
	insert(`{"kind": "row-1", "key": "rows"}`)
	insert(`{"kind": "row-4", "key": "strict", "exclusive": true}`)
	insert(`no job`)
	_, err := box.Flush(t.Context())
	expect.OK(t, err)

	insert(`{"kind": "row-2", "key": "rows"}`)
	run(`CREATE TABLE pins (id BIGINT REFERENCES onelane_outbox (id))`)
	run(`INSERT INTO pins SELECT id FROM onelane_outbox`)
	if _, err := box.Flush(t.Context()); err == nil {
		t.Fatal("the relay removed a row that was pinned")
	}
	run(`DROP TABLE pins`)
	insert(`{"kind": "row-3", "key": "rows"}`)
	expect.OK(t, db.Close())
}

// relayRows carries the outbox on, and returns a function that tries again the row whose key was busy.
func relayRows(t *testing.T, s *site, client *onelane.Client) (retry func()) {
	ctx := t.Context()
	_, box := s.openOutbox(t, client)
	_, err := box.Flush(ctx)
	expect.OK(t, err)
	aside, err := box.ListSetAside(ctx, onelane.Page{})
	expect.OK(t, err)
	if rows := aside.Rows; len(rows) != 2 || rows[0].Code != "key_busy" || rows[1].Code != "invalid" || rows[1].Job != "no job" {
		t.Fatalf("the rows set aside are %+v", rows)
	}
	return func() {
		_, err := box.Retry(ctx, aside.Rows[0].ID)
		expect.OK(t, err)
		_, err = box.Flush(ctx)
		expect.OK(t, err)
	}
}
