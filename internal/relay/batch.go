package relay

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

const batchFormat = 1

// batch is the outbox's state: all that was decided about some rows, so that
// relays with other limits or of other releases do the same with them.
type batch struct {
	// number names its calls, and is zero before the first batch.
	number int64

	Format int `json:"format"`
	// Sender is the outbox's name in its store.
	Sender string `json:"sender"`
	// After is the number of the batch before.
	After   int64     `json:"after"`
	Calls   []call    `json:"calls,omitempty"`
	Refused []Refusal `json:"refused,omitempty"`
	// Doubt says that the rows behind these may have been relayed already.
	Doubt bool `json:"doubt,omitempty"`
	// Attached is the number of the batch that attached the outbox, and Former its sender until then.
	// Only that batch and the next have them.
	Attached int64  `json:"attached,omitempty"`
	Former   string `json:"former,omitempty"`
}

// call is the rows that go to one partition, in order.
type call struct {
	Queue     string `json:"queue"`
	Partition int    `json:"partition"`
	Rows      []Ref  `json:"rows"`
}

func (c call) partition() store.Partition { return store.Partition{Queue: c.Queue, Index: c.Partition} }

// next begins the batch after b. Numbers follow the clock, and are a little
// random, so that a restored or copied database uses none a second time.
func (b *batch) next() *batch {
	return &batch{number: max(b.number, time.Now().UnixMicro()) + 1 + rand.Int64N(1000), Format: batchFormat, Sender: b.Sender, After: b.number}
}

// placed returns the rows of all its calls.
func (b *batch) placed() (refs []Ref) {
	for _, c := range b.Calls {
		refs = append(refs, c.Rows...)
	}
	return refs
}

func (o *Outbox) load(ctx context.Context) (*batch, error) {
	number, encoded, err := o.table.Load(ctx)
	if err != nil || number == 0 {
		return &batch{}, err
	}
	b := &batch{number: number}
	err = json.Unmarshal(encoded, b)
	switch {
	case b.Format > batchFormat:
		return nil, fmt.Errorf("the outbox's state: %w", store.ErrNewerFormat)
	case err != nil:
		return nil, fmt.Errorf("the outbox's state is damaged: %w", err)
	}
	return b, nil
}

// begin makes b the outbox's batch, unless another relay was first.
func (o *Outbox) begin(ctx context.Context, b *batch) (bool, error) {
	encoded, err := json.Marshal(b)
	if err != nil {
		return false, err
	}
	return o.table.Swap(ctx, b.After, b.number, encoded)
}
