package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxBatch bounds the bytes written before any reply is read. It fits in a
// socket's buffers, so client and server cannot both be stuck writing.
const maxBatch = 16 << 10

var (
	// ErrUnavailable means that the server could not be reached, and that the
	// command was not sent or changes nothing.
	ErrUnavailable = errors.New("server unavailable")
	// ErrOutcomeUnknown means that a change was sent and no reply came.
	ErrOutcomeUnknown = errors.New("the command may or may not have been applied")
	// ErrClosed means that nothing was sent because of Close.
	ErrClosed = errors.New("client is closed")
)

// Options are a Node's limits. All but RetryInterval must be positive.
type Options struct {
	Timeout       time.Duration
	DialTries     int
	DialPause     time.Duration
	RetryInterval time.Duration
	Conns         int
}

// Node is the connections to one server.
//
// A caller that finds a connection free uses it on its own goroutine, which
// costs no switch. Callers that find none form a queue, which is sent in batches
// of one write each, so the cost of a command falls as the load rises.
type Node struct {
	// Addr is host:port, or a socket's path.
	Addr string

	network string
	options Options
	failure atomic.Pointer[failure] // nil while the server answers

	mu     sync.Mutex
	free   []*conn
	queue  []*call
	closed bool
}

type failure struct {
	err   error
	until time.Time
}

// call is a command on its way.
type call struct {
	Command
	reply Reply
	err   error
	done  chan struct{} // only if it is queued
}

// NewNode connects to nothing until it is used.
func NewNode(network, addr string, options Options) *Node {
	n := &Node{Addr: addr, network: network, options: options}
	for range options.Conns {
		n.free = append(n.free, &conn{node: n})
	}
	return n
}

// Down reports whether the server failed less than RetryInterval ago.
func (n *Node) Down() bool { return n.recentFailure() != nil }

func (n *Node) recentFailure() error {
	if f := n.failure.Load(); f != nil && time.Now().Before(f.until) {
		return f.err
	}
	return nil
}

// Do sends a command and waits for its reply.
func (n *Node) Do(ctx context.Context, command Command) (Reply, error) {
	if command.err != nil {
		return Reply{}, command.err
	}
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	if err := n.recentFailure(); err != nil {
		return Reply{}, n.unavailable(err)
	}
	c := &call{Command: command}
	free, err := n.admit(c)
	switch {
	case err != nil:
		return Reply{}, err
	case free != nil:
		free.run(ctx, []*call{c})
		if batch := n.nextBatch(free, nil); batch != nil {
			go n.drain(free, batch)
		}
	default:
		if err := n.await(ctx, c); err != nil {
			return Reply{}, err
		}
	}
	if c.err != nil {
		return Reply{}, c.err
	}
	return c.reply, c.reply.refusal
}

// admit returns a free connection, or queues the call.
func (n *Node) admit(c *call) (*conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, ErrClosed
	}
	if last := len(n.free) - 1; last >= 0 {
		free := n.free[last]
		n.free = n.free[:last]
		return free, nil
	}
	c.done = make(chan struct{})
	n.queue = append(n.queue, c)
	return nil, nil
}

func (n *Node) await(ctx context.Context, c *call) error {
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.Index(n.queue, c); i >= 0 {
		n.queue = slices.Delete(n.queue, i, i+1)
		return ctx.Err()
	}
	if c.Repeatable() {
		return ctx.Err()
	}
	return n.unknown(ctx.Err())
}

// nextBatch takes calls from the queue, or frees the connection if there are none.
func (n *Node) nextBatch(c *conn, batch []*call) []*call {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.queue) == 0 {
		if n.closed {
			c.hangUp()
		}
		n.free = append(n.free, c)
		return nil
	}
	count, size := 1, len(n.queue[0].bytes)
	for ; count < len(n.queue) && size+len(n.queue[count].bytes) <= maxBatch; count++ {
		size += len(n.queue[count].bytes)
	}
	batch = append(batch, n.queue[:count]...)
	n.queue = slices.Delete(n.queue, 0, count)
	return batch
}

func (n *Node) drain(c *conn, batch []*call) {
	for ; batch != nil; batch = n.nextBatch(c, batch[:0]) {
		c.run(context.Background(), batch)
	}
}

// markDown starts the retry interval, and fails the queue rather than let each
// batch in it wait out a timeout of its own.
func (n *Node) markDown(err error) {
	n.failure.Store(&failure{err: err, until: time.Now().Add(n.options.RetryInterval)})
	n.mu.Lock()
	queue := n.queue
	n.queue = nil
	n.mu.Unlock()
	failAll(queue, n.unavailable(err))
}

// Close refuses new commands, and closes each connection once it is idle.
func (n *Node) Close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	for _, c := range n.free {
		c.hangUp()
	}
}

func (n *Node) unavailable(cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrUnavailable, n.Addr, cause)
}

func (n *Node) unknown(cause error) error {
	return fmt.Errorf("%w: %s: %w", ErrOutcomeUnknown, n.Addr, cause)
}

func (c *call) finish(reply Reply, err error) {
	c.reply, c.err = reply, err
	if c.done != nil {
		close(c.done)
	}
}

func failAll(calls []*call, err error) {
	for _, c := range calls {
		c.finish(Reply{}, err)
	}
}
