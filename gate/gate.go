// Package gate makes calls to a rate-limited service wait their turn, key by
// key and across processes, instead of failing with 429.
//
// [Gate.Acquire] serves programs that make the call themselves. [Gate.Middleware]
// puts a gate before an http.Handler, and [Gate.Proxy] before another server.
// [Admin] reads and changes the policies, which live in the store.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/engine"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// Defaults of [Config].
const (
	DefaultName         = "default"
	DefaultWait         = 30 * time.Second
	DefaultMaxWaiting   = 1000
	DefaultStoreTimeout = 3 * time.Second
)

// Config adjusts a Gate. The zero value is ready to use.
type Config struct {
	// Name tells gates apart. Processes that use one name on one store share its lines.
	Name string
	// Policy applies wherever the store has no policy that says otherwise.
	Policy PolicyPatch
	// PlainKeys says that keys are no secret. Otherwise only their [HashKey] is
	// stored, logged or shown. The processes of one gate must agree on it.
	PlainKeys bool
	// Wait bounds a call's time in line. With a negative one no call waits.
	Wait time.Duration
	// MaxWaiting bounds each key's line.
	MaxWaiting int
	// Lease is how long a process that dies keeps a serialized key: 30 seconds if zero.
	Lease time.Duration
	// StoreTimeout is how long the store may stay silent before it counts as down.
	StoreTimeout time.Duration
	// RejectOnStoreError fails calls while the store is down. Otherwise the gate
	// paces them within this process, by the policies that it last saw.
	RejectOnStoreError bool
}

// Validate reports what [Open] would refuse.
func (c Config) Validate() error {
	_, policyErr := c.Policy.fields("")
	return cmp.Or(
		limits.Name("name", cmp.Or(c.Name, DefaultName)), policyErr,
		limits.Duration("wait", max(c.Wait, 0)),
		limits.Between("max_waiting", c.MaxWaiting, 0, math.MaxInt32),
		engine.CheckLease(cmp.Or(c.Lease, engine.DefaultLease)),
		limits.DurationBetween("store_timeout", c.StoreTimeout, 0, engine.MaxOutageWindow),
	)
}

// Gate lets calls through in turn. It is safe for concurrent use, and fastest when shared.
type Gate struct {
	*Admin

	config   Config
	log      *slog.Logger
	spelling atomic.Pointer[spelling]
	local    *localPacer
	scout    scout
}

// Open returns a gate, and makes it known in the store.
func Open(ctx context.Context, client *onelane.Client, config Config) (*Gate, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.Wait, config.MaxWaiting = max(cmp.Or(config.Wait, DefaultWait), 0), cmp.Or(config.MaxWaiting, DefaultMaxWaiting)
	fallback, _ := config.Policy.fields("")
	admin, err := newAdmin(client, config.Name, engine.GateConfig{
		Fallback: store.Fields{}.Patched(fallback), MaxWaiters: config.MaxWaiting, Lease: config.Lease,
		OutageWindow: cmp.Or(config.StoreTimeout, DefaultStoreTimeout),
	})
	if err != nil {
		return nil, err
	}
	g := &Gate{Admin: admin, config: config, log: admin.engine.Logger.With("gate", admin.lines.Name), local: newLocalPacer(config.MaxWaiting)}
	admin.spell = func(context.Context, []string) (*spelling, error) { return g.spelling.Load(), nil }
	if err := g.announce(ctx); err != nil {
		return nil, err
	}
	return g, nil
}

// Close waits until the store knows of every pass that the middleware has
// released. Call it before the client's Close, or a key may stay taken for a Lease.
func (g *Gate) Close() error {
	if g.local.isActive() {
		return nil
	}
	return g.lines.Sync(context.Background())
}

// Acquire waits for the key's turn. Release the pass when the call has ended.
// It returns a [*BusyError] if the line is full or Config.Wait is spent. A
// caller whose context ends gives up its place.
func (g *Gate) Acquire(ctx context.Context, key string, options ...Option) (*Pass, error) {
	return g.acquireWithin(ctx, key, g.config.Wait, options)
}

// TryAcquire is Acquire that returns a [*BusyError] instead of waiting.
func (g *Gate) TryAcquire(ctx context.Context, key string, options ...Option) (*Pass, error) {
	return g.acquireWithin(ctx, key, 0, options)
}

