package relay

import (
	"context"
	"sync/atomic"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/engine"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/wire"
)

// Outbox is a table and the store that it feeds. It is safe for concurrent use.
type Outbox struct {
	table     Table
	engine    *engine.Engine
	admission bridge.Admission[onelane.JobSpec, onelane.EnqueueResult]
	write     onelane.EnqueueFunc
	// mayAttach is nil unless the outbox is a store's own.
	mayAttach func(context.Context) error
	// unsure is the batch of a restart that failed.
	unsure atomic.Pointer[batch]
}

// New returns the outbox in a table. It makes no query.
func New(client *onelane.Client, table Table) (*Outbox, error) {
	if client == nil {
		return nil, limits.Invalid("client", "is required")
	}
	o := assemble(client, table)
	if _, err := o.engine.Store(); err != nil {
		return nil, err
	}
	return o, nil
}

func assemble(client *onelane.Client, table Table) *Outbox {
	o := &Outbox{table: table, engine: bridge.EngineOf(client), admission: bridge.AdmissionOf[onelane.JobSpec, onelane.EnqueueResult](client)}
	o.write = o.admission.Wrap(o.insert)
	return o
}

// Rows returns the part of it that needs no store.
func (o *Outbox) Rows() Rows { return Rows{o.table} }

// Stats counts the rows. OtherStore is false while the store cannot be asked, since the counts matter most then.
func (o *Outbox) Stats(ctx context.Context) (wire.OutboxStats, error) {
	stats, err := o.table.Count(ctx)
	if err != nil {
		return stats, err
	}
	last, err := o.load(ctx)
	if err != nil {
		return stats, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookEvery)
	defer cancel()
	stats.OtherStore, _ = o.feedsOther(ctx, last)
	return stats, nil
}
