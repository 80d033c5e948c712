package sqlitestore

import (
	"slices"

	"github.com/onelane-go/onelane/internal/store"
)

// The steps of a job's life, which the calls share. Each leaves the job, its
// lane, the line and the counts in agreement.

// schedule files a job that has no place in a lane or the line by its due time, or lets it join.
func (p *partition) schedule(j *job) {
	l := p.lane(j.spec.Key)
	mustWait := p.joinsWait && l != nil && l.scheduled > 0
	if !j.held && j.due <= p.now && !mustWait {
		p.join(j)
		return
	}
	p.shelve(j, store.Scheduled)
	if l != nil {
		l.scheduled++
		p.touchLane(l)
	}
}

// unschedule undoes schedule, for a scheduled job.
func (p *partition) unschedule(j *job) {
	if l := p.lane(j.spec.Key); l != nil {
		l.scheduled = max(0, l.scheduled-1)
		p.touchLane(l)
	}
}

// reschedule makes a scheduled job due at another time.
func (p *partition) reschedule(j *job, due int64) {
	p.unschedule(j)
	j.setDue(due)
	p.schedule(j)
}

// join puts a job at the back of its lane, or of the line if it has no key.
func (p *partition) join(j *job) {
	p.shelve(j, store.Waiting)
	l := p.lane(j.spec.Key)
	if l == nil {
		j.position = p.line.add(waiter{seq: j.seq()}, j.spec.Priority, back)
		return
	}
	if l.size() == 0 {
		l.since = p.now
	}
	l.turns++
	j.position = l.turns
	p.pushBacklog(l, entryOf(j))
	p.look(l, back)
}

// keepSlot moves a started job to another unfinished state.
func (p *partition) keepSlot(j *job, state store.State, at end) {
	p.shelve(j, state)
	l := p.lane(j.spec.Key)
	if l == nil {
		if state == store.Waiting {
			j.position = p.line.add(waiter{seq: j.seq()}, j.spec.Priority, at)
		}
		return
	}
	if i := l.slot(j.seq()); i >= 0 {
		l.started[i].state = state
	} else {
		i, _ = slices.BinarySearchFunc(l.started, j.position, byTurn)
		l.started = slices.Insert(l.started, i, entryOf(j))
		l.turns = max(l.turns, j.position)
	}
	p.look(l, at)
}

// runAgain follows an attempt that did not end the job.
func (p *partition) runAgain(j *job, delay int64, at end) {
	if j.due = p.now + delay; delay > 0 {
		p.keepSlot(j, store.Retrying, at)
	} else {
		p.keepSlot(j, store.Waiting, at)
	}
}

// endAttempt does what is common to every way in which a running job stops.
func (p *partition) endAttempt(j *job) {
	j.cancelRequested, j.deadline = 0, 0
	if j.gapFactor != 0 && p.policy(j.spec.Key).concurrency == 1 {
		p.beginGap(j.spec.Key, j.gapFactor)
	}
	j.gapFactor = 0
	if p.settings[store.QueueConcurrency] != "" {
		p.line.grew = true
	}
}

// leave takes an unfinished job out of its lane or the line. The caller looks
// at the lane that it returns.
func (p *partition) leave(j *job) *lane {
	l := p.lane(j.spec.Key)
	switch {
	case j.shelf == store.Scheduled:
		p.unschedule(j)
		if j.held {
			p.freeRequest(j)
		}
		return nil
	case l == nil:
		if j.shelf == store.Waiting {
			p.line.remove(j.position)
		}
		return nil
	}
	if i := l.slot(j.seq()); i >= 0 {
		l.started, l.since = slices.Delete(l.started, i, i+1), p.now
	} else {
		p.dropBacklog(l, entryOf(j))
	}
	return l
}

// finish ends an unfinished job.
func (p *partition) finish(j *job, state store.State, reason string, at end) {
	l := p.leave(j)
	j.reason, j.finished, j.expires, j.held = reason, p.now, 0, false
	if state == store.Cancelled || j.spec.DedupMode == store.Unique {
		p.freeDedup(j)
	}
	switch state {
	case store.Done:
		p.done++
	case store.Failed:
		p.failed++
	}
	switch age, count := p.retention(state); {
	case state == store.Failed && l != nil && !l.halted() && p.policy(l.key).halt:
		l.haltedBy = j.id
		p.shelve(j, halting)
	case age == 0 || count == 0:
		p.shelve(j, 0)
	default:
		p.shelve(j, state)
	}
	if l != nil {
		p.look(l, at)
	}
	p.wakeWaiters = true
}

// retention is how long, and how many, jobs of a finished state are kept.
func (p *partition) retention(state store.State) (age, count int64) {
	if state == store.Failed {
		return p.settings.Int(store.FailedAge, store.DefaultFailedAge.Microseconds()),
			p.settings.Int(store.FailedCount, store.DefaultFailedCount)
	}
	return p.settings.Int(store.DoneAge, store.DefaultDoneAge.Microseconds()),
		p.settings.Int(store.DoneCount, store.DefaultDoneCount)
}

// endHalt lets a lane go on. The caller looks at it.
func (p *partition) endHalt(l *lane) {
	if j := p.job(l.haltedBy); j != nil && j.shelf == halting {
		p.shelve(j, store.Failed)
	}
	l.haltedBy = store.ID{}
}
