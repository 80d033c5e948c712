package redisstore

import (
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// The operations of lua/lib/quorum_operations.lua, in its order.
const (
	quorumClaim = iota + 1
	quorumConfirm
	quorumWithdraw
	quorumAdopt
	quorumRenew
	quorumLeave
	quorumRelease
	quorumRevoke
	quorumEvict
	quorumRead
	quorumList
	quorumSweep
	quorumTally
	quorumFound
	quorumPing
)

// A node's verdicts.
const (
	quorumNo = iota
	quorumYes
	quorumWasRevoked
)

// The states of a hold.
const (
	quorumClaimed = iota + 1
	quorumHeld
	quorumRevoked
)

// quorumOp is one operation on a node. The script says what number and memo mean to each kind.
type quorumOp struct {
	kind, shard int
	key         string
	number      int64
	memo        string
	hold        quorumHold
}

// quorumHold is what one node has for a key.
type quorumHold struct {
	ticket          store.Ticket
	state           int
	fence           int64
	since, deadline time.Time
	lease           time.Duration
	holder          string
}

func packQuorumOps(ops []quorumOp) (p packer) {
	for _, op := range ops {
		h := op.hold
		p = p.byte(op.kind).byte(op.shard).text(op.key).number(op.number).text(op.memo)
		p = append(p, h.ticket[:]...).byte(h.state).number(h.fence).time(h.since).time(h.deadline).span(h.lease).text(h.holder)
	}
	return p
}

// unpackQuorumHold reads nothing as the zero hold.
func unpackQuorumHold(packed string) (h quorumHold) {
	u := unpacker{rest: packed}
	copy(h.ticket[:], u.take(len(h.ticket)))
	h.state, h.fence, h.since, h.deadline, h.lease, h.holder = u.byte(), u.number(), u.time(), u.time(), u.span(), u.text()
	return h
}

// vote reads the answer to one operation of a request.
func (b quorumBallot) vote(op int) (verdict int64, hold quorumHold) {
	answer := b.answer(op)
	return answer.int(), unpackQuorumHold(answer.text())
}

func (b quorumBallot) answer(op int) row {
	if op >= len(b.answers) {
		return nil
	}
	return toRow(b.answers[op])
}
