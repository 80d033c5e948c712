package relay

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

const (
	// takeOverAfter is how long the relay that polls may be silent.
	takeOverAfter = 2*lookEvery + lookEvery/2
	// resignPatience is how long a relay that stops waits for a store that may be down.
	resignPatience = 250 * time.Millisecond
)

// duty lets one relay poll while the others rest. It only saves work: two that poll do no harm.
// The one that polls keeps rewriting a record of the store, which the others watch.
type duty struct {
	outbox *Outbox
	name   string
	polls  bool

	reviewed time.Time
	seen     store.Record
	seenAt   time.Time
}

func newDuty(o *Outbox) *duty { return &duty{outbox: o, name: rand.Text()} }

func (d *duty) isDue() bool { return time.Since(d.reviewed) >= lookEvery }

// review keeps the duty, takes it over, or leaves it to another.
func (d *duty) review(ctx context.Context, sender string) error {
	name := recordOf(sender) + "/poller"
	record, err := d.outbox.engine.Record(ctx, name)
	if err != nil {
		return err
	}
	record.Name = name
	d.reviewed, d.polls = time.Now(), false
	if record.Version != d.seen.Version {
		d.seenAt = d.reviewed
	}
	d.seen = record
	if record.Version == 0 || string(record.Value) == d.name || time.Since(d.seenAt) > takeOverAfter {
		record.Value = []byte(d.name)
		d.polls, err = d.outbox.engine.SwapRecord(ctx, record)
	}
	return err
}

// resign lets another relay poll from its next look.
func (d *duty) resign() {
	if d.polls {
		ctx, cancel := context.WithTimeout(d.outbox.engine.Life(), resignPatience)
		defer cancel()
		_ = d.outbox.dropRecord(ctx, d.seen.Name) // or else another takes over a little later
	}
}
