package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// MaxOutageWindow ends every resend well before the store forgets its first answer.
const MaxOutageWindow = store.ReplayWindow / 2

const (
	firstResendPause = 5 * time.Millisecond
	maxResendPause   = 250 * time.Millisecond
)

// Send makes a changing call, and resends it under the same Call until the
// store answers or the outage window ends.
func (e *Engine) Send(ctx context.Context, send func(context.Context, store.Call) error) error {
	return e.sendUntil(ctx, time.Now().Add(e.OutageWindow), nil, send)
}

// Resend is Send for a call that is safe to repeat as it is.
func (e *Engine) Resend(ctx context.Context, try func(context.Context) error) error {
	return e.resendUntil(ctx, time.Now().Add(e.OutageWindow), nil, try)
}

// Read is Resend for a call that needs a full store, and returns a value.
func Read[T any](ctx context.Context, e *Engine, read func(context.Context, store.Store) (T, error)) (value T, err error) {
	s, err := e.Store()
	if err != nil {
		return value, err
	}
	err = e.Resend(ctx, func(ctx context.Context) (err error) {
		value, err = read(ctx, s)
		return err
	})
	return value, err
}

// Write is Send for a call that needs a full store, and returns a value.
func Write[T any](ctx context.Context, e *Engine, write func(context.Context, store.Store, store.Call) (T, error)) (T, error) {
	call := e.senders.take()
	defer e.senders.put(call)
	return Read(ctx, e, func(ctx context.Context, s store.Store) (T, error) { return write(ctx, s, call) })
}

// Try makes one try, under a deadline. Running out of that is ErrUnavailable;
// the end of ctx itself is ctx's error.
func (e *Engine) Try(ctx context.Context, try func(context.Context) error) error {
	if err := e.ended(ctx); err != nil {
		return err
	}
	patience := min(max(e.OutageWindow/3, time.Second), 5*time.Second)
	tryCtx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := try(tryCtx)
	if err == nil {
		return nil
	}
	if ended := e.ended(ctx); ended != nil {
		return ended
	}
	if tryCtx.Err() != nil || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w: no answer from %s within %v", store.ErrUnavailable, e.Base.Describe(), patience)
	}
	return err
}

// ended returns why no call should be made any more, if that is so.
func (e *Engine) ended(ctx context.Context) error {
	if e.life.Err() != nil {
		return store.ErrClosed
	}
	return ctx.Err()
}

func (e *Engine) sendUntil(ctx context.Context, deadline time.Time, giveUp <-chan struct{}, send func(context.Context, store.Call) error) error {
	call := e.senders.take()
	defer e.senders.put(call)
	return e.resendUntil(ctx, deadline, giveUp, func(ctx context.Context) error { return send(ctx, call) })
}

// resendUntil tries at least once. Unlike ctx, giveUp never cuts a try short.
func (e *Engine) resendUntil(ctx context.Context, deadline time.Time, giveUp <-chan struct{}, try func(context.Context) error) error {
	err := e.Try(ctx, try)
	for pause := firstResendPause; errors.Is(err, store.ErrUnavailable); pause = min(2*pause, maxResendPause) {
		if time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause/2 + mathrand.N(pause/2)):
		case <-ctx.Done():
		case <-e.life.Done():
		case <-giveUp:
			return err
		}
		unknown := err
		switch err = e.Try(ctx, try); {
		case errors.Is(err, store.ErrFull): // which would claim that nothing was written
			return fmt.Errorf("%w; and then: %s", unknown, err.Error())
		case err != nil && e.ended(ctx) != nil:
			return fmt.Errorf("%w, after: %w", err, unknown)
		}
	}
	return err
}

// senderPool lends senders, so that each has one call in flight, and a store
// has only as many answers to keep as there have been concurrent calls.
type senderPool struct {
	mu   sync.Mutex
	idle []store.Call // the last call of each
}

func (p *senderPool) take() store.Call {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return store.Call{Sender: rand.Text(), Seq: 1}
	}
	call := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	call.Seq++
	return call
}

func (p *senderPool) put(call store.Call) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, call)
}

// Sleep waits for d, and reports whether ctx outlasted it.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Poke leaves a signal in a channel of capacity 1, unless one is there already.
func Poke(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// batchLen is how many of the first items fit in one call to a store.
func batchLen[T any](items []T, size func(*T) int) int {
	bytes := 0
	for i := range items {
		if bytes += size(&items[i]); i == store.MaxBatch || i > 0 && bytes > store.MaxBatchBytes {
			return i
		}
	}
	return len(items)
}
