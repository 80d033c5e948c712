// Package memcache is a memcached client that agrees with PHP's memcache and
// memcached extensions on which server holds a key and on how values are stored.
//
// A [Client] is safe for concurrent use, and pipelines the commands of concurrent
// callers. It sends a command again only if that is safe: a change whose reply
// is lost ends in [ErrOutcomeUnknown].
package memcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onelane-go/onelane/php/internal/placement"
	"github.com/onelane-go/onelane/php/internal/pool"
	"github.com/onelane-go/onelane/php/internal/wire"
)

// Errors to test for with [errors.Is]. None of them quotes a key.
var (
	// ErrNotFound means that there is no such item.
	ErrNotFound = wire.ErrNotFound
	// ErrNotStored means that Add found an item, or that Replace, Append or Prepend found none.
	ErrNotStored = wire.ErrNotStored
	// ErrChanged means that CompareAndSwap found a newer item.
	ErrChanged = wire.ErrChanged
	// ErrBadKey means that PHP would refuse the key too. Nothing was sent.
	ErrBadKey = wire.ErrBadKey
	// ErrRefused means that the server answered with an error, such as for a value that is too large.
	ErrRefused = wire.ErrRefused
	// ErrUnavailable means that the server could not be reached, and no value was changed.
	ErrUnavailable = wire.ErrUnavailable
	// ErrOutcomeUnknown means that a change was sent and no reply came.
	ErrOutcomeUnknown = wire.ErrOutcomeUnknown
	// ErrClosed means that the client was closed.
	ErrClosed = wire.ErrClosed
)

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("memcache: %w", err)
}

// Client is a pool of memcached servers.
type Client struct {
	config Config
	pool   atomic.Pointer[pool.Pool]

	mu     sync.Mutex // serializes changes of pool
	closed bool
}

// New checks the configuration and returns a client. It connects to a server
// only when a command needs it.
func New(config Config) (*Client, error) {
	config.Extension = Extension(strings.ToLower(string(config.Extension)))
	codec, retry := Codec(ExtMemcachedCodec{}), 2*time.Second
	if config.Extension == Memcache {
		codec, retry = ExtMemcacheCodec{}, 15*time.Second
	}
	if config.Codec == nil {
		config.Codec = codec
	}
	if err := config.check(); err != nil {
		return nil, wrap(err)
	}
	p, err := pool.New(placement.Rules{
		Extension:    string(config.Extension),
		Strategy:     string(config.Strategy),
		Hash:         string(config.Hash),
		UnsignedChar: config.UnsignedChar,
		Failover:     config.Failover == FailoverOn || config.Failover == FailoverDefault && config.Extension == Memcache,
		Attempts:     config.FailoverAttempts,
	}, convertServers[placement.Server](config.Servers), wire.Options{
		Timeout:       config.Timeout,
		DialTries:     config.DialTries,
		DialPause:     config.DialPause,
		RetryInterval: cmp.Or(config.RetryInterval, retry),
		Conns:         config.Conns,
	})
	if err != nil {
		return nil, wrap(err)
	}
	c := &Client{config: config}
	c.pool.Store(p)
	return c, nil
}

// Servers returns the pool, with its defaults filled in.
func (c *Client) Servers() []Server { return convertServers[Server](c.pool.Load().Servers) }

// SetServers adds and removes servers while the client is in use. Commands
// under way finish, and the servers that stay keep their connections.
func (c *Client) SetServers(servers []Server) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return wrap(ErrClosed)
	}
	old := c.pool.Load()
	next, err := old.WithServers(convertServers[placement.Server](servers))
	if err != nil {
		return wrap(err)
	}
	c.pool.Store(next)
	old.Close(next.Nodes...)
	return nil
}

// Locate returns the index of the server on which PHP places key when the
// servers with the indexes in down have failed. It connects to nothing, and like
// PHP's findServer and getServerByKey it takes any key that is not empty.
func (c *Client) Locate(key string, down ...int) (int, error) {
	p := c.pool.Load()
	for _, i := range down {
		if i < 0 || i >= len(p.Servers) {
			return 0, fmt.Errorf("memcache: server %d is not in a pool of %d", i, len(p.Servers))
		}
	}
	_, hashed, err := c.config.prepare(key)
	if hashed == "" {
		return 0, wrap(err)
	}
	return p.Find(hashed, func(i int) bool { return slices.Contains(down, i) }), nil
}

// Close refuses new commands, and closes each connection when its commands are done.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.pool.Load().Close()
	return nil
}

// onPool runs try, and again if SetServers took its server away before anything was sent.
func (c *Client) onPool(try func(*pool.Pool) error) error {
	for {
		p := c.pool.Load()
		if err := try(p); err == nil || !errors.Is(err, ErrClosed) || c.pool.Load() == p {
			return wrap(err)
		}
	}
}

// change sends a command to the key's server, and then toCopies to its redundant servers.
func (c *Client) change(ctx context.Context, hashed string, command wire.Command, toCopies *wire.Command) (reply wire.Reply, err error) {
	err = c.onPool(func(p *pool.Pool) error {
		var first int
		reply, first, err = p.Do(ctx, hashed, command)
		// A copy must go even if the first server has lost the item.
		if c.config.Redundancy > 1 && (err == nil || errors.Is(err, ErrNotFound) && toCopies == nil) {
			for _, server := range p.Copies(hashed, c.config.Redundancy, first)[1:] {
				_, _ = p.Nodes[server].Do(ctx, *cmp.Or(toCopies, &command)) // as in PHP, a copy may be missed
			}
		}
		return err
	})
	return reply, err
}
