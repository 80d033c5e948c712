package sqlitestore

import (
	"fmt"

	"github.com/onelane-go/onelane/internal/store"
)

// timers are the earliest times at which each kind of catching up is needed, or never.
type timers struct{ lapse, expiry, join, retry, pace int64 }

// next is when time alone may bring something to claim.
func (t timers) next() int64 { return min(t.lapse, t.join, t.retry, t.pace) }

func (p *partition) readTimers() timers {
	r := p.one(`SELECT
		coalesce((SELECT min(at) FROM jobs WHERE part = ?1 AND shelf = ?2), ?5),
		coalesce((SELECT min(expires) FROM jobs WHERE part = ?1 AND expires IS NOT NULL), ?5),
		coalesce((SELECT min(at) FROM jobs WHERE part = ?1 AND shelf = ?3), ?5),
		coalesce((SELECT min(at) FROM jobs WHERE part = ?1 AND shelf = ?4), ?5),
		coalesce((SELECT min(until) FROM paced_lanes WHERE part = ?1), ?5)`,
		p.id, int(store.Running), int(store.Scheduled), int(store.Retrying), int64(never))
	return timers{r.int(0), r.int(1), r.int(2), r.int(3), r.int(4)}
}

// noteTimer wakes idle claimers if they would otherwise sleep past a time.
func (p *partition) noteTimer(at int64) {
	if at < p.timers.next() {
		p.wakeClaimers = true
	}
}

// catchUp deals with a batch of each thing that time has brought.
func (p *partition) catchUp() {
	p.timers = p.readTimers()
	if p.timers.lapse <= p.now {
		for _, j := range p.overdue(newestLapsed, int(store.Running)) {
			p.lapse(j)
		}
	}
	if p.timers.expiry <= p.now {
		for _, j := range p.overdue("WHERE part = ? AND expires <= ? ORDER BY expires, seq") {
			p.finish(j, store.Cancelled, store.ReasonExpired, back)
		}
	}
	if p.timers.join <= p.now {
		p.joinDue()
	}
	if p.timers.retry <= p.now {
		for _, j := range p.overdue(dueOnShelf, int(store.Retrying)) {
			p.keepSlot(j, store.Waiting, back)
		}
	}
	if p.timers.pace <= p.now {
		p.lookAtPaced()
	}
	if p.pacedAt > p.now { // the clock went back, so lanes that wait out a gap have the wrong time for its end
		p.pacedAt, p.reviewing, p.reviewAfter = p.now, true, ""
	}
	if p.reviewing {
		p.reviewLanes()
	}
}

const dueOnShelf = "WHERE part = ? AND at <= ? AND shelf = ? ORDER BY at, seq"

// newestLapsed sorts index entries, not rows, and only as many as workers held.
var newestLapsed = fmt.Sprintf(`WHERE seq IN (
	SELECT seq FROM jobs WHERE part = ? AND at <= ? AND shelf = ? ORDER BY +seq DESC LIMIT %d) ORDER BY seq DESC`, batchSize+1)

// overdue returns a batch of jobs, by a condition that takes the partition, the time and then args.
func (p *partition) overdue(condition string, args ...any) []*job {
	p.willWrite()
	jobs := batchOf(p, p.findJobs(batchSize+1, selectJobs+condition, append([]any{p.id, p.now}, args...)...))
	p.loadLanesOf(jobs)
	return jobs
}

// batchOf cuts items to a batch, and notes if that leaves some for later.
func batchOf[T any](p *partition, items []T) []T {
	if len(items) > batchSize {
		p.behind = true
		return items[:batchSize]
	}
	return items
}

func (p *partition) joinDue() {
	due := p.overdue(dueOnShelf, int(store.Scheduled))
	for _, j := range due {
		p.unschedule(j)
		p.join(j)
	}
	p.joinsWait = p.behind && len(due) == batchSize
}

func (p *partition) lapse(j *job) {
	if j.deadline == 0 {
		p.repairs++
	}
	cancelled := j.cancelRequested != 0
	p.lapsed++
	j.lostLeases++
	j.addError(p.now, store.CodeLeaseLost, "")
	p.endAttempt(j)
	switch {
	case cancelled:
		p.finish(j, store.Cancelled, store.ReasonRequested, front)
	case j.lostLeases >= store.MaxLostLeases:
		p.finish(j, store.Failed, store.ReasonLostLeases, front)
	default:
		p.runAgain(j, 0, front)
	}
}

func (p *partition) lookAtPaced() {
	p.willWrite()
	due := p.all(batchSize+1, "SELECT key, until FROM paced_lanes WHERE part = ? AND until <= ? ORDER BY until, key", p.id, p.now)
	for _, r := range batchOf(p, due) {
		l := p.lane(r.text(0))
		l.pacedUntil = r.int(1) // so that the row goes even if the lane is gone
		p.look(l, back)
	}
}

// reviewLanes looks at the next batch of lanes after a change to the queue's settings.
func (p *partition) reviewLanes() {
	lanes := p.lanesAfter(p.reviewAfter, batchSize+1)
	p.reviewing = len(lanes) > batchSize
	for _, l := range batchOf(p, lanes) {
		p.look(l, back)
		p.reviewAfter = l.key
	}
	if !p.reviewing {
		p.reviewAfter = ""
	}
}
