package redisstore

import (
	"context"
	"fmt"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// CheckSettings reports each node that does not vote, or would not after a restart.
func (q *quorum) CheckSettings(ctx context.Context) ([]store.Finding, error) {
	if q.closed.Load() {
		return nil, store.ErrClosed
	}
	p := q.ask(quorumOp{kind: quorumPing})
	_ = p.collect(ctx, p.complete, quorumTimeout) // silence is a finding
	var findings []store.Finding
	for _, node := range q.nodes {
		for _, trouble := range node.troubles(ctx, p) {
			findings = append(findings, store.Finding{Problem: "Redis at " + node.name + " " + trouble})
		}
	}
	return findings, ctx.Err()
}

func (n *quorumNode) troubles(ctx context.Context, ping *quorumPoll) (troubles []string) {
	ballot, arrived := ping.ballotOf(n)
	if !arrived {
		ballot.err = errQuorumSilence
	}
	var info serverInfo
	if ballot.err == nil {
		info, ballot.err = readInfo(ctx, n.rdb)
	}
	if ballot.err != nil {
		return []string{fmt.Sprintf("does not vote: %v", ballot.err)}
	}
	if ballot.rest > 0 {
		troubles = append(troubles, fmt.Sprintf("may have lost data, and does not vote for another %v", ballot.rest.Round(time.Second)))
	}
	if info["aof_enabled"] == "0" {
		troubles = append(troubles, "forgets its latest locks when it restarts; set appendonly to yes")
	}
	if info.evicts() {
		troubles = append(troubles, "may delete locks when memory runs short; set maxmemory-policy to noeviction")
	}
	return troubles
}
