package pgstore

import (
	"context"
	"encoding/binary"
	"io"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/costtest"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// traffic counts the messages that the driver sends. Its own trace would spell out every byte, which is slow.
type traffic struct{ statements, roundTrips atomic.Int64 }

// Write is given whole messages: a letter, and a length that counts itself. Only the first lacks the letter.
func (t *traffic) Write(messages []byte) (int, error) {
	for rest := messages; len(rest) > 0 && rest[0] != 0; rest = rest[1+binary.BigEndian.Uint32(rest[1:]):] {
		switch rest[0] {
		case 'E': // Execute
			t.statements.Add(1)
		case 'S': // Sync
			t.roundTrips.Add(1)
		}
	}
	return len(messages), nil
}

func (t *traffic) of(call func()) costtest.Cost {
	t.statements.Store(0)
	t.roundTrips.Store(0)
	call()
	return costtest.Cost{"statements": t.statements.Load(), "round trips": t.roundTrips.Load()}
}

// openTraced opens a store on one connection. It sends no hints and plans no folds, which would be counted at any time.
func openTraced(t *testing.T, url string) (*client, *traffic) {
	config, options, err := parseURL(url + "&pool_max_conns=1")
	if err != nil {
		t.Fatal(err)
	}
	seen := &traffic{}
	config.ConnConfig.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(r, io.MultiWriter(seen, w))
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		t.Fatal(err)
	}
	db, err := open(t.Context(), pool, pool.Close, append(options, patient))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.close)
	db.publisher, db.folder = newPublisher(db), newFolder(db)
	return newClient(t, db, db.publisher.origin), seen
}

func TestStatementsAndRoundTripsDoNotGrowWithTheBatch(t *testing.T) {
	t.Parallel()
	costtest.Run(t, func(t *testing.T) (store.Store, costtest.Measure) {
		c, seen := openTraced(t, testenv.PostgresStore(t))
		return c.db, func(call func()) costtest.Cost {
			foldAll(t, c.db, false)
			forgetJournals(c.db)
			return seen.of(call)
		}
	})
}

func TestTheUsualCallsTakeFewRoundTrips(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]func(*database){"alone": func(*database) {}, "beside others": forgetJournals} {
		t.Run(name, func(t *testing.T) {
			c, seen := openTraced(t, testenv.PostgresStore(t))
			want := func(what string, roundTrips int64, call func()) {
				before(c.db)
				if got := seen.of(call)["round trips"]; got != roundTrips {
					t.Errorf("%s takes %d round trips, want %d", what, got, roundTrips)
				}
			}
			want("a look at an empty queue", 2, func() { c.Exchange(nil, 10) })
			c.Fill(200, 100, 100)
			want("an enqueue", 2, func() { c.Fill(100, 100, 100) })
			claimed := c.Exchange(nil, 10)
			want("an exchange", 2, func() { claimed = c.Exchange(claimed, 10) })
			foldAll(t, c.db, false)
			forgetJournals(c.db)
			want("an exchange after a fold", 3, func() { c.Exchange(claimed, 10) })
		})
	}
}

// The lanes fill and empty in every round, and are folded each time.
func TestAnOpenSnapshotDoesNotMakeCallsDearer(t *testing.T) {
	t.Parallel()
	url := testenv.StartPostgres(t, "--autovacuum=off").URL()
	producer, _ := openTraced(t, url)
	worker, _ := openTraced(t, url)
	execute(t, connect(t, url), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	pagesIn := func(rounds int) int {
		read := func() int {
			for _, c := range []*client{producer, worker} {
				readNumber(t, c.db, "SELECT count(pg_stat_force_next_flush()::text)")
			}
			return readNumber(t, worker.db, "SELECT sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read) FROM pg_statio_user_tables")
		}
		before := read()
		for range rounds {
			producer.Fill(8, 4, 8)
			producer.fold()
			forgetJournals(worker.db)
			worker.wantDrained(8)
			worker.fold()
			forgetJournals(producer.db)
		}
		return read() - before
	}
	pagesIn(100)
	early := pagesIn(32)
	pagesIn(400)
	if late := pagesIn(32); early == 0 || late > early*3/2 {
		t.Errorf("the same calls read %d pages early on, and %d later", early, late)
	}
}
