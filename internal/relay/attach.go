package relay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/store"
)

// The store has a record for each outbox that feeds it, with the number of its last batch.
// Set beside the outbox's state, that shows if either is not the one that the other knew.

// ErrOtherStore is exported and described by package outbox.
var ErrOtherStore = errors.New("the outbox feeds another store, or this one has lost its data: to relay it here, run onelane outbox attach")

const wasRestored = "the outbox's database is a backup or a copy: the rows that wait in it are set aside, since they may have been relayed"

func recordOf(sender string) string { return "outbox/" + sender }

func numberRecord(b *batch, version int64) store.Record {
	return store.Record{Name: recordOf(b.Sender), Version: version, Value: strconv.AppendInt(nil, b.number, 10)}
}

// announce tells the store of a batch before any of its calls. It returns
// store.ErrSuperseded if the store has heard of a batch that b does not follow.
func (o *Outbox) announce(ctx context.Context, b *batch) error {
	for {
		record, err := o.engine.Record(ctx, recordOf(b.Sender))
		if err != nil {
			return err
		}
		last, err := strconv.ParseInt(string(record.Value), 10, 64)
		switch {
		case record.Version == 0:
			return ErrOtherStore
		case err != nil:
			return fmt.Errorf("the outbox: %w", calls.ErrDamaged)
		case last == b.number:
			return nil
		case last > b.After:
			return store.ErrSuperseded
		}
		swapped, err := o.engine.SwapRecord(ctx, numberRecord(b, record.Version))
		if swapped && last < b.After {
			o.engine.Logger.Error("the store has lost writes, so jobs that the outbox gave it may be missing", "after", time.UnixMicro(last).UTC())
		}
		if swapped || err != nil {
			return err
		}
	}
}

// restart begins b under a new sender. Its record comes first, so a relay of another store never finds one.
// After an error it may have begun, so the record stays, and the next try is with the same batch.
func (o *Outbox) restart(ctx context.Context, b *batch) (began bool, err error) {
	b.Sender = rand.Text()
	if tried := o.unsure.Swap(nil); tried != nil && tried.After == b.After && tried.Doubt == b.Doubt {
		b = tried
	}
	defer func() {
		if err != nil {
			o.unsure.Store(b)
		}
	}()
	if _, err := o.engine.SwapRecord(ctx, numberRecord(b, 0)); err != nil {
		return false, err
	}
	if began, err := o.begin(ctx, b); began || err != nil {
		return began, err
	}
	current, err := o.load(ctx)
	if err != nil || current.Sender == b.Sender { // an earlier try has arrived after all
		return err == nil, err
	}
	return false, o.dropRecord(ctx, recordOf(b.Sender))
}

func (o *Outbox) dropRecord(ctx context.Context, name string) error {
	record, err := o.engine.Record(ctx, name)
	if err == nil && record.Version != 0 {
		_, err = o.engine.SwapRecord(ctx, store.Record{Name: name, Version: record.Version})
	}
	return err
}

// overtaken follows a batch that the store calls superseded. Mostly this relay was late. But if the
// database still has that batch, then it has gone back in time or is a copy, and its rows are in doubt.
func (o *Outbox) overtaken(ctx context.Context, b *batch) error {
	current, err := o.load(ctx)
	if err != nil || current.number != b.number {
		return err
	}
	next := b.next()
	next.Doubt = true
	began, err := o.restart(ctx, next)
	if began {
		o.engine.Logger.Error(wasRestored)
	}
	return err
}

// feedsOther reports whether the outbox is attached to a store that is not this one.
func (o *Outbox) feedsOther(ctx context.Context, b *batch) (bool, error) {
	if b.number == 0 {
		return false, nil
	}
	record, err := o.engine.Record(ctx, recordOf(b.Sender))
	return err == nil && record.Version == 0, err
}

// Attach makes the outbox feed this store from now on.
func (o *Outbox) Attach(ctx context.Context) error {
	for {
		last, err := o.load(ctx)
		if err != nil {
			return err
		}
		other, err := o.feedsOther(ctx, last)
		if err != nil || !other && last.number != 0 {
			return err
		}
		if began, err := o.attach(ctx, last); began || err != nil {
			return err
		}
	}
}

// attach follows the last batch of an outbox that is new or feeds another store, unless a relay was first.
func (o *Outbox) attach(ctx context.Context, last *batch) (bool, error) {
	known, err := o.wasKnown(ctx, last)
	if err != nil {
		return false, err
	}
	next := last.next()
	next.Attached, next.Former, next.Doubt = next.number, last.Sender, last.Doubt || known
	next.Refused = append(last.Refused, inDoubt(last.placed(), "it was being relayed when the outbox was attached to another store")...)
	began, err := o.restart(ctx, next)
	if began && known {
		o.engine.Logger.Error(wasRestored)
	}
	return began, err
}
