// Package relay writes jobs to an outbox, and moves each committed row into a store exactly once.
//
// A relay reads the rows that are visible, and swaps a plan for them, a batch, into the outbox's
// state. It then makes the batch's calls, and removes its rows or sets them aside. Each of those
// steps can be repeated by anyone at any later time, because the store keeps its last answer to
// the outbox for good, and the next batch is planned only by one who has seen this one through.
// So safety needs no lease, no transaction and no memory of ids.
package relay

import (
	"context"
	"errors"
	"time"

	"github.com/onelane-go/onelane/internal/wire"
)

// ErrNoTables marks an outbox whose tables have not been made.
var ErrNoTables = errors.New("the outbox's tables are missing: create them with Migrate, or with onelane outbox migrate")

// Table is an outbox in some database. No method holds a lock once it has returned, or waits for a
// writer's open transaction where the database can avoid that. No list that it is given is empty.
type Table interface {
	Migrate(ctx context.Context) error
	// Exists reports whether the tables are there.
	Exists(ctx context.Context) (bool, error)

	// Load returns the last batch and its number, which is zero before the first.
	Load(ctx context.Context) (number int64, batch []byte, err error)
	// Swap stores a batch, provided that the last still has the number from.
	Swap(ctx context.Context, from, to int64, batch []byte) (bool, error)

	// Waiting returns the first rows that are not set aside, in the order of their writing, from
	// one snapshot. Here and below, a job of more than maxJob bytes is left out of its row.
	Waiting(ctx context.Context, limit, maxJob int) ([]Row, error)
	// Read returns those of the rows that are still waiting.
	Read(ctx context.Context, refs []Ref, maxJob int) ([]Row, error)
	// Remove deletes rows, and counts those that it found.
	Remove(ctx context.Context, refs []Ref) (int, error)
	// SetAside marks those of the rows that are still waiting, and counts them.
	SetAside(ctx context.Context, refusals []Refusal) (int, error)

	// ListAside returns the rows set aside that come after a row's Cursor.
	ListAside(ctx context.Context, after string, limit, maxJob int) ([]Row, error)
	// Retry makes rows that are set aside wait again, with a later Version, and counts them.
	Retry(ctx context.Context, ids []string) (int, error)
	// Delete deletes rows that are set aside, and counts them.
	Delete(ctx context.Context, ids []string) (int, error)
	// Count leaves OtherStore false.
	Count(ctx context.Context) (wire.OutboxStats, error)
}

// Ref names a row. The version comes from the time of its writing, so a late
// relay touches neither a row that was tried again nor one that got a used id.
type Ref struct {
	ID      string `json:"id"`
	Version int64  `json:"v"`
}

// Row is a row of the outbox.
type Row struct {
	Ref
	Queue     string
	Job       []byte
	Size      int // of the job, even if that is left out
	WrittenAt time.Time
	// Flaw is why it cannot be a job, where only the table can tell.
	Flaw error

	// These are for a row that is set aside.
	Code, Detail, Cursor string
}

// Refusal is why a row is set aside.
type Refusal struct {
	Ref
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// NewRow is a row to insert.
type NewRow struct {
	Queue string
	Job   []byte
}
