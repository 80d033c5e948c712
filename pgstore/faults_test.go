package pgstore

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func impatient(s *settings) { s.stallLimit = time.Second }

// freeze holds the lock of testQueue, does something last, and then stands still until it is thawed.
func freeze(t *testing.T, url string, last func(*tx)) (thaw func() error) {
	db, frozen, thawed := openClient(t, url).db, make(chan struct{}), make(chan struct{})
	impatient(&db.settings)
	var call errgroup.Group
	call.Go(func() error {
		return db.Write(t.Context(), testScope, func(work sqlstore.Tx) {
			work.PutReply(store.Call{Sender: "frozen", Seq: 1}, 1, nil)
			work.(*tx).flush()
			last(work.(*tx))
			close(frozen)
			select {
			case <-thawed:
			case <-t.Context().Done():
			}
		})
	})
	testenv.Receive(t, "the call to freeze", frozen)
	return func() error {
		close(thawed)
		return call.Wait()
	}
}

func TestTheServerEndsAFrozenTransaction(t *testing.T) {
	t.Parallel()
	url := testenv.PostgresStore(t)
	other := openClient(t, url)
	thaw := freeze(t, url, func(*tx) {})
	testenv.Eventually(t, "the lock to be free", func() bool {
		return readNumber(t, other.db, "SELECT count(*) FROM pg_locks WHERE classid = "+strconv.FormatInt(other.db.lockClass(), 10)) == 0
	})
	if err := thaw(); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("the frozen call ended with %v", err)
	}
	if kept := readNumber(t, other.db, "SELECT count(*) FROM onelane.replies"); kept != 0 {
		t.Error("what it wrote was kept")
	}
}

func TestAWaitingCallEndsATransactionThatIsCutOffInAMessage(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	for name, url := range map[string]string{"directly": server.URL(), "pooled": server.StartPgBouncer(t, "default_pool_size = 3")} {
		t.Run(name, func(t *testing.T) {
			other := openClient(t, url)
			thaw := freeze(t, url, func(work *tx) {
				work.raw().Frontend().Send(&pgproto3.Parse{Query: "SELECT"}) // after which the server's timeout is off
				sqlstore.Must(work.raw().Frontend().Flush())
			})
			impatient(&other.db.settings)
			ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
			defer cancel()
			other.Send(func(call store.Call) error {
				_, err := other.db.Enqueue(ctx, call, testQueue, make([]store.NewJob, 1), time.Hour)
				return err
			})
			if err := thaw(); !errors.Is(err, store.ErrUnavailable) {
				t.Errorf("the frozen call ended with %v", err)
			}
		})
	}
}

func TestAReadThatIsCutOffInAMessageIsEnded(t *testing.T) {
	t.Parallel()
	url := testenv.PostgresStore(t)
	reader := openClient(t, url)
	err := reader.db.Read(t.Context(), "frozen", func(work sqlstore.Tx) {
		work.Now()
		server := work.(*tx).raw()
		server.Frontend().Send(&pgproto3.Parse{Query: "SELECT"})
		sqlstore.Must(server.Frontend().Flush())
		other := openClient(t, url, func(s *settings) { s.stallLimit = 50 * time.Millisecond })
		testenv.Eventually(t, "the read to be ended", func() bool {
			return readNumber(t, other.db, "SELECT count(*) FROM pg_stat_activity WHERE pid = "+strconv.Itoa(int(server.PID()))) == 0
		})
	})
	if !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("the frozen read ended with %v", err)
	}
}

func TestWhatWasAcknowledgedSurvivesACrash(t *testing.T) {
	t.Parallel()
	// A commit that is not flushed stays in memory for as long as this server can manage.
	server := testenv.StartPostgres(t, "--synchronous_commit=on", "--wal_writer_delay=10s", "--wal_writer_flush_after=1GB")
	producer, worker := openClient(t, server.URL()), openClient(t, server.URL())
	hints := worker.watch(testQueue.ReadyTopic())
	for range 3 {
		producer.Fill(5, 2, 1)
		server.Restart(t)
	}
	worker.wantDrained(15)
	wantHintsToResume(t, producer, hints)
}

// wantHintsToResume waits for more hints than a gap and those before it could account for.
func wantHintsToResume(t *testing.T, producer *client, hints <-chan struct{}) {
	heard := 0
	testenv.Eventually(t, "hints to arrive again", func() bool {
		producer.Fill(1, 0, 1)
		select {
		case <-hints:
			heard++
		default:
		}
		return heard == 5
	})
}

