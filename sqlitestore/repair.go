package sqlitestore

import (
	"math"
	"slices"

	"github.com/onelane-go/onelane/internal/store"
)

// No call leaves the tables in disagreement, but a row may be deleted by hand.
// Each function here tests one invariant, and mends it if found allows.

// found notes damage, and reports whether to mend it.
func (p *partition) found(problem, key string, id store.ID) bool {
	if p.check == nil {
		p.willWrite()
		p.repairs++
		return true
	}
	p.check.findings = append(p.check.findings, store.Finding{Problem: problem, Key: key, ID: id, Fixed: p.check.fix})
	return p.check.fix
}

// mendEntry reports whether an entry of a lane stands for a job, and drops it if not.
func (p *partition) mendEntry(l *lane, e entry) bool {
	j := p.jobAt(e.seq)
	if j != nil && j.spec.Key == l.key && entryOf(j) == e {
		return true
	}
	if p.found("A lane holds a place for a job that is gone.", l.key, store.ID{}) {
		if i := slices.IndexFunc(l.started, e.is); i >= 0 {
			l.started = slices.Delete(l.started, i, i+1)
		} else {
			p.dropBacklog(l, e)
		}
		if j == nil {
			p.uncount(e.state)
		}
		p.look(l, back)
	}
	return false
}

// uncount corrects a count for a job that is gone, unless that has been done.
func (p *partition) uncount(shelf store.State) {
	if actual := p.countUpTo(shelf, batchSize); actual < batchSize {
		p.counts[shelf] = actual
	} else {
		p.counts[shelf]--
	}
}

func (p *partition) countUpTo(shelf store.State, limit int64) int64 {
	p.flushJobs()
	return p.one("SELECT count(*) FROM (SELECT 1 FROM jobs WHERE part = ? AND shelf = ? LIMIT ? + 0)", p.id, int(shelf), limit).int(0)
}

// mendCount checks the count of a shelf that holds fewer jobs than limit.
func (p *partition) mendCount(shelf store.State, limit int64) {
	actual := p.countUpTo(shelf, limit)
	if actual < limit && actual != p.counts[shelf] && p.found("The count of jobs in a state is wrong.", "", store.ID{}) {
		p.counts[shelf], p.wakeClaimers = actual, true
	}
}

// mendLane checks whatever may block a key: its slots, its next job, its halt and its scheduled jobs.
func (p *partition) mendLane(l *lane) {
	for _, e := range slices.Clone(l.started) {
		p.mendEntry(l, e)
	}
	for range batchSize {
		if len(l.started) > 0 || len(l.backlog.first) == 0 || p.mendEntry(l, l.backlog.first[0]) {
			break
		}
	}
	p.mendHalt(l)
	p.mendScheduled(l, chunkSize)
}

func (p *partition) mendHalt(l *lane) {
	if l.halted() && p.job(l.haltedBy) == nil && p.found("A lane is halted by a job that is gone.", l.key, l.haltedBy) {
		p.endHalt(l)
		p.uncount(halting)
		p.look(l, back)
	}
}

// mendScheduled checks a lane's count of scheduled jobs, if it has fewer than limit.
func (p *partition) mendScheduled(l *lane, limit int) {
	if l.scheduled == 0 && p.check == nil {
		return
	}
	p.flushJobs()
	actual := int(p.one("SELECT count(*) FROM (SELECT 1 FROM jobs WHERE part = ? AND key = ? AND shelf = ? LIMIT ? + 0)",
		p.id, l.key, int(store.Scheduled), limit).int(0))
	if actual < limit && actual != l.scheduled && p.found("A key's count of scheduled jobs is wrong.", l.key, store.ID{}) {
		for ; l.scheduled > actual; l.scheduled-- {
			p.uncount(store.Scheduled)
		}
		l.scheduled = actual
		p.touchLane(l)
	}
}

// inLine reports whether the line has a waiter at its place.
func (p *partition) inLine(w waiter) bool {
	p.line.flush()
	r := p.one("SELECT place, who FROM line WHERE part = ? AND place = ?", p.id, w.place)
	return r != nil && waiterOf(r) == w
}

func (p *partition) mendPlace(l *lane) {
	if l.place != 0 && !p.inLine(waiter{place: l.place, key: l.key}) &&
		p.found("A lane that is ready is missing from the line.", l.key, store.ID{}) {
		l.place = 0
		p.look(l, front)
	}
}

// mendWaiter reports whether a place in the line belongs to a lane or a job, and drops it if not.
func (p *partition) mendWaiter(w waiter) bool {
	var j *job
	if w.key != "" {
		if p.lane(w.key).place == w.place {
			return true
		}
	} else if j = p.jobAt(w.seq); j != nil && j.shelf == store.Waiting && j.position == w.place {
		return true
	}
	if p.found("The line holds a place for a job or lane that is gone.", w.key, store.ID{}) {
		p.line.remove(w.place)
		if w.key == "" && j == nil {
			p.uncount(store.Waiting)
		}
	}
	return false
}

// mendDedup returns the owner of an untimed dedup id, and frees the id if it has none.
func (p *partition) mendDedup(key, dedupID string, owner store.ID) *job {
	if j := p.job(owner); j != nil && !j.shelf.Finished() {
		return j
	}
	if p.found("A deduplication id is owned by a job that is gone.", key, owner) {
		p.exec("DELETE FROM dedups WHERE part = ? AND key = ? AND id = ?", p.id, key, dedupID)
	}
	return nil
}

// mendJob checks that a job is where a claim will come to it.
func (p *partition) mendJob(j *job) {
	l := p.lane(j.spec.Key)
	switch {
	case j.shelf == halting:
		if l.haltedBy != j.id && p.found("A job is marked as halting a lane that it does not halt.", l.key, j.id) {
			p.shelve(j, store.Failed)
		}
	case j.shelf == store.Running && j.deadline == 0:
		if p.found("A running job has no lease.", j.spec.Key, j.id) {
			p.endAttempt(j)
			p.runAgain(j, 0, front)
		}
	case j.shelf.Finished():
	case l == nil:
		if j.shelf == store.Waiting && !p.inLine(waiter{place: j.position, seq: j.seq()}) &&
			p.found("A waiting job is missing from the line.", "", j.id) {
			p.join(j)
		}
	case j.shelf == store.Scheduled:
		if l.scheduled == 0 {
			p.mendScheduled(l, math.MaxInt)
		}
	case !slices.Contains(p.firstEntries(l, j.position-1, 1), entryOf(j)) && p.found("A job is missing from its lane.", l.key, j.id):
		if j.shelf == store.Waiting {
			p.join(j)
		} else {
			p.keepSlot(j, j.shelf, back)
		}
	}
}
