package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/event"
	"github.com/onelane-go/onelane/internal/limits"
)

// DefaultLease is the lease of a job or lock that asks for no other.
const DefaultLease = 30 * time.Second

// renewalsPerLease lets several renewals fail before a lease is lost.
const renewalsPerLease = 6

// promptRenewal is how soon a short first lease is made a full one. A brief hold is over by then, and saves the call.
const promptRenewal = 50 * time.Millisecond

// CheckLease checks the length of a lease.
func CheckLease(lease time.Duration) error {
	return limits.DurationBetween("lease", lease, 100*time.Millisecond, 24*time.Hour)
}

// leaseClock follows a lease on this process's monotonic clock. It counts from
// when the granting call was first sent, which is no later than the store does.
type leaseClock struct {
	period time.Duration
	sent   time.Time
}

func (c *leaseClock) extend(sent time.Time) {
	if sent.After(c.sent) {
		c.sent = sent
	}
}

// lostAt is when the holder is told to stop, which leaves it a little time to do so.
func (c *leaseClock) lostAt() time.Time { return c.sent.Add(c.period - c.period/10) }

// deadline is the earliest that the store may hand the lease on, allowing 1% for drift.
func (c *leaseClock) deadline() time.Time { return c.sent.Add(c.period - c.period/100) }

func renewalEvent(held bool, err error) event.Event {
	ev := event.Event{Type: event.LeaseRenewed, Outcome: "ok", Err: err}
	if err != nil {
		ev.Outcome = "error"
	} else if !held {
		ev.Outcome = "refused"
	}
	return ev
}

// Grant is a single lease for Keep, such as a lock's.
type Grant struct {
	// Queue and Key label its events.
	Queue, Key string
	Period     time.Duration
	// Sent is when the call that won the lease was first sent.
	Sent time.Time
	// First, if set, is how long the lease lasts until it is first renewed.
	First time.Duration
	// MayLast spares it the report that it is slow.
	MayLast bool
	// Renew makes one try. While one hangs, later ones are still made.
	Renew func(context.Context) (held bool, err error)
}

// Lease is a Grant that is being renewed. As a context it ends, with the cause
// ErrLeaseLost, when a renewal is refused or the local timer runs out.
type Lease struct {
	context.Context
	engine *Engine
	grant  Grant
	cancel context.CancelCauseFunc

	mu        sync.Mutex
	clock     leaseClock
	timer     *time.Timer
	renewAt   time.Time
	slowAt    time.Time // zero once reported
	stopped   bool
	lost      bool
	refusedAt time.Time
}

// Keep renews a lease until it is stopped or lost, even after ctx has ended.
// It costs one timer, and a goroutine only during a renewal.
func (e *Engine) Keep(ctx context.Context, grant Grant) *Lease {
	first := cmp.Or(grant.First, grant.Period)
	l := &Lease{engine: e, grant: grant, clock: leaseClock{first, grant.Sent}, renewAt: grant.Sent.Add(first / renewalsPerLease)}
	if first < grant.Period {
		l.renewAt = earliest(l.renewAt, time.Now().Add(promptRenewal))
	}
	if !grant.MayLast {
		l.slowAt = time.Now().Add(e.SlowAfter)
	}
	l.Context, l.cancel = context.WithCancelCause(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = time.AfterFunc(time.Until(earliest(l.renewAt, l.slowAt)), l.tick)
	return l
}

// Stop ends the renewals and the context, and reports whether the lease was still held.
func (l *Lease) Stop() (held bool) {
	l.loseIf(func(now time.Time) bool { return !now.Before(l.clock.lostAt()) })
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	l.timer.Stop()
	l.cancel(nil)
	return !l.lost
}

// Expiry is the local time until which nobody else can have the lease, as things stand.
func (l *Lease) Expiry() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return earliest(l.clock.deadline(), l.refusedAt)
}

func (l *Lease) tick() {
	l.loseIf(func(now time.Time) bool { return !now.Before(l.clock.lostAt()) })
	l.mu.Lock()
	now, live := time.Now(), !l.stopped && !l.lost
	slow := live && l.engine.life.Err() == nil && !l.slowAt.IsZero() && !now.Before(l.slowAt)
	if slow {
		l.slowAt = time.Time{}
	}
	if live && !now.Before(l.renewAt) {
		l.renewAt = now.Add(l.clock.period / renewalsPerLease)
		l.engine.Go(l.renew)
	}
	if live {
		l.timer.Reset(earliest(earliest(l.renewAt, l.slowAt), l.clock.lostAt()).Sub(now))
	}
	l.mu.Unlock()
	if slow {
		l.engine.Logger.Warn("key is held for long", "key", l.grant.Key, "for", l.engine.SlowAfter)
		l.emit(event.Event{Type: event.Slow, Duration: l.engine.SlowAfter})
	}
}

func (l *Lease) renew() {
	sent, held := time.Now(), false
	err := l.engine.Try(l.engine.life, func(ctx context.Context) (err error) {
		held, err = l.grant.Renew(ctx)
		return err
	})
	l.mu.Lock()
	stopped := l.stopped
	if err == nil && held && !l.lost {
		l.clock.extend(sent)
		l.clock.period = l.grant.Period
	} else if err == nil && !held {
		l.refusedAt = earliest(l.refusedAt, time.Now())
	}
	l.mu.Unlock()
	if !stopped { // or its release may be why it was refused
		l.emit(renewalEvent(held, err))
		l.loseIf(func(time.Time) bool { return err == nil && !held })
	}
}

func (l *Lease) loseIf(isLost func(now time.Time) bool) {
	l.mu.Lock()
	lost := !l.stopped && !l.lost && isLost(time.Now())
	if lost {
		l.lost = true
		l.timer.Stop()
		l.cancel(ErrLeaseLost)
	}
	l.mu.Unlock()
	if lost {
		l.reportLoss()
	}
}

func (l *Lease) reportLoss() {
	l.engine.Logger.Warn("lost a lease", "key", l.grant.Key)
	l.emit(event.Event{Type: event.LeaseLost, Outcome: "held", Count: 1})
}

func (l *Lease) emit(ev event.Event) {
	ev.Queue, ev.Key = l.grant.Queue, l.grant.Key
	l.engine.Emit(ev)
}

// earliest takes a zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
