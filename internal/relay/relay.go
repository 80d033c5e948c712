package relay

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/wake"
)

const (
	pollEvery = 20 * time.Millisecond
	// restFactor bounds the database's work when a look is slow, as it is over dead rows.
	restFactor = 4
	// lookEvery is how often a relay that does not poll looks all the same, and one that does says so.
	lookEvery = 2 * time.Second
	// stepPatience ends a step that hangs on a dead connection.
	stepPatience = time.Minute
)

// relay is one run of Relay or Flush.
type relay struct {
	*Outbox
	// done is the last batch that it has seen through, or nil.
	done *batch
	// current says that done is the outbox's batch, as far as it knows.
	current bool
	// sent has the rows of done that the store has answered for. Were one planned anew, it would become a second job.
	sent map[Ref]bool
}

var errNotRemoved = errors.New("a row of the outbox is still there after its deletion: " +
	"if this lasts, see that the relay is connected to the primary, and that no policy or trigger hides a DELETE")

// progress is what a step has done.
type progress struct {
	relayed int
	// more says that rows are left, and looked how long it took to read the first.
	more   bool
	looked time.Duration
}

// Relay moves rows until ctx ends. It rides out every failure but the end of the client.
func (o *Outbox) Relay(ctx context.Context) error {
	bound, unbind := o.engine.Bind(ctx)
	defer unbind()
	r, duty := &relay{Outbox: o}, newDuty(o)
	defer duty.resign()
	for retry := pollEvery; ; {
		pause, err := r.turn(bound, duty)
		if err != nil {
			r.complain(bound, err)
			pause, retry = retry, min(2*retry, lookEvery)
		} else {
			retry = pollEvery
		}
		if !wake.Sleep(bound, pause) {
			break
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return store.ErrClosed
}

// turn takes a step, and says how long to pause before the next.
func (r *relay) turn(ctx context.Context, duty *duty) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, stepPatience)
	defer cancel()
	isDue := duty.isDue()
	r.current = r.current && !isDue // so that a restored database is noticed before it has new rows
	made, err := r.step(ctx)
	if err == nil && isDue && r.done != nil {
		err = duty.review(ctx, r.done.Sender)
	}
	switch {
	case made.more && (duty.polls || made.relayed > 0 || r.done == nil):
		return 0, err
	case duty.polls:
		return min(max(pollEvery, restFactor*made.looked), lookEvery), err
	}
	return lookEvery, err
}

func (o *Outbox) complain(ctx context.Context, err error) {
	if !o.isOwn() || !errors.Is(err, ErrNoTables) {
		o.engine.Warn(ctx, "cannot relay the outbox", err)
	}
}

// Flush moves the rows that are waiting, and counts those that have become jobs.
func (o *Outbox) Flush(ctx context.Context) (relayed int, err error) {
	r := &relay{Outbox: o}
	for more := true; more && err == nil; {
		var made progress
		made, err = r.step(ctx)
		relayed, more = relayed+made.relayed, made.more
	}
	return relayed, err
}

// step sees the outbox's batch through if it has to, and then makes the next one.
func (r *relay) step(ctx context.Context) (made progress, err error) {
	if !r.current {
		made.relayed, err = r.catchUp(ctx)
		if !r.current {
			made.more = true
			return made, err
		}
	}
	began := time.Now()
	waiting, err := r.table.Waiting(ctx, store.MaxBatch, smallJob)
	made.looked = time.Since(began)
	if err != nil || len(waiting) == 0 && !r.done.Doubt {
		r.current = err == nil
		return made, err
	}
	r.current = false
	if slices.ContainsFunc(waiting, func(row Row) bool { return r.sent[row.Ref] }) {
		r.done = nil
		return made, errNotRemoved
	}
	next, checked, more, err := r.plan(ctx, r.done, waiting)
	if err != nil {
		return made, err
	}
	if ours, err := r.begin(ctx, next); !ours {
		made.more = true
		return made, err
	}
	relayed, err := r.finish(ctx, next, checked)
	made.relayed += relayed
	made.more = more || !r.current || relayed < len(checked)
	return made, err
}

// catchUp finishes the batch that the outbox has. A new outbox is attached first.
func (r *relay) catchUp(ctx context.Context) (relayed int, err error) {
	if r.done == nil {
		if err := r.Rows().Check(ctx); err != nil {
			return 0, err
		}
	}
	last, err := r.load(ctx)
	switch {
	case err != nil:
		r.done = nil
		return 0, err
	case last.number == 0:
		return 0, r.attachNew(ctx, last)
	case r.done != nil && r.done.number == last.number:
		last.Calls, last.Refused = nil, nil // only the store's record is worth a look
	}
	checked, err := r.recheck(ctx, last)
	if err != nil {
		return 0, err
	}
	return r.finish(ctx, last, checked)
}

func (r *relay) attachNew(ctx context.Context, none *batch) error {
	if r.isOwn() {
		if err := r.mayAttach(ctx); err != nil {
			return err
		}
	}
	_, err := r.attach(ctx, none)
	return err
}

func (r *relay) finish(ctx context.Context, b *batch, checked map[Ref]*job) (relayed int, err error) {
	delivered, err := r.deliver(ctx, b, checked)
	if errors.Is(err, store.ErrSuperseded) {
		return 0, r.overtaken(ctx, b)
	}
	if err != nil {
		return 0, err
	}
	if r.done == nil || r.done.number != b.number {
		r.sent = map[Ref]bool{}
	}
	for _, ref := range b.placed() {
		r.sent[ref] = true
	}
	for _, ref := range delivered.unsent {
		delete(r.sent, ref)
	}
	r.done, r.current = b, true
	return len(delivered.accepted), nil
}
