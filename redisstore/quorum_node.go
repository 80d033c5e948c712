package redisstore

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onelane-go/onelane/internal/store"
)

const (
	// quorumTimeout is how long a node may take. It is waited out only when the others cannot decide.
	quorumTimeout = 2 * time.Second
	// quorumGrace is how long the last nodes are waited for where their answers would merely help.
	quorumGrace      = 25 * time.Millisecond
	quorumCloseGrace = 100 * time.Millisecond
	// quorumBacklog bounds the requests that wait for one node.
	quorumBacklog = 1024
)

var (
	quorumScript = newScript("quorum_node")

	errQuorumSilence = fmt.Errorf("%w: no answer within %v", store.ErrUnavailable, quorumTimeout)
	errQuorumBacklog = fmt.Errorf("%w: too far behind", store.ErrUnavailable)
)

// quorumNode sends requests to one server, in order. So a release never overtakes
// the claim that it ends, though nobody waited for that claim's answer.
type quorumNode struct {
	*backend
	quorum   *quorum
	requests chan quorumRequest
	stopped  chan struct{}
	checked  bool
	// askedAt is when the node was first sent a call since it last answered one; nil if it owes nothing.
	askedAt atomic.Pointer[time.Time]
}

type quorumRequest struct {
	ops      packer
	count    int
	deadline time.Time
	reply    chan<- quorumBallot // has room for it
}

// quorumBallot is a node's reply to a request.
type quorumBallot struct {
	node *quorumNode
	err  error

	now       time.Time
	lastFence int64
	rest      time.Duration // until it votes again
	runID     string
	answers   row // one for each operation
}

func startQuorumNode(q *quorum, common settings, client *redis.Client) *quorumNode {
	n := &quorumNode{
		backend: &backend{settings: common, rdb: client, name: client.Options().Addr},
		quorum:  q, requests: make(chan quorumRequest, quorumBacklog), stopped: make(chan struct{}),
	}
	go n.serve()
	return n
}

func (n *quorumNode) post(request quorumRequest) {
	select {
	case n.requests <- request:
	default:
		request.reply <- quorumBallot{node: n, err: errQuorumBacklog}
	}
}

func (n *quorumNode) silentFor(d time.Duration) bool {
	askedAt := n.askedAt.Load()
	return askedAt != nil && time.Since(*askedAt) > d
}

func (n *quorumNode) serve() {
	defer close(n.stopped)
	for {
		select {
		case first := <-n.requests:
			n.deliver(n.gather(first))
		case <-n.quorum.closing:
			if len(n.requests) == 0 {
				return
			}
		}
	}
}

// gather takes the requests that are waiting, less those that have waited too long.
func (n *quorumNode) gather(request quorumRequest) (batch []quorumRequest) {
	for ops, now := 0, time.Now(); ; request = <-n.requests {
		if now.Before(request.deadline) {
			batch, ops = append(batch, request), ops+request.count
		} else {
			request.reply <- quorumBallot{node: n, err: errQuorumSilence}
		}
		if ops >= store.MaxBatch || len(n.requests) == 0 {
			return batch
		}
	}
}

func (n *quorumNode) deliver(batch []quorumRequest) {
	if len(batch) == 0 {
		return
	}
	n.askedAt.CompareAndSwap(nil, new(time.Now()))
	reply, err := n.call(batch)
	if err == nil {
		n.askedAt.Store(nil)
	}
	r := toRow(reply)
	ballot := quorumBallot{node: n, err: err, now: r.time(), lastFence: r.int(), rest: time.Duration(r.int()) * time.Microsecond, runID: r.text()}
	n.quorum.noteFence(ballot.lastFence)
	replies := r.row()
	for _, request := range batch {
		ballot.answers = replies.row()
		request.reply <- ballot
	}
}

func (n *quorumNode) call(batch []quorumRequest) (any, error) {
	ctx, cancel := context.WithTimeout(context.Background(), quorumTimeout)
	defer cancel()
	if !n.checked {
		if err := n.checkServers(ctx); err != nil {
			return nil, err
		}
		n.checked = true
	}
	args := n.arguments(len(batch), n.quorum.highest.Load(), n.quorum.rest().Microseconds())
	for _, request := range batch {
		args = append(args, []byte(request.ops))
	}
	return n.run(ctx, quorumScript, n.slot("quorum"), args)
}
