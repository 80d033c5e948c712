// Package engine drives a store: it resends calls, merges enqueues, runs
// workers, keeps leases and does upkeep. It serves the root package, the gate
// and the server, and speaks the store's types.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/event"
	"github.com/onelane-go/onelane/internal/store"
)

// The root package sets these when it is initialised.
var (
	// Of returns the engine of a *onelane.Client.
	Of func(client any) *Engine
	// JobInfo returns a claimed job as a onelane.JobInfo.
	JobInfo func(*Claim) any
)

// The root package exports and describes these.
var (
	ErrNotFound     = errors.New("not found")
	ErrLeaseLost    = errors.New("lease lost")
	ErrJobCancelled = errors.New("job cancelled")
	ErrJobTimeout   = errors.New("job timed out")
	ErrShutdown     = errors.New("worker is shutting down")
)

// Config is onelane.Config, with defaults filled in.
type Config struct {
	Logger        *slog.Logger
	Observer      func(event.Event) // may be nil
	MaxPayload    int
	RequestWindow time.Duration
	OutageWindow  time.Duration
	SlowAfter     time.Duration
}

// Engine is one client's use of a store. It is safe for concurrent use.
type Engine struct {
	Config
	// Base is the store, which may keep only locks.
	Base store.Base
	// Holder names this process: host and pid.
	Holder string

	store store.Store // nil if Base keeps only locks

	life       context.Context
	end        context.CancelCauseFunc
	mu         sync.Mutex // orders Go before Close
	background sync.WaitGroup
	close      func() error

	senders senderPool
	queues  sync.Map // name → *registration
	mergers sync.Map // store.Partition → *merger
	logged  sync.Map // topic → when it was last logged
	waiters waiters
	lines   lineState
}

// New returns an engine that takes over base.
func New(base store.Base, config Config) *Engine {
	host, _ := os.Hostname() // the pid alone will do
	e := &Engine{Config: config, Base: base, Holder: fmt.Sprintf("%s:%d", host, os.Getpid())}
	e.store, _ = base.(store.Store)
	e.waiters.vigils = map[store.Partition]*vigil{}
	e.life, e.end = context.WithCancelCause(context.Background())
	e.close = sync.OnceValue(func() error {
		e.awaitFarewells()
		e.mu.Lock()
		e.end(store.ErrClosed)
		e.mu.Unlock()
		e.background.Wait()
		return base.Close()
	})
	return e
}

// Store returns the store, or an error if it keeps only locks.
func (e *Engine) Store() (store.Store, error) {
	if e.store == nil {
		return nil, fmt.Errorf("%s keeps only locks, and jobs need SQLite or a single Redis, Sentinel or Cluster: %w",
			e.Base.Describe(), errors.ErrUnsupported)
	}
	return e.store, nil
}

// Life is a context that Close ends, with the cause store.ErrClosed.
func (e *Engine) Life() context.Context { return e.life }

// Go runs task in a goroutine that Close waits for, so task must return soon
// after Life ends. Once the engine is closed it runs nothing, and returns false.
func (e *Engine) Go(task func()) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.life.Err() != nil {
		return false
	}
	e.background.Go(task)
	return true
}

// Bind returns a context that ends with ctx or with Life.
func (e *Engine) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unbind := context.AfterFunc(e.life, func() { cancel(store.ErrClosed) })
	return ctx, func() {
		unbind()
		cancel(nil)
	}
}

// Close ends the engine's goroutines, and closes the store.
func (e *Engine) Close() error { return e.close() }

// Ping tries one write.
func (e *Engine) Ping(ctx context.Context) error {
	return e.Try(ctx, func(ctx context.Context) error {
		_, err := e.Base.Ping(ctx)
		return err
	})
}

// Observing reports whether events are wanted, so that none is built in vain.
func (e *Engine) Observing() bool { return e.Observer != nil }

// Emit tells the observer, if there is one.
func (e *Engine) Emit(ev event.Event) {
	if e.Observer != nil {
		e.Observer(ev)
	}
}
