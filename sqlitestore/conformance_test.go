package sqlitestore

import (
	"testing"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/storetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	storetest.Run(t, storetest.Subject{
		Open: func(t *testing.T) store.Store { return openClient(t, tempPath(t)).db },
		LoseJob: func(t *testing.T, s store.Store, _ store.Partition, id store.ID) {
			byHand(t, s, func(tx *tx) { tx.exec("DELETE FROM jobs WHERE seq = ?", id.Seq()) })
		},
		LoseLease: func(t *testing.T, s store.Store, _ store.Partition, id store.ID) {
			byHand(t, s, func(tx *tx) { tx.exec("UPDATE jobs SET at = 0 WHERE seq = ?", id.Seq()) })
		},
		LoseAll: func(t *testing.T, s store.Store) {
			byHand(t, s, func(tx *tx) {
				for _, table := range tables(tx) {
					tx.exec("DELETE FROM " + table)
				}
			})
		},
		Size: func(t *testing.T, s store.Store) (rows int) {
			byHand(t, s, func(tx *tx) {
				for _, table := range tables(tx) {
					if table != "hints" { // a ring of fixed size
						rows += int(tx.one("SELECT count(*) FROM " + table).int(0))
					}
				}
			})
			return rows
		},
		// Another process's write makes the writer forget the lanes that it keeps.
		Disturb: func(t *testing.T, s store.Store) {
			byHand(t, s, func(tx *tx) { tx.setCounter("pings", tx.counter("pings")+1) })
		},
	})
}

// byHand changes a store's file as another program would.
func byHand(tb testing.TB, s store.Store, change func(*tx)) {
	tb.Helper()
	c, err := connect(s.(*database).path, "mode=rw&_pragma=busy_timeout(60000)&_pragma=synchronous(off)")
	if err != nil {
		tb.Fatal(err)
	}
	defer c.close()
	if err := c.transact("BEGIN IMMEDIATE", change); err != nil {
		tb.Fatal(err)
	}
}

func tables(t *tx) []string {
	return t.texts(batchSize, "SELECT name FROM sqlite_schema WHERE type = 'table'")
}
