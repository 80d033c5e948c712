package sqlitestore

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// holdLock takes the write lock as another process would, until release is called.
func (c *client) holdLock() (release func()) {
	rival, err := connect(c.db.path, "_pragma=busy_timeout(60000)")
	c.ok(err)
	c.Cleanup(func() { c.ok(rival.close()) })
	c.ok(rival.run("BEGIN IMMEDIATE"))
	return rival.rollback
}

// queueUp leaves calls waiting for the writer, in order, and returns where their errors arrive.
func (c *client) queueUp(ctx context.Context, calls ...func(*tx)) (results []chan error) {
	for i, call := range calls {
		result := make(chan error, 1)
		results = append(results, result)
		go func() { result <- c.db.writer.do(ctx, call) }()
		testenv.Eventually(c, "the call to wait", func() bool {
			c.db.writer.mu.Lock()
			defer c.db.writer.mu.Unlock()
			return len(c.db.writer.waiting) > i
		})
	}
	return results
}

func (c *client) counter(name string) int64 {
	value, err := read(c.Context(), c.db, func(t *tx) int64 { return t.counter(name) })
	c.ok(err)
	return value
}

func increment(t *tx) { t.setCounter("test", t.counter("test")+1) }

func TestWaitingCallsShareACommit(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	release := c.holdLock()
	calls := make([]func(*tx), 20)
	for i := range calls {
		calls[i] = func(t *tx) { t.Hint("topic") }
	}
	results := c.queueUp(t.Context(), calls...)
	release()
	for _, result := range results {
		c.ok(testenv.Receive(t, "a call", result))
	}
	// A stalled machine may close a group early, but not every time.
	if commits := c.counter(hintCounter); commits > 10 {
		t.Errorf("20 calls took %d commits", commits)
	}
}

func TestAFailingCallSpoilsNoOther(t *testing.T) {
	t.Parallel()
	refusal := errors.New("refused")
	for name, failing := range map[string]func(*tx){
		"before writing": func(*tx) { sqlstore.Abort(refusal) },
		"after writing":  func(t *tx) { increment(t); sqlstore.Abort(refusal) },
		"in SQLite":      func(t *tx) { t.exec("INSERT OR ROLLBACK INTO counters VALUES ('test', NULL)") },
		"after changing a kept lane": func(t *tx) {
			t.scope = "queue:" + testQueue.String()
			t.Partition().Lanes([]string{"key-0"})[0].Backlog = rules.Backlog{}
			sqlstore.Abort(refusal)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := openClient(t, tempPath(t))
			c.Fill(2, 1, 2)
			release := c.holdLock()
			results := c.queueUp(t.Context(), increment, failing, increment)
			release()
			for i, result := range results {
				if err := testenv.Receive(t, "a call", result); (err != nil) != (i == 1) {
					t.Errorf("call %d = %v", i, err)
				}
			}
			if count, done := c.counter("test"), c.Drain(1); count != 2 || done != 2 {
				t.Errorf("the counter is %d and %d jobs ran, want 2 and 2", count, done)
			}
		})
	}
}

func TestAHeldLockIsUnavailableUntilReleased(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	release := c.holdLock()
	if _, err := c.db.Ping(t.Context()); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("Ping = %v, want ErrUnavailable", err)
	}
	release()
	c.Fill(1, 0, 1)
}

func TestAWaitingCallEndsWithItsContextOrTheStore(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	release := c.holdLock()
	ctx, cancel := context.WithCancel(t.Context())
	result := c.queueUp(ctx, increment)[0]
	cancel()
	if err := testenv.Receive(t, "the call", result); !errors.Is(err, context.Canceled) {
		t.Errorf("after its context ended, the call = %v", err)
	}
	result = c.queueUp(t.Context(), increment)[0]
	c.ok(c.db.Close())
	if err := testenv.Receive(t, "the call", result); !errors.Is(err, store.ErrClosed) {
		t.Errorf("after Close, the call = %v", err)
	}
	release()
	if count := openClient(t, c.db.path).counter("test"); count != 0 {
		t.Errorf("calls that had left wrote %d times", count)
	}
}

