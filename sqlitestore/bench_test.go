package sqlitestore

import (
	"fmt"
	"testing"

	"github.com/onelane-go/onelane/internal/store"
)

// BenchmarkWholeJob enqueues, claims and finishes jobs, with default retention.
// A batch of 1 is near to one commit per operation.
func BenchmarkWholeJob(b *testing.B) {
	for _, keys := range []int{0, 1000} {
		for _, batch := range []int{1, 100, 500} {
			b.Run(fmt.Sprintf("keys=%d/batch=%d", keys, batch), func(b *testing.B) {
				c := openClient(b, tempPath(b))
				b.ResetTimer()
				c.Fill(b.N, keys, batch)
				if done := c.Drain(batch); done != b.N {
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

// BenchmarkBacklog shows that a call costs about the same behind ten times as many waiting jobs and keys.
func BenchmarkBacklog(b *testing.B) {
	for _, waiting := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprintf("waiting=%d", waiting), func(b *testing.B) {
			c, ctx := openClient(b, tempPath(b)), b.Context()
			c.Fill(waiting, waiting/10, store.MaxBatch)
			run := func(name string, call func() (any, error)) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						if _, err := call(); err != nil {
							b.Fatal(err)
						}
					}
				})
			}
			run("stats", func() (any, error) { return c.db.Stats(ctx, testQueue) })
			run("list", func() (any, error) { return c.db.List(ctx, testQueue, store.Query{State: store.Waiting, Limit: 100}) })
			run("keys", func() (any, error) {
				keys, _, err := c.db.Keys(ctx, testQueue, "", 100)
				return keys, err
			})
			run("sweep", func() (any, error) { return c.db.Sweep(ctx, testQueue) })
			run("cycle of 100", func() (any, error) {
				c.Fill(100, 100, 100)
				return c.Exchange(c.Exchange(nil, 100), 0), nil
			})
		})
	}
}
