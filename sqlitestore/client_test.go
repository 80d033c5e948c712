package sqlitestore

import (
	"fmt"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var testQueue = store.Partition{Queue: "test"}

// client makes calls as one sender, and fails the test on an error.
type client struct {
	*storetest.Client
	db *database
}

func tempPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "onelane.db") }

func openClient(tb testing.TB, path string) *client {
	tb.Helper()
	db, err := open(tb.Context(), path)
	if err != nil {
		tb.Fatal(err)
	}
	c := &client{storetest.NewClient(tb, db, testQueue, fmt.Sprint(db.origin)), db}
	tb.Cleanup(func() { c.ok(db.Close()) })
	return c
}

func (c *client) ok(err error) {
	c.Helper()
	expect.OK(c, err)
}

func (c *client) stats() store.Stats {
	stats, err := c.db.Stats(c.Context(), testQueue)
	c.ok(err)
	return stats
}
