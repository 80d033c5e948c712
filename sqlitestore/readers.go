package sqlitestore

import (
	"context"
	"errors"

	"github.com/onelane-go/onelane/internal/store"
)

const maxReaders = 4

// readers are the connections that only read. They never wait for a writer.
type readers struct {
	path string
	idle chan *conn // nil stands for a connection that is not open yet
}

func newReaders(path string) *readers {
	r := &readers{path: path, idle: make(chan *conn, maxReaders)}
	for range maxReaders {
		r.idle <- nil
	}
	return r
}

// close waits for the reads in progress.
func (r *readers) close() error {
	var err error
	for range maxReaders {
		if c := <-r.idle; c != nil {
			err = errors.Join(err, c.close())
		}
	}
	return err
}

// read runs work on a snapshot.
func read[T any](ctx context.Context, db *database, work func(*tx) T) (T, error) {
	var result, none T
	if err := db.usable(ctx); err != nil {
		return none, err
	}
	var c *conn
	select {
	case c = <-db.readers.idle:
		defer func() { db.readers.idle <- c }()
	case <-ctx.Done():
		return none, ctx.Err()
	case <-db.closed:
		return none, store.ErrClosed
	}
	// A reader is kept waiting only while the log is recovered after a crash.
	err := whileBusy(func() error { return db.usable(ctx) }, func() (err error) {
		if c == nil {
			if c, err = connect(db.readers.path, "mode=rw"); err != nil {
				return err
			}
		}
		return c.transact("BEGIN", func(t *tx) {
			checkFormat(t)
			t.readOnly, t.now = true, db.now()
			result = work(t)
		})
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// readOrWrite is for work that often has nothing to do: it takes the write
// lock only after a try on a snapshot has found something to change.
func readOrWrite[T any](ctx context.Context, db *database, work func(*tx) T) (T, error) {
	result, err := read(ctx, db, work)
	if errors.Is(err, errMustWrite) {
		return write(ctx, db, work)
	}
	return result, err
}
