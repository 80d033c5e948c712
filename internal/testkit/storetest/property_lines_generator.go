package storetest

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/onelane-go/onelane/internal/store"
)

// lineKeys are few, so that tickets meet, and are in one shard of the locks.
var lineKeys = keysOfOneShard(3)

func keysOfOneShard(count int) []string {
	keys := []string{"{é} 0"}
	for i := 1; len(keys) < count; i++ {
		if key := strconv.Itoa(i); store.LockShardOf(key) == store.LockShardOf(keys[0]) {
			keys = append(keys, key)
		}
	}
	return keys
}

// longestHistory is the longest window or gap that gatePacing draws.
const longestHistory = 4 * second

// gatePacing draws all the fields of pacing. Those left empty come from the layer below.
func (g generator) gatePacing() store.Fields {
	patch := store.Fields{
		store.RateCount: "", store.RateWindow: "",
		store.MinDelay: pick(g, "", "0", "0", micros(second)), store.MaxDelay: pick(g, "", "0", micros(3*second)),
	}
	if g.oneIn(2) {
		patch[store.RateCount], patch[store.RateWindow] = strconv.Itoa(g.between(1, 4)), micros(pick(g, 300*milli, longestHistory, longestHistory))
	}
	return patch
}

func (g generator) gateMode() store.Fields {
	return g.field(store.Mode, "", "", store.ModeSerialize, store.ModeThrottle, store.ModeThrottle, store.ModeOff)
}

// drawStep draws the step that follows these in a call.
func (tr *lineTrial) drawStep(earlier []store.Step) store.Step {
	g := tr.gen
	key := pick(g, tr.seen.Keys[:len(g.keys)]...)
	ops := []store.Op{
		store.OpJoin, store.OpJoin, store.OpJoin, store.OpJoin, store.OpJoin, store.OpJoin, store.OpJoin, store.OpTry,
		store.OpLeave, store.OpRenew, store.OpRenew, store.OpRelease, store.OpRelease, pick(g, store.OpRevoke, store.OpEvict),
	}
	if tr.isGate {
		ops = append(ops, pick(g, store.OpBlock, store.OpUnblock))
	}
	switch op := pick(g, ops...); op {
	case store.OpJoin, store.OpTry, store.OpLeave:
		// A lapsed waiter is sure to be there still only if nothing has been written since it lapsed.
		mayBeDropped := tr.unsettled && (tr.written || len(earlier) > 0)
		step := tr.drawTicket(key, mayBeDropped && op != store.OpLeave)
		step.Op, step.Lease = op, pick(g, 3*second, 8*second)
		step.Place = min(pick(g, 2*second, 5*second, 8*second), step.Lease)
		return step
	case store.OpBlock:
		return store.Step{Op: op, Key: key.Key, Lease: g.seconds()}
	case store.OpUnblock:
		return store.Step{Op: op, Key: key.Key}
	default:
		return tr.drawGrantStep(op, key)
	}
}

// drawTicket draws a new ticket of a key, or a recent one.
func (tr *lineTrial) drawTicket(key store.GateKey, onlyLive bool) store.Step {
	recent := slices.DeleteFunc(slices.Clone(tr.tickets), func(ticket store.Step) bool { return ticket.Key != key.Key })
	recent = recent[max(len(recent)-4, 0):]
	live := slices.DeleteFunc(slices.Clone(tr.tickets), func(ticket store.Step) bool {
		holds := ticket.Holder == key.Holder && (!onlyLive || !key.Revoked) // a revoked one may also have a lapsed place
		return !holds && !slices.ContainsFunc(key.Waiters, func(w store.Waiter) bool { return w.Holder == ticket.Holder })
	})
	if onlyLive {
		recent = live
	}
	if known := pick(tr.gen, nil, live, recent); len(known) > 0 {
		return pick(tr.gen, known...)
	}
	name := fmt.Sprint("t", len(tr.tickets))
	ticket := store.Step{Key: key.Key, Ticket: ticketOf(name), Holder: name, Skip: tr.isGate && tr.gen.oneIn(5)}
	tr.tickets = append(tr.tickets, ticket)
	return ticket
}

// drawGrantStep mostly names the key's grant, and now and then another or none.
func (tr *lineTrial) drawGrantStep(op store.Op, key store.GateKey) store.Step {
	g := tr.gen
	step := store.Step{Op: op, Key: key.Key, Fence: key.Fence}
	switch {
	case g.oneIn(6):
		step.Fence = 0
	case key.Fence == 0 || g.oneIn(6):
		step.Fence = max(int64(len(tr.model.fences)-g.between(0, 2)), 0)
	case (op == store.OpRenew || op == store.OpRelease) && g.oneIn(2):
		step.Ticket = ticketOf(key.Holder)
	}
	if op == store.OpRenew {
		step.Lease = pick(g, 0, 0, second, 6*second)
	}
	return step
}
