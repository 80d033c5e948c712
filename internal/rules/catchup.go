package rules

import (
	"slices"

	"github.com/onelane-go/onelane/internal/store"
)

// Timers are the earliest times at which each kind of catching up is needed, or Never.
// A storage may give an earlier time for one, as long as that is still to come.
type Timers struct {
	Lapse, Join, Retry int64 // the least At on the shelves Running, Scheduled and Retrying
	Expiry             int64 // the least Expires of a job that has one
	Pace               int64 // the least Until of a PacedLane
}

// next is when time alone may bring something to claim.
func (t Timers) next() int64 { return min(t.Lapse, t.Join, t.Retry, t.Pace) }

// Timers are those that the call found.
func (p *Partition) Timers() Timers {
	if p.timers == nil {
		p.timers = new(p.storage.Timers())
	}
	return *p.timers
}

// bringsTimerForward reports whether idle claimers would sleep past a time that
// the call has set. A call that does not catch up only puts times off.
func (p *Partition) bringsTimerForward(c *PartitionChanges) bool {
	if p.timers == nil {
		return false
	}
	next := p.timers.next()
	return slices.ContainsFunc(c.PacedLanes.Put, func(l PacedLane) bool { return l.Until < next }) ||
		slices.ContainsFunc(c.Jobs.Put, func(j *Job) bool { return j.Shelf != Waiting && !j.Shelf.Finished() && j.At() < next })
}

func (p *Partition) mustCatchUp() bool {
	timers := p.Timers()
	return min(timers.next(), timers.Expiry) <= p.now || p.tally.PacedAt > p.now || p.tally.Reviewing
}

// catchUp deals with a batch of each thing that time has brought.
func (p *Partition) catchUp() {
	timers := p.Timers()
	if timers.Lapse <= p.now {
		p.lapseOverdue()
	}
	if timers.Expiry <= p.now { // no job that has lapsed is among these, since a claim lifts the deadline
		for _, j := range p.overdue(p.storage.ExpiredJobs(p.now, batchSize+1)) {
			p.finish(j, Cancelled, store.ReasonExpired, back)
		}
	}
	if timers.Join <= p.now {
		p.joinDue()
	}
	if timers.Retry <= p.now {
		for _, j := range p.dueOn(Retrying) {
			p.keepSlot(j, Waiting, back)
		}
	}
	if timers.Pace <= p.now {
		p.lookAtPaced()
	}
	if p.tally.PacedAt > p.now { // the clock went back, so lanes that wait out a gap have the wrong time for its end
		p.tally.PacedAt, p.tally.Reviewing, p.tally.ReviewAfter = p.now, true, ""
	}
	if p.tally.Reviewing {
		p.reviewLanes()
	}
}

// batchOf cuts items to a batch, and notes if that leaves some for later.
func batchOf[T any](p *Partition, items []T) []T {
	if len(items) > batchSize {
		p.behind = true
		return items[:batchSize]
	}
	return items
}

// overdue returns a batch of the jobs, ready to be moved.
func (p *Partition) overdue(jobs []*Job) []*Job {
	jobs = collect(batchOf(p, jobs), p.adopt)
	p.loadLanesOf(jobs)
	return jobs
}

func (p *Partition) dueOn(shelf Shelf) []*Job {
	return p.overdue(p.jobsIn(Range{Shelf: shelf, Through: p.now, Limit: batchSize + 1}))
}

func (p *Partition) joinDue() {
	due := p.dueOn(Scheduled)
	for _, j := range due {
		p.unschedule(j)
		p.join(j)
	}
	p.joinsWait = p.behind && len(due) == batchSize
}

func (p *Partition) lapseOverdue() {
	lapsed := p.overdue(p.storage.LapsedJobs(p.now, batchSize+1))
	p.loadFollowers(lapsed)
	for _, j := range lapsed {
		if j.Shelf == Running { // or else it has lost its lease with a job that it followed
			p.cutRun(j.Spec.Key, j.Seq(), p.lapse)
			p.lapse(j)
		}
	}
}

// lapse takes the lease of a job with no follower behind it.
func (p *Partition) lapse(j *Job) {
	if j.Deadline == 0 {
		p.tally.Repairs++
	}
	cancelled := j.CancelRequested != 0
	p.tally.Lapsed++
	j.LostLeases++
	j.addError(p.now, store.CodeLeaseLost, "")
	p.endAttempt(j)
	switch {
	case cancelled:
		p.finish(j, Cancelled, store.ReasonRequested, front)
	case j.LostLeases >= p.queue.lostLeaseBudget:
		p.finish(j, Failed, store.ReasonLostLeases, front)
	default:
		p.runAgain(j, 0, front)
	}
}

func (p *Partition) lookAtPaced() {
	due := batchOf(p, p.storage.PacedLanes(p.now, batchSize+1))
	p.loadLanes(collect(due, func(l PacedLane) string { return l.Key }))
	for _, paced := range due {
		l := p.lane(paced.Key)
		dropped := p.dropPaced(paced)
		if dropped {
			p.dropPaced(PacedLane{l.Key, l.PacedUntil}) // another time only if the lane's row was lost
			p.look(l, back)
		}
	}
}

// reviewLanes looks at the next batch of lanes after a change to the queue's settings.
func (p *Partition) reviewLanes() {
	lanes := p.lanesAfter(p.tally.ReviewAfter, batchSize+1)
	p.loadPaces(collect(lanes, (*Lane).key))
	p.tally.Reviewing = len(lanes) > batchSize
	for _, l := range batchOf(p, lanes) {
		p.look(l, back)
		p.tally.ReviewAfter = l.Key
	}
	if !p.tally.Reviewing {
		p.tally.ReviewAfter = ""
	}
}