func (g *Gate) acquireWithin(ctx context.Context, key string, wait time.Duration, options []Option) (*Pass, error) {
	c := &call{wait: wait}
	for _, option := range options {
		option(c)
	}
	var err error
	if c.key, err = g.shownKey(key); err == nil && c.whileWaiting != nil {
		err = limits.DurationBetween("every", c.every, time.Millisecond, limits.MaxDuration)
	}
	if err != nil {
		return nil, err
	}
	return g.acquire(ctx, c)
}

// Option adjusts one call.
type Option func(*call)

// SkipLine lets a call pass the key's holder, its line and its gap, as the next
// step of work that has had its turn. It still counts toward the rate, and waits
// for that and for any hold.
func SkipLine() Option { return func(c *call) { c.skipLine = true } }

// WhileWaiting calls report, on the caller's goroutine, after each interval of
// waiting. An error from it gives up the place, and Acquire returns it.
func WhileWaiting(every time.Duration, report func(Progress) error) Option {
	return func(c *call) { c.every, c.whileWaiting = every, report }
}

// Progress is how a wait is going.
type Progress struct {
	Waited time.Duration
	// Ahead counts the calls that wait in front of this one.
	Ahead int
}

// BusyError says that a call did not get its turn. It wraps [onelane.ErrKeyBusy].
type BusyError struct {
	// Full says that the line had no room. Otherwise the wait was spent.
	Full bool
	// Ahead counts the calls that were waiting in front.
	Ahead int
	// RetryAfter is how long pacing or a hold keeps the key shut. It is zero if only other calls do.
	RetryAfter time.Duration
}

func (e *BusyError) Error() string {
	if e.Full {
		return fmt.Sprintf("%v: its line is full", onelane.ErrKeyBusy)
	}
	return fmt.Sprintf("%v: the call's turn did not come in time", onelane.ErrKeyBusy)
}

// Unwrap returns onelane.ErrKeyBusy.
func (e *BusyError) Unwrap() error { return onelane.ErrKeyBusy }

// call is one wait for a key.
type call struct {
	key           string // as it is shown
	wait          time.Duration
	skipLine      bool
	passOnTimeout bool
	every         time.Duration
	whileWaiting  func(Progress) error

	began  time.Time
	gaveUp error // whileWaiting's
}

func (c *call) left() time.Duration { return max(c.wait-time.Since(c.began), 0) }

func (c *call) report(ahead int) error {
	c.gaveUp = c.whileWaiting(Progress{time.Since(c.began), ahead})
	return c.gaveUp
}

func (g *Gate) shownKey(key string) (string, error) { return g.spelling.Load().ofCall(key) }

func (g *Gate) acquire(ctx context.Context, c *call) (*Pass, error) {
	c.began = time.Now()
	pass, err := g.waitTurn(ctx, c)
	if c.passOnTimeout && errors.Is(err, onelane.ErrKeyBusy) {
		pass, err = &Pass{outcome: outcomeOverdue}, nil
	}
	if err != nil {
		outcome := outcomeOf(err)
		if c.gaveUp != nil || ctx.Err() != nil {
			outcome = outcomeLeft
		}
		g.report(c.key, outcome, time.Since(c.began), err)
		return nil, err
	}
	pass.gate, pass.Key, pass.Waited = g, c.key, time.Since(c.began)
	return pass, nil
}

// waitTurn waits in the store's line, or in this process's own while the store is down.
func (g *Gate) waitTurn(ctx context.Context, c *call) (*Pass, error) {
	for mayRetry := true; ; mayRetry = c.left() > 0 {
		if mayRetry && !g.local.owns(c) {
			pass, err := g.waitInStore(ctx, c)
			if err == nil || c.gaveUp != nil || ctx.Err() != nil || !g.goLocal(err) {
				return pass, err
			}
		}
		if pass, err := g.local.wait(ctx, g.engine.Life(), c); !errors.Is(err, errStoreIsBack) {
			return pass, err
		}
		if !mayRetry {
			return nil, &BusyError{}
		}
	}
}

func (g *Gate) waitInStore(ctx context.Context, c *call) (*Pass, error) {
	request := engine.GateRequest{Key: c.key, Wait: c.left(), Skip: c.skipLine, Every: c.every}
	if c.whileWaiting != nil {
		request.WhileWaiting = func(progress engine.Progress) error { return c.report(progress.Ahead) }
	}
	turn, err := g.lines.Acquire(ctx, request)
	if busy, ok := errors.AsType[*engine.BusyError](err); ok {
		return nil, (*BusyError)(busy)
	} else if err != nil {
		return nil, err
	}
	pass := &Pass{outcome: outcomePassed, turn: turn, line: g.local.note(c, turn.Serial())}
	g.sendScout()
	return pass, nil
}
