package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// quorumPoll is one request to the nodes, and the ballots that have come back.
type quorumPoll struct {
	quorum   *quorum
	deadline time.Time
	inbox    chan quorumBallot
	sent     int
	ballots  []quorumBallot
	voters   []quorumBallot // of the nodes that answered and do not rest
}

func (q *quorum) newPoll() *quorumPoll {
	return &quorumPoll{quorum: q, deadline: time.Now().Add(quorumTimeout), inbox: make(chan quorumBallot, len(q.nodes))}
}

// ask sends operations to every node, and does not wait.
func (q *quorum) ask(ops ...quorumOp) *quorumPoll {
	p := q.newPoll()
	for _, node := range q.nodes {
		p.send(node, ops...)
	}
	return p
}

// askMajority returns the ballots of the first majority to answer.
func (q *quorum) askMajority(ctx context.Context, ops ...quorumOp) ([]quorumBallot, error) {
	p := q.ask(ops...)
	err := p.await(ctx, p.complete, 0)
	return p.voters, err
}

func (p *quorumPoll) send(node *quorumNode, ops ...quorumOp) {
	if len(ops) > 0 {
		p.sent++
		node.post(quorumRequest{ops: packQuorumOps(ops), count: len(ops), deadline: p.deadline, reply: p.inbox})
	}
}

func (p *quorumPoll) complete() bool { return len(p.ballots) == p.sent }

// await waits for a majority to vote, and then up to grace for the others, unless the matter is decided.
func (p *quorumPoll) await(ctx context.Context, decided func() bool, grace time.Duration) error {
	q := p.quorum
	quorate := func() bool { return len(p.voters) >= q.majority() }
	if err := p.collect(ctx, quorate, quorumTimeout); err != nil {
		return err
	}
	if quorate() {
		return p.collect(ctx, decided, grace)
	}
	if answered := p.answered(); len(answered) >= q.majority() && len(p.voters) == 0 && q.highest.Load() == 0 {
		q.found(ctx, answered)
	}
	return p.failure()
}

// collect takes ballots until enough holds, all are in, or the time is up.
func (p *quorumPoll) collect(ctx context.Context, enough func() bool, patience time.Duration) error {
	timer := time.NewTimer(min(patience, time.Until(p.deadline)))
	defer timer.Stop()
	for !p.complete() && !enough() {
		select {
		case ballot := <-p.inbox:
			p.ballots = append(p.ballots, ballot)
			if ballot.err == nil && ballot.rest == 0 {
				p.voters = append(p.voters, ballot)
			}
		case <-timer.C:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-p.quorum.closing:
			return store.ErrClosed
		}
	}
	return nil
}

func (p *quorumPoll) answered() []quorumBallot {
	return slices.DeleteFunc(slices.Clone(p.ballots), func(b quorumBallot) bool { return b.err != nil })
}

// count is how many voters gave a verdict on an operation.
func (p *quorumPoll) count(op int, verdict int64) (n int) {
	for _, b := range p.voters {
		if answer := b.answer(op); answer.int() == verdict {
			n++
		}
	}
	return n
}

func (p *quorumPoll) carried(op int) bool { return p.count(op, quorumYes) >= p.quorum.majority() }

// settle waits until the missing ballots cannot change whether any of the first
// ops is carried. A node that has been silent for longer than grace already is
// not waited for: claims that split the others would keep each other out meanwhile.
func (p *quorumPoll) settle(ctx context.Context, ops int, grace time.Duration) error {
	settled := func() bool {
		expected := 0
		for _, node := range p.quorum.nodes {
			if _, arrived := p.ballotOf(node); !arrived && (grace == quorumTimeout || !node.silentFor(grace)) {
				expected++
			}
		}
		for op := range ops {
			if !p.carried(op) && p.count(op, quorumYes)+expected >= p.quorum.majority() {
				return false
			}
		}
		return true
	}
	return p.await(ctx, settled, grace)
}

// plausible reports whether a majority may have what some voters do, given that the silent ones might.
func (p *quorumPoll) plausible(some int) bool {
	return some > 0 && some+len(p.quorum.nodes)-len(p.voters) >= p.quorum.majority()
}

// agreed reports whether a node voted for an operation.
func (p *quorumPoll) agreed(node *quorumNode, op int) bool {
	ballot, _ := p.ballotOf(node)
	answer := ballot.answer(op)
	return answer.int() == quorumYes
}

func (p *quorumPoll) ballotOf(node *quorumNode) (ballot quorumBallot, arrived bool) {
	if i := slices.IndexFunc(p.ballots, func(b quorumBallot) bool { return b.node == node }); i >= 0 {
		return p.ballots[i], true
	}
	return quorumBallot{node: node, err: errQuorumSilence}, false
}

// failure says why there is no majority. It is ErrUnavailable unless waiting cannot help.
func (p *quorumPoll) failure() error {
	var reasons []string
	var lasting []error
	for _, node := range p.quorum.nodes {
		switch b, _ := p.ballotOf(node); {
		case b.err != nil:
			reasons = append(reasons, node.name+": "+strings.TrimPrefix(b.err.Error(), store.ErrUnavailable.Error()+": "))
			if !errors.Is(b.err, store.ErrUnavailable) {
				lasting = append(lasting, fmt.Errorf("%s: %w", node.name, b.err))
			}
		case b.rest > 0:
			reasons = append(reasons, fmt.Sprintf("%s: has lost data, and votes again in %v", node.name, b.rest.Truncate(time.Second)+time.Second))
		}
	}
	if len(lasting) >= p.quorum.majority() {
		return lasting[0]
	}
	return fmt.Errorf("%w: no majority, with %d of %d nodes voting (%s)", store.ErrUnavailable, len(p.voters), len(p.quorum.nodes), strings.Join(reasons, "; "))
}
