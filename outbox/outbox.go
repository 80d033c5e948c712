// Package outbox makes jobs commit with your own rows. A row that is written to the outbox in
// your transaction becomes exactly one job if that commits, and none if it does not, in any store.
//
// Packages outboxsql, outboxpgx and outboxmongo make an outbox, and write to it.
// This package has what is the same for all: the relay, and the rows that it sets aside.
package outbox

import (
	"context"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/relay"
)

// ErrOtherStore refuses to relay an outbox that feeds another store, or
// fed this one before it lost its data. See [Outbox.Attach].
var ErrOtherStore = relay.ErrOtherStore

// Outbox is the outbox of one database, and the client whose store it feeds. It is safe for concurrent use.
type Outbox relay.Outbox

func (o *Outbox) inside() *relay.Outbox { return (*relay.Outbox)(o) }

// Migrate creates the outbox's tables if they are missing. Several processes may call it at once.
func (o *Outbox) Migrate(ctx context.Context) error { return o.inside().Rows().Migrate(ctx) }

// Relay moves committed rows into the store until ctx ends, and then returns nil. It logs failures and
// rides them out. Any number of relays may run, and be killed at any point. A worker or a server runs
// one if its config has the outbox.
func (o *Outbox) Relay(ctx context.Context) error { return o.inside().Relay(ctx) }

// Flush moves the rows that are waiting now, and returns how many the store accepted. It suits tests and
// short-lived programs, and is safe beside any relay.
func (o *Outbox) Flush(ctx context.Context) (int, error) { return o.inside().Flush(ctx) }

// Attach makes the outbox feed the client's store from now on; relays into any other then stop.
// Rows that were on their way are set aside as "maybe_relayed". A new outbox needs no such call:
// its first relay attaches it.
func (o *Outbox) Attach(ctx context.Context) error { return o.inside().Attach(ctx) }

// Stats are an outbox's figures.
type Stats struct {
	// Waiting counts the rows that have yet to be relayed, and OldestWaiting is the age of the oldest.
	Waiting       int64
	OldestWaiting time.Duration
	SetAside      int64
	// OtherStore says that a relay would get [ErrOtherStore].
	OtherStore bool
}

// Stats counts the rows.
func (o *Outbox) Stats(ctx context.Context) (Stats, error) {
	stats, err := o.inside().Stats(ctx)
	return Stats{stats.Waiting, time.Duration(stats.OldestWaiting), stats.SetAside, stats.OtherStore}, err
}

// Row is a row that was set aside.
type Row struct {
	ID    string
	Queue string
	// Job is the text that was written, which may not be JSON. It is empty if its Size is over 16 KiB.
	Job       string
	Size      int
	WrittenAt time.Time
	// Code is an [onelane.ErrorCode], such as "invalid" or "key_busy"; or "maybe_relayed" for a row
	// that may have its job already. Detail says more.
	Code   string
	Detail string
}

// RowPage is a page of rows. NextCursor is empty after the last.
type RowPage struct {
	Rows       []Row
	NextCursor string
}

// ListSetAside returns a page of the rows that were invalid or refused, oldest first.
func (o *Outbox) ListSetAside(ctx context.Context, page onelane.Page) (RowPage, error) {
	listed, next, err := o.inside().Rows().List(ctx, page)
	rows := make([]Row, len(listed))
	for i, row := range listed {
		rows[i] = Row(row)
	}
	return RowPage{rows, next}, err
}

// Retry lets rows that were set aside be relayed again, and returns how many of the ids named one.
func (o *Outbox) Retry(ctx context.Context, ids ...string) (int, error) {
	return o.inside().Rows().Retry(ctx, ids)
}

// Delete deletes rows that were set aside, and returns how many of the ids named one.
func (o *Outbox) Delete(ctx context.Context, ids ...string) (int, error) {
	return o.inside().Rows().Delete(ctx, ids)
}
