// Package calls makes one client's calls to its store. It resends them through
// an outage, owns the goroutines that end with the client, and reports to its
// log and observer. Every other part of the engine is built on it.
package calls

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

var (
	// ErrNotFound is exported and described by the root package.
	ErrNotFound = errors.New("not found")
	// ErrNotEmpty is exported and described by the root package.
	ErrNotEmpty = errors.New("not empty")
	// ErrDamaged marks a stored value that cannot be decoded.
	ErrDamaged = errors.New("its record is damaged")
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

// Caller is one client's use of a store. It is safe for concurrent use.
type Caller struct {
	Config
	// Base is the store, which may keep only locks.
	Base store.Base
	// Full is the same store, or nil if it keeps only locks.
	Full store.Store
	// Holder names this process: host and pid.
	Holder string

	life       context.Context
	end        context.CancelCauseFunc
	mu         sync.Mutex // orders Go before Close
	background sync.WaitGroup

	senders Senders
	logged  sync.Map // topic → when it was last logged
}

// New returns a caller that takes over base.
func New(base store.Base, config Config) *Caller {
	host, _ := os.Hostname() // the pid alone will do
	c := &Caller{Config: config, Base: base, Holder: fmt.Sprintf("%s:%d", host, os.Getpid())}
	c.Full, _ = base.(store.Store)
	c.life, c.end = context.WithCancelCause(context.Background())
	return c
}

// Store returns the store, or an error if it keeps only locks.
func (c *Caller) Store() (store.Store, error) {
	if c.Full == nil {
		return nil, fmt.Errorf("%s keeps only locks, and jobs need SQLite, PostgreSQL or a single Redis, Sentinel or Cluster: %w",
			c.Base.Describe(), errors.ErrUnsupported)
	}
	return c.Full, nil
}

// Life is a context that Close ends, with the cause store.ErrClosed.
func (c *Caller) Life() context.Context { return c.life }

// Go runs task in a goroutine that Close waits for, so task must return soon
// after Life ends. After Close it runs nothing, and returns false.
func (c *Caller) Go(task func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return false
	}
	c.background.Go(task)
	return true
}

// Bind returns a context that ends with ctx or with Life.
func (c *Caller) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	unbind := context.AfterFunc(c.life, func() { cancel(store.ErrClosed) })
	return ctx, func() {
		unbind()
		cancel(nil)
	}
}

// Close ends the goroutines, and closes the store.
func (c *Caller) Close() error {
	c.mu.Lock()
	c.end(store.ErrClosed)
	c.mu.Unlock()
	c.background.Wait()
	return c.Base.Close()
}

// Ping tries one write.
func (c *Caller) Ping(ctx context.Context) error {
	return c.Try(ctx, func(ctx context.Context) error {
		_, err := c.Base.Ping(ctx)
		return err
	})
}

// Now reads the store's clock.
func (c *Caller) Now(ctx context.Context) (time.Time, error) {
	return Read(ctx, c, func(ctx context.Context, s store.Store) (time.Time, error) { return s.Now(ctx) })
}
