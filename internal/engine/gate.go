package engine

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// MaxGateHold is the longest that one Hold shuts a key.
const MaxGateHold = 15 * time.Minute

// GateConfig is what one process brings to a gate.
type GateConfig struct {
	// Fallback has the fields (store.Mode, the rate, the delays) that apply
	// where no stored policy says otherwise. Nil takes the latest that any
	// process has brought, which suits one that only inspects or holds.
	Fallback store.Fields
	// MaxWaiters bounds each key's line. Zero is no bound.
	MaxWaiters int
	// Lease is that of a serial key: DefaultLease if zero.
	Lease time.Duration
	// OutageWindow is how long a call waits for a store that does not answer
	// before it returns store.ErrUnavailable: the engine's if zero.
	OutageWindow time.Duration
}

// Gate is one process's use of a gate. It is safe for concurrent use, needs no
// closing, and is fastest when shared, since concurrent calls are merged.
type Gate struct {
	Name string

	engine     *Engine
	store      store.Gates
	config     GateConfig
	lines      *lines
	registered atomic.Pointer[time.Time]
}

// Gate returns a gate. It does not call the store: a gate comes into being on first use.
func (e *Engine) Gate(name string, config GateConfig) (*Gate, error) {
	config.Lease = cmp.Or(config.Lease, DefaultLease)
	gates, err := e.gates()
	err = cmp.Or(err, limits.Name("gate", name), CheckLease(config.Lease),
		limits.Between("max_waiters", config.MaxWaiters, 0, math.MaxInt32),
		limits.DurationBetween("outage_window", config.OutageWindow, 0, MaxOutageWindow))
	if err != nil {
		return nil, err
	}
	g := &Gate{Name: name, engine: e, store: gates, config: config}
	g.lines = e.newLines(name, cmp.Or(config.OutageWindow, e.OutageWindow), g.step)
	return g, nil
}

func (g *Gate) step(ctx context.Context, call store.Call, steps store.Steps) (store.Stepped, error) {
	if last := g.registered.Load(); last == nil || time.Since(*last) > recheckEvery {
		if err := g.engine.registerGate(ctx, g.Name); err != nil {
			return store.Stepped{}, err
		}
		g.registered.Store(new(time.Now()))
	}
	terms := store.GateTerms{Fallback: g.config.Fallback, MaxWaiters: g.config.MaxWaiters, Seed: rand.Uint32() | 1}
	return g.store.StepGate(ctx, call, g.Name, terms, steps)
}

// GateRequest asks for a start on one key.
type GateRequest struct {
	Key  string
	Wait time.Duration // zero tries once; or WaitForever
	// Skip passes the key's holder, line and gap. The call still counts toward
	// the rate, and waits for that and for any hold.
	Skip bool
	// WhileWaiting, if set, is called on the caller's goroutine after each
	// Every of waiting. An error from it ends the wait, and is returned as it is.
	WhileWaiting func(Progress) error
	Every        time.Duration
}

// Acquire waits for the key's turn. It returns a *BusyError if the line is full
// or the wait runs out, store.ErrUnavailable if the store does not answer, and
// ctx's error if that ends. It emits no event.GateRequest: the caller knows the outcome.
func (g *Gate) Acquire(ctx context.Context, request GateRequest) (*Pass, error) {
	err := cmp.Or(limits.Key("key", request.Key), checkWait(request.Wait))
	if err == nil && request.WhileWaiting != nil {
		err = limits.DurationBetween("every", request.Every, time.Millisecond, limits.MaxDuration)
	}
	if err != nil {
		return nil, err
	}
	w := &waiter{
		lines: g.lines, wait: request.Wait, tell: request.WhileWaiting, tellEvery: request.Every,
		step: store.Step{Key: request.Key, Lease: g.config.Lease, Holder: g.engine.Holder, Skip: request.Skip},
	}
	if err := w.win(ctx); err != nil {
		return nil, err
	}
	pass := &Pass{Key: request.Key, Waited: time.Since(w.began), gate: g, ctx: ctx}
	if w.standing.Status == store.LineHeld {
		pass.tenure = w.keep(ctx)
		pass.ctx = pass.tenure
	}
	return pass, nil
}

// Hold lets nothing start on a key for d, cut to MaxGateHold, unless an earlier hold lasts longer.
func (g *Gate) Hold(ctx context.Context, key string, d time.Duration) error {
	if err := limits.Key("key", key); err != nil || d <= 0 {
		return err
	}
	_, err := g.lines.do(ctx, store.Step{Op: store.OpHold, Key: key, Lease: min(d, MaxGateHold)})
	return err
}

// ClearHold ends a key's hold, if it has one.
func (g *Gate) ClearHold(ctx context.Context, key string) error {
	if err := limits.Key("key", key); err != nil {
		return err
	}
	_, err := g.lines.do(ctx, store.Step{Op: store.OpClearHold, Key: key})
	return err
}

// Pass is a call's turn at a gate.
type Pass struct {
	Key    string
	Waited time.Duration

	gate   *Gate
	ctx    context.Context
	tenure *Tenure // nil unless the pass holds its key
}

// Serial reports whether the pass holds its key until it is released.
func (p *Pass) Serial() bool { return p.tenure != nil }

// Context is the caller's. If the pass is serial it also ends on release, and
// with the cause ErrLeaseLost if the key is lost.
func (p *Pass) Context() context.Context { return p.ctx }

// Release frees a serial key; see Tenure.Release. Otherwise it does nothing.
func (p *Pass) Release() error {
	if p.tenure == nil {
		return nil
	}
	return p.tenure.Release()
}

// ReleaseSoon is Release without the wait for the store.
func (p *Pass) ReleaseSoon() {
	if p.tenure != nil {
		p.tenure.ReleaseSoon()
	}
}
