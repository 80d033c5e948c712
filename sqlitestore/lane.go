package sqlitestore

import (
	"cmp"
	"slices"

	"github.com/onelane-go/onelane/internal/store"
)

// lane is a row of the lanes table.
type lane struct {
	key     string
	started []entry // the jobs that hold a slot, in order
	backlog backlog // the jobs behind them

	turns      int64 // how many jobs have joined
	scheduled  int
	haltedBy   store.ID
	since      int64
	place      int64 // in the line, or zero
	pacedUntil int64

	stored, changed bool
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
	var last entry
	for i := range list(c, field) {
		e := &(*field)[i]
		c.offset(&e.turn, last.turn)
		c.offset(&e.seq, last.seq)
		number(c, &e.priority)
		number(c, &e.state)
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
	if l.pacedUntil = 0; ready {
		l.pacedUntil = p.pacedUntil(l.key)
		ready = l.pacedUntil == 0
	}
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

var (
	loadLanes = newBulk("SELECT key, record FROM (VALUES {(?,?)}) CROSS JOIN lanes ON part = column1 AND key = column2")
	saveLanes = newBulk(`INSERT OR FAIL INTO lanes VALUES {(?,?,?,?)} ON CONFLICT (part, key) DO UPDATE SET
		paced_until = excluded.paced_until, record = excluded.record`)
)

// loadLanes reads at once the lanes that the call is about to ask for.
func (p *partition) loadLanes(keys ...string) {
	var args []any
	for _, key := range keys {
		if key != "" && p.lanes[key] == nil {
			p.lanes[key] = &lane{key: key}
			args = append(args, p.id, key)
		}
	}
	p.queryBulk(loadLanes, args, func(r row) {
		l := p.lanes[r.text(0)]
		l.stored = true
		unpack(r.bytes(1), l.fields)
	})
}

func (p *partition) loadLanesOf(jobs []*job) {
	keys := make([]string, len(jobs))
	for i, j := range jobs {
		keys[i] = j.spec.Key
	}
	p.loadLanes(keys...)
}

// lane returns a key's lane, which may be empty, or nil for no key.
func (p *partition) lane(key string) *lane {
	p.loadLanes(key)
	return p.lanes[key]
}

// findLanes returns the lanes of up to limit keys that a query selects.
func (p *partition) findLanes(limit int, query string, args ...any) []*lane {
	p.flushLanes()
	keys := p.texts(limit, query, args...)
	p.loadLanes(keys...)
	lanes := make([]*lane, len(keys))
	for i, key := range keys {
		lanes[i] = p.lanes[key]
	}
	return lanes
}

func (p *partition) lanesAfter(key string, limit int) []*lane {
	return p.findLanes(limit, "SELECT key FROM lanes WHERE part = ? AND key > ? ORDER BY key", p.id, key)
}

// touchLane marks a lane to be written.
func (p *partition) touchLane(l *lane) {
	p.willWrite()
	if !l.changed {
		l.changed = true
		p.changedLanes = append(p.changedLanes, l)
	}
}

func (p *partition) flushLanes() {
	var saved []any
	for _, l := range p.changedLanes {
		keep := l.unfinished() > 0 || l.halted()
		if keep {
			saved = append(saved, p.id, l.key, orNull(l.pacedUntil), pack(l.fields))
		} else if l.stored {
			p.exec("DELETE FROM lanes WHERE part = ? AND key = ?", p.id, l.key)
		}
		if l.pacedUntil != 0 {
			p.noteTimer(l.pacedUntil)
		}
		l.stored, l.changed = keep, false
	}
	p.changedLanes = p.changedLanes[:0]
	p.execBulk(saveLanes, saved)
}
