package sqlitestore

import (
	"math"

	"github.com/onelane-go/onelane/internal/store"
)

// never is later than any time.
const never = math.MaxInt64

// partition is one call's view of a partition. Jobs and lanes are loaded at
// most once, changed in memory, and written together by flush, so a batch costs
// a few statements and not a few for each job. A query that depends on what
// the call has changed must flush first.
type partition struct {
	*scope
	ref store.Partition
	tally

	jobs         map[int64]*job // by sequence number; nil if known to be missing
	lanes        map[string]*lane
	changedJobs  []*job
	changedLanes []*lane
	line         line
	packer       codec

	timers    timers // as the call found them
	behind    bool   // catching up stopped at a bound
	joinsWait bool   // scheduled jobs are due that have not joined yet

	wakeClaimers, wakeWaiters bool
	check                     *check // set only during Check
}

// tally is what a partition keeps in its scope's row.
type tally struct {
	lastFence int64
	tickets   int64 // places given out in the line
	counts    [halting + 1]int64
	unindexed int64 // finished jobs that their key's history lacks

	started, done, failed int64
	waitedSeconds         float64
	repairs, lapsed       int // since a Sweep last reported

	pacedAt int64 // when a lane was last made to wait for its pace

	// After a change to the settings, the lanes past reviewAfter have yet to be looked at.
	reviewing   bool
	reviewAfter string
}

func (t *tally) fields(c *codec) {
	number(c, &t.lastFence, &t.tickets, &t.unindexed, &t.started, &t.done, &t.failed, &t.pacedAt)
	for i := range t.counts {
		number(c, &t.counts[i])
	}
	c.float(&t.waitedSeconds)
	number(c, &t.repairs, &t.lapsed)
	c.flag(&t.reviewing)
	c.text(&t.reviewAfter)
}

func (t *tx) openPartition(ref store.Partition) *partition {
	p := &partition{ref: ref, jobs: map[int64]*job{}, lanes: map[string]*lane{}}
	p.scope = t.openScope("queue:"+ref.String(), p.tally.fields)
	p.line.p = p
	return p
}

func (p *partition) flush() {
	p.flushJobs()
	p.flushLanes()
	p.line.flush()
}

// save writes everything that the call has changed.
func (p *partition) save() {
	p.flush()
	p.scope.save()
	if p.wakeClaimers || p.line.grew {
		p.hint(p.ref.ReadyTopic())
	}
	if p.wakeWaiters {
		p.hint(p.ref.FinishedTopic())
	}
}

// transition runs a changing call: unless it is a repeat, it catches up, does
// work, which fills in answer, and saves.
func (t *tx) transition(ref store.Partition, call store.Call, answer func(*codec), work func(*partition)) {
	p := t.openPartition(ref)
	t.once(p.name, call, answer, func() {
		p.create()
		p.catchUp()
		work(p)
		p.save()
	})
}

// answerFields stores the answers of an Enqueue or a Change.
func answerFields(answers *[]store.Answer) func(*codec) {
	return func(c *codec) {
		for i := range list(c, answers) {
			number(c, &(*answers)[i].Code)
			c.fixed((*answers)[i].ID[:])
		}
	}
}
