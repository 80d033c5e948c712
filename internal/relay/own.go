package relay

import (
	"context"
	"errors"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
)

// own is the outbox that a store may find in its own database. Nobody has
// asked for it, so its tables may be missing, and its troubles stop no worker.
type own struct{ *Outbox }

// NewOwn returns a store's own outbox, which is attached when it is new only if mayAttach agrees.
func NewOwn(client *onelane.Client, table Table, mayAttach func(context.Context) error) onelane.Outbox {
	o := assemble(client, table)
	o.mayAttach = mayAttach
	return own{o}
}

// Own returns the outbox of the client's store, or nil if that kind of store has none.
func Own(client *onelane.Client) *Outbox {
	store, ok := bridge.EngineOf(client).Base.(interface {
		Outbox(*onelane.Client) onelane.Outbox
	})
	if !ok {
		return nil
	}
	return store.Outbox(client).(own).Outbox
}

func (o *Outbox) isOwn() bool { return o.mayAttach != nil }

// Flush fails only as the store does. Any other trouble is logged, unless a second try is rid of it.
func (o own) Flush(ctx context.Context) (int, error) {
	relayed, err := o.Outbox.Flush(ctx)
	if err == nil || errors.Is(err, ErrNoTables) {
		return relayed, nil
	}
	if _, err := o.engine.Now(ctx); err != nil {
		return relayed, err
	}
	more, err := o.Outbox.Flush(ctx)
	o.complain(ctx, err)
	return relayed + more, nil
}
