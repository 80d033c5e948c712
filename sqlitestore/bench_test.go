package sqlitestore

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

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
	c := &client{TB: tb, db: db, call: store.Call{Sender: fmt.Sprint(db.notifier.origin)}}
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

func (c *client) enqueue(jobs ...store.NewJob) []store.Answer {
	answers, err := c.db.Enqueue(c.Context(), c.next(), testQueue, jobs, time.Hour)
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
			if jobs[i].Body = body; keys > 0 {
				jobs[i].Key = "key-" + strconv.Itoa(sent%keys)
			}
			sent++
		}
		c.enqueue(jobs...)
	}
}

// BenchmarkWholeJob enqueues, claims and finishes jobs, with default retention.
// A batch of 1 is near to one commit per operation.
func BenchmarkWholeJob(b *testing.B) {
	for _, keys := range []int{0, 1000} {
		for _, batch := range []int{1, 100, 500} {
			b.Run(fmt.Sprintf("keys=%d/batch=%d", keys, batch), func(b *testing.B) {
				c := openClient(b, tempPath(b))
				b.ResetTimer()
				c.fill(b.N, keys, batch)
				for claimed := c.exchange(nil, batch); len(claimed) > 0; {
					claimed = c.exchange(claimed, batch)
				}
				b.StopTimer()
				if done := c.stats().Totals.Done; done != int64(b.N) {
					b.Fatalf("finished %d jobs of %d", done, b.N)
				}
				b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
			})
		}
	}
}

// BenchmarkPlainTable is the yardstick: the least that a queue in SQLite can
// do for a job, with no lanes, replay guard or retention.
func BenchmarkPlainTable(b *testing.B) {
	for _, batch := range []int{1, 100} {
		b.Run(fmt.Sprintf("batch=%d", batch), func(b *testing.B) {
			c, err := connect(tempPath(b), "")
			if err != nil {
				b.Fatal(err)
			}
			defer c.close()
			err = c.run(writerSettings + `PRAGMA journal_mode = WAL;
				CREATE TABLE plain (id INTEGER PRIMARY KEY, running INTEGER, body BLOB);
				CREATE INDEX plain_by_state ON plain (running);`)
			b.ResetTimer()
			for _, step := range []string{
				"INSERT INTO plain VALUES (?, 0, zeroblob(100))",
				"UPDATE plain SET running = 1 WHERE id = ? RETURNING body",
				"DELETE FROM plain WHERE id = ?",
			} {
				for first := 0; first < b.N && err == nil; first += batch {
					err = c.transact("BEGIN IMMEDIATE", func(t *tx) {
						for id := first; id < min(first+batch, b.N); id++ {
							t.exec(step, id)
						}
					})
				}
			}
			if err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
		})
	}
}
