// Package testoutbox gives a test an outbox in a SQLite file.
package testoutbox

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite" // the driver

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/outbox"
	"github.com/onelane-go/onelane/outbox/outboxsql"
)

// New returns an outbox that feeds the client's store, with a row waiting for each job of a queue.
func New(tb testing.TB, client *onelane.Client, queue string, jobs ...string) *outbox.Outbox {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	db, err := sql.Open("sqlite", filepath.Join(tb.TempDir(), "shop.db")+"?_pragma=busy_timeout(60000)&_pragma=synchronous(off)")
	must(err)
	tb.Cleanup(func() { db.Close() })
	box, err := outboxsql.New(client, db, outboxsql.SQLite)
	must(err)
	must(box.Migrate(tb.Context()))
	for _, job := range jobs {
		_, err := db.ExecContext(tb.Context(), "INSERT INTO onelane_outbox (queue, job) VALUES (?, ?)", queue, job)
		must(err)
	}
	return box.Outbox
}