func TestAStandbyIsRefusedUntilItIsPromoted(t *testing.T) {
	t.Parallel()
	primary := testenv.StartPostgres(t, "--synchronous_commit=on")
	standby := primary.StartStandby(t)
	if _, err := Open(t.Context(), standby.URL()); err == nil || !strings.Contains(err.Error(), "read-only standby") {
		t.Errorf("Open on a standby: %v", err)
	}
	if _, err := New(t.Context(), newPool(t, standby.URL())); err == nil || !strings.Contains(err.Error(), "read-only standby") {
		t.Errorf("New on a standby: %v", err)
	}

	admin := connect(t, primary.URL())
	execute(t, admin, "ALTER SYSTEM SET synchronous_standby_names = '*'")
	execute(t, admin, "SELECT pg_reload_conf()")
	both := strings.Replace(primary.URL(), primary.Addr, standby.Addr+","+primary.Addr, 1)
	producer, worker := openClient(t, both), openClient(t, both)
	testenv.Eventually(t, "the standby to be waited for", func() bool {
		return readNumber(t, producer.db, "SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync'") == 1
	})
	hints := worker.watch(testQueue.ReadyTopic())
	producer.Fill(20, 4, 5)
	running := worker.Exchange(nil, 4)

	primary.Crash()
	if _, err := worker.db.Stats(t.Context(), testQueue); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("with no primary: %v", err)
	}
	standby.Promote(t)
	worker.Exchange(running, 0)
	worker.wantDrained(16)
	wantHintsToResume(t, producer, hints)
}

func TestAFencedPrimaryIsLeft(t *testing.T) {
	t.Parallel()
	old := testenv.StartPostgres(t, "--synchronous_commit=on")
	openClient(t, old.URL())
	next := old.StartStandby(t)
	worker := openClient(t, strings.Replace(old.URL(), old.Addr, old.Addr+","+next.Addr, 1))
	hints := worker.watch(testQueue.ReadyTopic())
	worker.wantDrained(0)

	next.Promote(t)
	admin := connect(t, old.URL())
	execute(t, admin, "ALTER SYSTEM SET default_transaction_read_only = on")
	execute(t, admin, "SELECT pg_reload_conf()")
	producer := openClient(t, next.URL())
	producer.Fill(1, 0, 1)
	testenv.Eventually(t, "an idle worker to find the job", func() bool { return len(worker.Exchange(nil, 1)) == 1 })
	wantHintsToResume(t, producer, hints)
	if _, err := New(t.Context(), newPool(t, old.URL())); !errors.Is(err, errStandby) {
		t.Errorf("New on the fenced server: %v", err)
	}
}

func TestANoteStandsThatIsMadeWhileItsEntryIsBeingFiled(t *testing.T) {
	t.Parallel()
	c, name := openClient(t, testenv.PostgresStore(t)), testQueue.String()
	farOff := store.Entry{Name: name, At: time.Now().Add(time.Hour)}
	for _, edits := range []rules.Edits[store.Entry]{{Delete: []store.Entry{farOff}}, {Put: []store.Entry{farOff}}} {
		byHand(t, c.db, "DELETE FROM onelane.agenda")
		_, err := c.db.File(t.Context(), store.Partitions, time.Time{}, []store.Entry{farOff})
		c.ok(err)
		c.ok(c.db.Write(t.Context(), "agenda", func(work sqlstore.Tx) {
			book := work.Agenda(store.Partitions)
			book.Entries([]string{name})
			c.Fill(1, 0, 1)
			book.Write(edits)
		}))
		if ready, err := c.db.Ready(t.Context(), store.Partitions, "", "", 1); err != nil || len(ready) != 1 {
			t.Errorf("ready are %v, %v", ready, err)
		}
	}
}

func TestAFailureAfterTheCommitLeavesTheOutcomeOpen(t *testing.T) {
	t.Parallel()
	c := openClient(t, testenv.PostgresStore(t))
	enqueue := func() error {
		_, err := c.db.Enqueue(t.Context(), store.Call{Sender: "resending", Seq: 1}, testQueue, make([]store.NewJob, 1), time.Hour)
		return err
	}
	byHand(t, c.db, "DROP SEQUENCE onelane.flushes")
	if err := enqueue(); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("the committed call ended with %v", err)
	}
	byHand(t, c.db, "CREATE SEQUENCE onelane.flushes")
	c.ok(enqueue())
	c.wantDrained(1)
}
