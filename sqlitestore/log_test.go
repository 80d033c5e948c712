package sqlitestore

import (
	"os"
	"sync"
	"testing"

	"github.com/onelane-go/onelane/internal/store"
)

const mebibyte = 1 << 20

// writeMebibytes enqueues a job of a MiB at a time, and returns the greatest size that it saw the log have.
func (c *client) writeMebibytes(count int) (largest int64) {
	for range count {
		c.Enqueue(store.NewJob{Spec: store.Spec{Body: make([]byte, mebibyte)}})
		info, err := os.Stat(c.db.path + "-wal")
		c.ok(err)
		largest = max(largest, info.Size())
	}
	return largest
}

func TestTheLogStaysSmallUnderManyWriters(t *testing.T) {
	path := tempPath(t)
	var writers sync.WaitGroup
	for range 8 {
		c := openClient(t, path)
		writers.Go(func() {
			if largest := c.writeMebibytes(12); largest > 28*mebibyte {
				t.Errorf("the log reached %d MiB", largest/mebibyte)
			}
		})
	}
	writers.Wait()
}

func TestWritingGoesOnBesideALongReadAndTheLogShrinksAfterIt(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	c.Fill(1, 1, 1)
	reader, err := connect(c.db.path, "mode=rw")
	c.ok(err)
	defer reader.close()
	c.ok(reader.transact("BEGIN", func(tx *tx) {
		tx.counter(hintCounter)
		if largest := c.writeMebibytes(20); largest < 20*mebibyte {
			t.Errorf("the read held back only %d MiB", largest/mebibyte)
		}
	}))
	c.writeMebibytes(2)
	if largest := c.writeMebibytes(1); largest > 16*mebibyte {
		t.Errorf("after the read, the log still has %d MiB", largest/mebibyte)
	}
}
