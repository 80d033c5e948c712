package storetest

import (
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

const (
	// place is how long a waiter lasts without a heartbeat.
	place    = 6 * second
	deskEar  = "desk"
	deskGate = "upstream"
)

// desk drives the line of one key, of the locks or of a gate, and knows its tickets by name.
type desk struct {
	*harness
	isGate  bool
	lineKey string
	ear     string
	terms   store.GateTerms
	notices []store.Notice // those of the latest call
}

func (h *harness) atLock() *desk { return &desk{harness: h, lineKey: "order:{7}", ear: deskEar} }

func (h *harness) atGate(fallback store.Fields) *desk {
	d := h.atLock()
	d.isGate, d.terms.Fallback = true, store.Fields{}.Patched(fallback)
	return d
}

// onBothLines checks each rule on a lock, and on a gate's serial key that has no gap.
func onBothLines(checks map[string]func(*desk)) (rules []rule) {
	for name, check := range checks {
		rules = append(rules,
			rule{"lock/" + name, func(h *harness) { check(h.atLock()) }},
			rule{"gate/" + name, func(h *harness) { check(h.atGate(store.Fields{store.MinDelay: "0"})) }})
	}
	return rules
}

func (d *desk) on(key string) *desk {
	other := *d
	other.lineKey = key
	return &other
}

func (d *desk) locks() store.Locks { return d.store().(store.Locks) }
func (d *desk) gates() store.Gates { return d.store().(store.Gates) }
func (d *desk) shard() int         { return store.LockShardOf(d.lineKey) }

func ticketOf(name string) (ticket store.Ticket) {
	copy(ticket[:], name)
	return ticket
}

func (d *desk) stepFor(op store.Op, name string) store.Step {
	return store.Step{
		Op: op, Key: d.lineKey, Ticket: ticketOf(name), Lease: lease, Place: place, Holder: name,
		Skip: strings.HasPrefix(name, "skip"),
	}
}

func (d *desk) stepAs(call store.Call, list ...store.Step) (store.Stepped, error) {
	steps := store.Steps{Ear: d.ear, List: list}
	if d.isGate {
		return d.gates().StepGate(d.ctx, call, deskGate, d.terms, steps)
	}
	return d.locks().StepLocks(d.ctx, call, d.shard(), steps)
}

func (d *desk) steps(list ...store.Step) []store.Standing {
	d.Helper()
	stepped, err := d.stepAs(d.call(), list...)
	d.must(err)
	d.require(len(stepped.Standings) == len(list), "%d standings for %d steps", len(stepped.Standings), len(list))
	d.notices = stepped.Notices
	return stepped.Standings
}

func (d *desk) wantStep(step store.Step, wanted store.LineStatus) store.Standing {
	d.Helper()
	standing := d.steps(step)[0]
	d.require(standing.Status == wanted, "%+v: got %+v, want status %d", step, standing, wanted)
	return standing
}

// ask makes a step for a ticket. A name that starts with "skip" skips the line.
func (d *desk) ask(op store.Op, name string, wanted store.LineStatus) store.Standing {
	d.Helper()
	return d.wantStep(d.stepFor(op, name), wanted)
}

func (d *desk) takes(name string) int64 {
	d.Helper()
	return d.ask(store.OpJoin, name, store.LineHeld).Fence
}

func (d *desk) passes(name string) {
	d.Helper()
	d.ask(store.OpJoin, name, store.LinePassed)
}

func (d *desk) wait(names string) {
	d.Helper()
	for name := range strings.FieldsSeq(names) {
		d.ask(store.OpJoin, name, store.LineWaiting)
	}
}

func (d *desk) waitsFor(name string, retry time.Duration) {
	d.Helper()
	want(d, "the wait of "+name, d.ask(store.OpJoin, name, store.LineWaiting).Retry, retry)
}

// byFence makes a step as another process would, which knows no ticket.
func (d *desk) byFence(op store.Op, fence int64, wanted store.LineStatus) {
	d.Helper()
	d.wantStep(store.Step{Op: op, Key: d.lineKey, Fence: fence}, wanted)
}

func (d *desk) release(fence int64) {
	d.Helper()
	d.byFence(store.OpRelease, fence, store.LineDone)
}

// handedTo checks that the latest call handed the key to a ticket, and told no other.
func (d *desk) handedTo(name string) int64 {
	d.Helper()
	fence := d.line().Fence
	want(d, "notices", d.notices, []store.Notice{{Ticket: ticketOf(name), Fence: fence}})
	return fence
}

func (d *desk) line() store.Line {
	d.Helper()
	if d.isGate {
		return d.gateKey().Line
	}
	line, err := d.locks().Lock(d.ctx, d.lineKey)
	d.must(err)
	return line
}

func (d *desk) gatePage() store.GatePage {
	d.Helper()
	page, err := d.gates().GateKeys(d.ctx, deskGate, nil, []string{d.lineKey})
	d.must(err)
	return page
}

func (d *desk) gateKey() store.GateKey {
	d.Helper()
	return d.gatePage().Keys[0]
}

func (d *desk) wantLine(holder, waiters string) {
	d.Helper()
	line := d.line()
	names := []string{}
	for _, waiter := range line.Waiters {
		names = append(names, waiter.Holder)
	}
	want(d, "holder", line.Holder, holder)
	want(d, "waiters", names, strings.Fields(waiters))
	want(d, "count of waiters", line.Waiting, len(names))
}

func (d *desk) linePage(cursor string) (lines []store.Line, next string, err error) {
	const limit = 7
	if !d.isGate {
		return d.locks().ListLocks(d.ctx, d.shard(), cursor, limit)
	}
	page, err := d.gates().ListGateKeys(d.ctx, deskGate, cursor, limit)
	for _, key := range page.Keys {
		lines = append(lines, key.Line)
	}
	return lines, page.Next, err
}

// listed returns the holder of each key in the listing.
func (d *desk) listed() map[string]string {
	d.Helper()
	lines, err := allPages(d.linePage)
	d.must(err)
	holders := map[string]string{}
	for _, line := range lines {
		holders[line.Key] = line.Holder
	}
	return holders
}

// sweepLines makes two passes, since the first may have been begun already, and sums the counts.
func (d *desk) sweepLines() (sum store.Swept) {
	d.Helper()
	for calls, passes := 0, 0; passes < 2; calls++ {
		d.require(calls < mostCalls, "still more to sweep after %d calls", calls)
		swept, err := d.sweepOnce()
		d.must(err)
		if sum.Lapsed, sum.Repairs = sum.Lapsed+swept.Lapsed, sum.Repairs+swept.Repairs; !swept.More {
			passes++
		}
	}
	return sum
}

func (d *desk) sweepOnce() (store.Swept, error) {
	if d.isGate {
		return d.gates().SweepGate(d.ctx, deskGate)
	}
	return d.locks().SweepLocks(d.ctx, d.shard())
}

// restingSize is the size of a store whose lines have been used, and left long enough.
func (d *desk) restingSize() int {
	d.Helper()
	d.advance(hour)
	d.sweepLines()
	return d.subject.Size(d.T, d.opened)
}

func (d *desk) setPolicy(patch store.Fields, keys ...string) {
	d.Helper()
	d.must(d.gates().ConfigureGate(d.ctx, d.call(), deskGate, keys, patch))
}
