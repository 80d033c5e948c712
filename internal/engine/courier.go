package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// stepper makes steps on the lines of one gate, or of one shard of the locks.
type stepper func(context.Context, store.Call, store.Steps) (store.Stepped, error)

// courier joins concurrent steps into one store call. Like a merger it has no
// timer. With one flight it has one sender, so the store makes the steps in the
// order they were posted, and refuses a call that turns up late.
type courier struct {
	engine     *Engine
	step       stepper
	maxFlights int
	senders    senderPool

	mu      sync.Mutex
	flights int
	pending []*errand // empty unless there is a flight
}

// errand is a step on its way. The fields after done are set once that is closed.
type errand struct {
	step     store.Step
	deadline time.Time // of its resends
	then     func()    // if set, is called once it is done

	done     chan struct{}
	sent     time.Time // the first time
	standing store.Standing
	err      error
}

func newErrand(step store.Step, deadline time.Time) *errand {
	return &errand{step: step, deadline: deadline, done: make(chan struct{})}
}

func (r *errand) finish(err error) {
	r.err = err
	close(r.done)
	if r.then != nil {
		r.then()
	}
}

// postFarewell is post for a release that nobody waits for, except Close.
func (c *courier) postFarewell(r *errand) {
	farewells := &c.engine.lines.farewells
	farewells.Add(1)
	r.then = func() { farewells.Add(-1) }
	c.post(r)
}

// awaitFarewells gives releases that are on their way a little time, or their keys would stay taken for a lease.
func (e *Engine) awaitFarewells() {
	for deadline := time.Now().Add(answerGrace); e.lines.farewells.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

// post sends an errand, and does not wait.
func (c *courier) post(r *errand) *errand {
	if c.board(r) {
		c.flyOn([]*errand{r})
	}
	return r
}

// carry is post, but if no call is in flight it makes one itself, which saves
// two changes of goroutine.
func (c *courier) carry(ctx context.Context, r *errand) *errand {
	if c.board(r) {
		c.deliver(ctx, []*errand{r})
		c.flyOn(c.take())
	}
	return r
}

// board reports whether the errand has a flight of its own. If not, it waits for the next.
func (c *courier) board(r *errand) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.flights == c.maxFlights {
		c.pending = append(c.pending, r)
		return false
	}
	c.flights++
	return true
}

// take returns the next batch; or nil, and then the flight has ended.
func (c *courier) take() []*errand {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending) == 0 {
		c.flights--
		c.pending = nil
		return nil
	}
	n := min(len(c.pending), store.MaxBatch)
	batch := c.pending[:n:n]
	c.pending = c.pending[n:]
	return batch
}

func (c *courier) flyOn(batch []*errand) {
	if batch != nil && !c.engine.Go(func() { c.fly(batch) }) {
		c.fly(batch) // fails them at once
	}
}

func (c *courier) fly(batch []*errand) {
	for ; batch != nil; batch = c.take() {
		c.deliver(c.engine.life, batch)
		runtime.Gosched() // lets the callers just answered join the next batch
	}
}

func (c *courier) deliver(ctx context.Context, batch []*errand) {
	ear := c.engine.ear()
	steps, deadline := store.Steps{Ear: ear.name, List: make([]store.Step, len(batch))}, batch[0].deadline
	for i, r := range batch {
		if steps.List[i] = r.step; r.deadline.After(deadline) {
			deadline = r.deadline
		}
	}
	var stepped store.Stepped
	call, sent := c.senders.take(), time.Now()
	err := c.engine.resendUntil(ctx, deadline, nil, func(ctx context.Context) (err error) {
		stepped, err = c.step(ctx, call, steps)
		return err
	})
	c.senders.put(call)
	for i, r := range batch {
		if r.sent = sent; err == nil {
			r.standing = stepped.Standings[i]
		}
		r.finish(err)
	}
	for _, notice := range stepped.Notices {
		ear.hear(notice)
	}
	if errors.Is(err, store.ErrUnavailable) {
		// Those behind have sat through the same outage, and need not each wait out a try.
		now := time.Now()
		c.withdraw(func(r *errand) bool { return now.After(r.deadline) }, err)
	}
}

// withdraw fails the chosen errands that have not been sent, and reports whether there were any.
func (c *courier) withdraw(chosen func(*errand) bool, err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := len(c.pending)
	c.pending = slices.DeleteFunc(c.pending, func(r *errand) bool {
		if !chosen(r) {
			return false
		}
		r.finish(err)
		return true
	})
	return len(c.pending) < before
}

// await returns an errand's answer. If ctx ends or patience runs out first, the errand goes on.
func (c *courier) await(ctx context.Context, r *errand, patience time.Duration) (store.Standing, error) {
	if !r.answered() {
		select {
		case <-r.done:
		case <-ctx.Done():
			return store.Standing{}, ctx.Err()
		case <-time.After(patience):
			return store.Standing{}, c.engine.silence(patience)
		}
	}
	return r.standing, r.err
}

func (r *errand) answered() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (e *Engine) silence(patience time.Duration) error {
	return fmt.Errorf("%w: no answer from %s within %v", store.ErrUnavailable, e.Base.Describe(), patience.Round(time.Millisecond))
}
