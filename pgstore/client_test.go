package pgstore

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/goleak"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/storetest"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(testenv.Sharing{M: m}) }

var testQueue = store.Partition{Queue: "test"}

// patient keeps a loaded machine from passing for a frozen client.
func patient(s *settings) { s.stallLimit = testenv.Patience }

// client makes calls on testQueue as one sender.
type client struct {
	*storetest.Client
	db *database
}

func newClient(tb testing.TB, db *database, sender string) *client {
	return &client{storetest.NewClient(tb, db, testQueue, sender), db}
}

func openClient(tb testing.TB, url string, options ...Option) *client {
	tb.Helper()
	db, err := openURL(tb.Context(), url, append([]Option{patient}, options...)...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(db.close)
	return newClient(tb, db, db.publisher.origin)
}

func (c *client) ok(err error) {
	c.Helper()
	expect.OK(c, err)
}

func (c *client) wantDrained(jobs int) {
	c.Helper()
	if done := c.Drain(100); done != jobs {
		c.Fatalf("%d jobs ran, want %d", done, jobs)
	}
}

// watch returns a topic's hints, once the watch is in place.
func (c *client) watch(topic store.Topic) <-chan struct{} {
	hints, stop := c.db.Watch(topic)
	c.Cleanup(stop)
	testenv.Receive(c, "the first hint", hints)
	return hints
}

var testScope = "queue:" + testQueue.String()

// fold is one of a busy partition.
func (c *client) fold() { c.ok(c.db.fold(c.Context(), testScope, true)) }

// foldAll folds every partition that has anything to fold.
func foldAll(tb testing.TB, db *database, busy bool) {
	tb.Helper()
	ctx := context.Background()
	unfolded := "SELECT name FROM onelane.scopes WHERE id IN (SELECT scope FROM onelane.journal UNION SELECT scope FROM onelane.lanes WHERE record = '')"
	rows, _ := db.pool.Query(ctx, inSchema(unfolded, db.schema), pgx.QueryExecModeExec) // CollectRows returns its error
	names, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
	for _, name := range names {
		err = errors.Join(err, db.fold(ctx, string(name), busy))
	}
	if err != nil {
		tb.Fatal(err)
	}
}

func forgetJournals(db *database) {
	db.kept.mu.Lock()
	defer db.kept.mu.Unlock()
	clear(db.kept.indexes)
	db.kept.size = 0
}

// byHand changes a store's tables as another program would, once the journals are folded.
func byHand(tb testing.TB, s store.Store, format string, args ...any) {
	tb.Helper()
	db := s.(*database)
	foldAll(tb, db, false)
	sql := inSchema(fmt.Sprintf(format, args...)+"; UPDATE onelane.scopes SET stamp = stamp / 2", db.schema)
	if _, err := db.pool.Exec(context.Background(), sql, pgx.QueryExecModeSimpleProtocol); err != nil {
		tb.Fatal(err)
	}
}

func readNumber(tb testing.TB, s store.Store, sql string) (n int) {
	tb.Helper()
	db := s.(*database)
	if err := db.pool.QueryRow(context.Background(), inSchema(sql, db.schema), pgx.QueryExecModeSimpleProtocol).Scan(&n); err != nil {
		tb.Fatal(err)
	}
	return n
}

// connect opens a connection that is not a store's.
func connect(tb testing.TB, url string) *pgx.Conn {
	tb.Helper()
	c, err := pgx.Connect(tb.Context(), url)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { c.Close(context.Background()) })
	return c
}

func execute(tb testing.TB, c *pgx.Conn, sql string) {
	tb.Helper()
	if _, err := c.Exec(tb.Context(), sql); err != nil {
		tb.Fatal(err)
	}
}

func (c *client) moveClock(by time.Duration) {
	c.db.SetClock(func() time.Time { return time.Now().Add(by) })
}
