// Package sqlitestore keeps Onelane's data in one SQLite file, which any
// number of processes on one machine may share. It is pure Go and needs no
// set-up. Whatever it has acknowledged is on disk.
package sqlitestore

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
)

// Open opens the store in the file at path, and creates the file if its folder
// has none. The path is a file name, not a URI. A file that is not a store, or
// that a later release wrote, is refused and left as it is.
func Open(ctx context.Context, path string) (*onelane.Store, error) {
	db, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open SQLite store %q: %w", path, err)
	}
	return bridge.WrapStore[onelane.Store](db), nil
}

// database is one open store.
type database struct {
	*sqlstore.Runner
	*sqlstore.Hub
	path    string
	origin  int64 // tells its hints from those of other open stores
	clock   atomic.Pointer[func() time.Time]
	writer  *writer
	readers *readers

	closed  chan struct{}
	running sync.WaitGroup
	close   func() error
}

var _ store.Store = (*database)(nil)

func open(ctx context.Context, path string) (*database, error) {
	path, err := resolve(path)
	if err != nil {
		return nil, err
	}
	c, err := openFile(ctx, path)
	if err != nil {
		return nil, err
	}
	db := &database{path: path, origin: rand.Int64(), closed: make(chan struct{})}
	db.Runner = sqlstore.NewRunner(db)
	db.SetClock(time.Now)
	db.writer, db.readers, db.Hub = newWriter(db, c), newReaders(path), sqlstore.NewHub(db.closed)
	db.running.Go(db.writer.run)
	db.running.Go(func() { db.Poll(hintPoll, quietPoll, db.hintsSince) })
	db.close = sync.OnceValue(func() error {
		close(db.closed)
		db.running.Wait()
		return errors.Join(db.readers.close(), c.close())
	})
	return db, nil
}

func (db *database) Read(ctx context.Context, scope string, work func(sqlstore.Tx)) error {
	_, err := read(ctx, db, func(t *tx) struct{} {
		t.scope = scope
		work(t)
		return struct{}{}
	})
	return err
}

// Write locks the whole file, whatever the scope.
func (db *database) Write(ctx context.Context, scope string, work func(sqlstore.Tx)) error {
	return db.writer.do(ctx, func(t *tx) {
		t.scope = scope
		work(t)
	})
}

// DefaultPartitions is one: a file has one writer at a time, so more would gain nothing.
func (db *database) DefaultPartitions() int { return 1 }

func (db *database) Describe() string { return "sqlite:" + db.path }

func (db *database) SetClock(now func() time.Time) { db.clock.Store(&now) }

func (db *database) Close() error { return db.close() }

// pingBytes is more than the pages that enqueuing or claiming a small job
// changes. A smaller write may still fit on a disk that is too full for those.
const pingBytes = 128 << 10

func (db *database) Ping(ctx context.Context) (time.Time, error) {
	return write(ctx, db, func(t *tx) time.Time {
		t.exec("REPLACE INTO counters VALUES ('pings', randomblob(?))", pingBytes)
		t.exec("DELETE FROM counters WHERE name = 'pings'") // its pages are logged all the same
		return time.UnixMicro(t.now)
	})
}

func (db *database) Now(ctx context.Context) (time.Time, error) {
	return time.UnixMicro(db.now()), db.usable(ctx)
}

func (db *database) now() int64 { return (*db.clock.Load())().UnixMicro() }

// usable says why a call cannot begin, if it cannot.
func (db *database) usable(ctx context.Context) error {
	select {
	case <-db.closed:
		return store.ErrClosed
	default:
		return ctx.Err()
	}
}
