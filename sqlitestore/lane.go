package sqlitestore

import (
	"cmp"
	"slices"

	"github.com/onelane-go/onelane/internal/store"
)

// lane is a row of the lanes table.
type lane struct {
	id      int64 // zero while it has no row
	key     string
	started []entry // the jobs that hold a slot, in order
	backlog backlog // the jobs behind them

	turns      int64 // how many jobs have joined
	scheduled  int
	haltedBy   store.ID
	since      int64
	place      int64 // in the line, or zero
	pacedUntil int64

	changed bool
}

// firstTurn is before every turn.
const firstTurn = -never

// entry is what a lane knows of a job, which is enough to choose a candidate without reading it.
type entry struct {
	turn, seq int64
	priority  int
	state     store.State
}

func entryOf(j *job) entry { return entry{j.position, j.seq(), j.spec.Priority, j.shelf} }

func byTurn(e entry, turn int64) int { return cmp.Compare(e.turn, turn) }

func entries(c *codec, field *[]entry) {
	const stateBits = 3
	var last entry
	for i := range list(c, field) {
		e := &(*field)[i]
		e.turn = last.turn + c.varint(e.turn-last.turn)
		e.seq = last.seq + c.varint(e.seq-last.seq)
		both := c.varint(int64(e.priority)<<stateBits | int64(e.state))
		e.priority, e.state = int(both>>stateBits), store.State(both&(1<<stateBits-1))
		last = *e
	}
}

func (l *lane) fields(c *codec) {
	number(c, &l.turns, &l.since, &l.place, &l.pacedUntil)
	number(c, &l.scheduled, &l.backlog.size)
	entries(c, &l.started)
	entries(c, &l.backlog.first)
	entries(c, &l.backlog.last)
	halted := l.halted()
	if c.flag(&halted); halted {
		c.fixed(l.haltedBy[:])
	}
}

func (l *lane) halted() bool { return !l.haltedBy.IsZero() }

func (l *lane) size() int { return len(l.started) + l.backlog.size }

func (l *lane) unfinished() int { return l.size() + l.scheduled }

// head returns the lane's first job, if it has one.
func (l *lane) head() (entry, bool) {
	switch {
	case len(l.started) > 0:
		return l.started[0], true
	case len(l.backlog.first) > 0:
		return l.backlog.first[0], true
	}
	return entry{}, false
}

// slot returns where a job is among the started ones, or -1.
func (l *lane) slot(seq int64) int {
	return slices.IndexFunc(l.started, func(e entry) bool { return e.seq == seq })
}

func (l *lane) startedIn(state store.State) (count int) {
	for _, e := range l.started {
		if e.state == state {
			count++
		}
	}
	return count
}

// candidate returns the job that the lane would start next, if there is one.
func (l *lane) candidate(policy *policy) (entry, bool) {
	if policy.paused || l.halted() {
		return entry{}, false
	}
	for _, e := range l.started {
		if e.state == store.Waiting {
			return e, l.startedIn(store.Running) < policy.concurrency
		}
	}
	if len(l.backlog.first) == 0 {
		return entry{}, false
	}
	return l.backlog.first[0], len(l.started) < policy.concurrency
}

// look brings a lane's place in the line up to date. It follows every change to the lane.
func (p *partition) look(l *lane, at end) {
	p.touchLane(l)
	next, ready := l.candidate(p.policy(l.key))
	var until int64
	if ready {
		until = p.pacedUntil(l.key)
		ready = until == 0
	}
	p.setPaced(l, until)
	if l.place != 0 && (!ready || priorityOf(l.place) != next.priority) {
		p.line.remove(l.place)
		l.place = 0
	}
	if ready && l.place == 0 {
		l.place = p.line.add(waiter{key: l.key}, next.priority, at)
	}
	if l.size() == 0 && !l.halted() {
		l.since = 0
	}
}

// setPaced says when to look at a lane again, or with zero that time will not help it.
func (p *partition) setPaced(l *lane, until int64) {
	if until == l.pacedUntil {
		return
	}
	if l.pacedUntil != 0 {
		p.exec("DELETE FROM paced_lanes WHERE part = ? AND until = ? AND key = ?", p.id, l.pacedUntil, l.key)
	}
	if l.pacedUntil = until; until != 0 {
		p.exec("REPLACE INTO paced_lanes VALUES (?, ?, ?)", p.id, until, l.key)
		p.noteTimer(until)
		p.pacedAt = p.now
	}
}
