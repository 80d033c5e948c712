package sqlitestore

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var testQueue = store.Partition{Queue: "test"}

// client makes calls as one sender, and fails the test on an error.
type client struct {
	testing.TB
	db   *database
	call store.Call
}

func tempPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "onelane.db") }

func openClient(tb testing.TB, path string) *client {
	tb.Helper()
	db, err := open(tb.Context(), path)
	if err != nil {
		tb.Fatal(err)
	}
	c := &client{TB: tb, db: db, call: store.Call{Sender: fmt.Sprint(db.origin)}}
	tb.Cleanup(func() { c.ok(db.Close()) })
	return c
}

func (c *client) ok(err error) {
	if err != nil {
		c.Helper()
		c.Fatal(err)
	}
}

func (c *client) next() store.Call {
	c.call.Seq++
	return c.call
}

// enqueue resends as the engine does, since on a loaded machine the lock can stay busy for long.
func (c *client) enqueue(jobs ...store.NewJob) (answers []store.Answer) {
	var err error
	call := c.next()
	testenv.Eventually(c, "the store to be available", func() bool {
		answers, err = c.db.Enqueue(c.Context(), call, testQueue, jobs, time.Hour)
		return !errors.Is(err, store.ErrUnavailable)
	})
	c.ok(err)
	return answers
}

// exchange completes jobs and claims up to limit more.
func (c *client) exchange(done []store.Claimed, limit int) []store.Claimed {
	outcomes := make([]store.Outcome, len(done))
	for i, j := range done {
		outcomes[i] = store.Outcome{ID: j.ID, Fence: j.Fence, Verdict: store.Complete}
	}
	answer, err := c.db.Exchange(c.Context(), c.next(), testQueue, outcomes, store.Want{Max: limit, Lease: time.Hour, Worker: "host:1"})
	c.ok(err)
	return answer.Claimed
}

func (c *client) stats() store.Stats {
	stats, err := c.db.Stats(c.Context(), testQueue)
	c.ok(err)
	return stats
}

// fill enqueues count jobs of 100 bytes, dealt out over keys if there are any.
func (c *client) fill(count, keys, batch int) {
	body := make([]byte, 100)
	for sent := 0; sent < count; {
		jobs := make([]store.NewJob, min(batch, count-sent))
		for i := range jobs {
			jobs[i].Body = body
			if keys > 0 {
				jobs[i].Key = "key-" + strconv.Itoa(sent%keys)
			}
			sent++
		}
		c.enqueue(jobs...)
	}
}

// drain completes every job that can be claimed, and returns how many that was.
func (c *client) drain(batch int) (done int) {
	for claimed := c.exchange(nil, batch); len(claimed) > 0; claimed = c.exchange(claimed, batch) {
		done += len(claimed)
	}
	return done
}