func TestIdleCallsTakeNoLock(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	c.ok(c.db.Configure(t.Context(), c.Next(), testQueue, []string{"key-1"}, store.Fields{
		store.RateCount: "1", store.RateWindow: fmt.Sprint(time.Hour.Microseconds()),
	}))
	c.Fill(4, 2, 4)
	c.Exchange(c.Exchange(nil, 10), 10) // leaves a job done, one running and one paced
	c.Enqueue(store.NewJob{Delay: time.Hour, Spec: store.Spec{Key: "key-2", RequestID: "r"}})
	defer c.holdLock()()
	for _, queue := range []store.Partition{testQueue, {Queue: "unused"}} {
		_, err := c.db.Exchange(t.Context(), c.Next(), queue, nil, store.Want{Max: 10, Lease: time.Hour})
		c.ok(err)
		_, err = c.db.Sweep(t.Context(), queue)
		c.ok(err)
	}
}

func TestAWriterThatIsNeverIdleStarvesNoOther(t *testing.T) {
	t.Parallel()
	hog := openClient(t, tempPath(t))
	other := openClient(t, hog.db.path)
	for range 8 {
		go func() {
			for t.Context().Err() == nil {
				_ = hog.db.writer.do(t.Context(), func(*tx) { time.Sleep(5 * time.Millisecond) }) // only its hold on the lock matters
			}
		}()
	}
	for range 5 {
		testenv.Eventually(t, "the hog to be at work", func() bool { return hog.db.writer.needless() == nil })
		_, err := other.db.Ping(t.Context())
		other.ok(err)
		time.Sleep(courtesyPause) // gives the lock back to the hog
	}
}

func TestAWaiterSlowsDownOnlyWhileOneHolderKeepsTheLock(t *testing.T) {
	t.Parallel()
	longestPause := func(refusal error) (longest time.Duration) {
		synctest.Test(t, func(*testing.T) {
			last := time.Now()
			_ = whileBusy(lockPatience, func() error { return nil }, func() error {
				longest, last = max(longest, time.Since(last)), time.Now()
				return refusal
			})
		})
		return longest
	}
	c := openClient(t, tempPath(t))
	conn, err := connect(c.db.path, "mode=rw")
	c.ok(err)
	defer conn.close()
	waiter := newWriter(c.db, conn)

	release := c.holdLock()
	_ = waiter.tryLock()
	if pause := longestPause(waiter.tryLock()); pause <= lockPoll {
		t.Errorf("behind a holder that is stuck, the longest pause is only %v", pause)
	}
	release()
	c.Fill(1, 1, 1)
	defer c.holdLock()()
	if pause := longestPause(waiter.tryLock()); pause > lockPoll {
		t.Errorf("while the lock changes hands, the pauses grow to %v", pause)
	}
}

func TestAFullDiskRefusesWritesUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	limit := func(pages int) {
		c.ok(c.db.writer.do(t.Context(), func(t *tx) { t.one(fmt.Sprint("PRAGMA max_page_count = ", pages)) }))
	}
	limit(100)
	accepted := c.fillUntilFull()
	limit(1 << 20)
	c.Fill(1, 1, 1)
	if done := c.Drain(10); done != accepted+1 {
		t.Errorf("%d jobs ran, want %d", done, accepted+1)
	}
}

// fillUntilFull returns how many jobs were accepted before one got ErrFull.
func (c *client) fillUntilFull() int {
	job := store.NewJob{Spec: store.Spec{Key: "key-0", Body: make([]byte, 50_000)}}
	for accepted := range 1000 {
		if _, err := c.db.Enqueue(c.Context(), c.Next(), testQueue, []store.NewJob{job}, 0); errors.Is(err, store.ErrFull) {
			return accepted
		} else if err != nil {
			c.Fatalf("Enqueue = %v, want ErrFull", err)
		}
	}
	c.Fatal("the store never filled")
	return 0
}

func TestWritersSeeEachOthersLanes(t *testing.T) {
	t.Parallel()
	first := openClient(t, tempPath(t))
	second := openClient(t, first.db.path)
	for range 3 {
		first.Fill(1, 1, 1)
		second.Fill(1, 1, 1)
	}
	if done := first.Drain(10); done != 6 {
		t.Errorf("%d jobs ran, want 6", done)
	}
}
