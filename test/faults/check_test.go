//go:build linux

package faults

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane/once"
)

const forever instant = math.MaxInt64

// evidence is all that the checkers get.
type evidence struct {
	Lease      time.Duration
	Records    []record         // each actor's are in its own order
	Languages  map[int]language // by actor
	Losses     []loss
	Leaps      []leap
	Effects    []effect
	Rows       []work // of the outbox, that have committed
	Failed     []failure
	Mismatches []once.Mismatch
	Stuck      []string
	Leaks      []string // of permits and passes
	OnQuorum   bool     // the plain locks were

	StepEffects map[effect]int // how many of each, whatever their fences
}

// loss is a crash, at some time between From and To, that took writes with it, or else a time with two primaries.
// It is the only excuse for a lost job that the checkers accept, and only for what it touched.
type loss struct {
	From, To  instant
	JobsSince instant         // jobs acknowledged before this must survive
	Spared    map[string]bool // the keys of other shards
}

// struck reports whether it may have happened to a key between two times.
func (l loss) struck(key string, from, to instant) bool {
	return from < l.To && l.From < to && !l.Spared[key]
}

// leap is a jump forward of the store's clock, at some time between From and To. It cuts short the
// leases, delays and windows that span it, and excuses nothing else. A jump back excuses nothing.
type leap struct{ From, To instant }

type failure struct {
	Work       work
	LostLeases int
}

type rule string

const (
	noJobLost      rule = "no acknowledged job is lost"
	admittedOnce   rule = "a job is admitted once, and never if refused"
	orderKept      rule = "order is kept"
	neverEarly     rule = "a delayed job is never early"
	oneExclusive   rule = "an exclusive key has one unfinished job"
	oneHolder      rule = "a key has one valid holder"
	fencesRise     rule = "fences rise"
	effectOnce     rule = "each effect happens once"
	noStaleEffect  rule = "no fenced effect follows a newer one"
	auditClean     rule = "the audit is clean"
	nothingStuck   rule = "nothing is stuck at the end"
	poisonAlone    rule = "a poison job fails alone"
	locksLinearize rule = "locks are linearizable"
	rowsEqualJobs  rule = "committed rows equal jobs"
	rowsInOrder    rule = "rows keep their order"
)

// verdict is what the checkers found.
type verdict struct {
	broken map[rule][]string
	totals
}

type totals struct {
	jobs      int // whose effect is in the ledger
	attempts  int
	lockTurns int
	lost      int // acknowledged, and taken by a declared loss
	failed    int // on their last lost lease
	poisoned  int // jobs that failed so, and were meant to
	followers int // attempts that came after another of the same run
	rewinds   int // times that a lane went back to repeat several jobs
	batched   int // attempts that shared a call of the handler

	flows flowTotals

	rows       int // of the outbox, that committed
	lateRows   int // that did so after a later row of their key, and ran after it
	rolledBack int // that never did

	lines lineTotals

	ran, enqueued byLanguage // of the jobs whose effect is in the ledger
}

func (t totals) plus(u totals) totals {
	return totals{
		t.jobs + u.jobs, t.attempts + u.attempts, t.lockTurns + u.lockTurns, t.lost + u.lost, t.failed + u.failed,
		t.poisoned + u.poisoned, t.followers + u.followers, t.rewinds + u.rewinds, t.batched + u.batched,
		t.flows.plus(u.flows),
		t.rows + u.rows, t.lateRows + u.lateRows, t.rolledBack + u.rolledBack,
		t.lines.plus(u.lines),
		t.ran.plus(u.ran), t.enqueued.plus(u.enqueued),
	}
}

func (v verdict) mustBeClean(t *testing.T) {
	t.Helper()
	for rule, cases := range v.broken {
		t.Errorf("%d violations of %q, such as:\n%s", len(cases), rule, strings.Join(cases[:min(len(cases), 3)], "\n"))
	}
}

// job is all that is known of one submitted job.
type job struct {
	work    work
	key     string
	sent    instant
	resent  instant // the last time
	closed  instant // when its producer last had an answer, or gave up
	delay   time.Duration
	acks    []record
	ids     []string
	poison  bool
	refused bool
	failed  bool
	effects int
	fence   int64 // of the attempt that made its last effect
	holds   []*hold

	transaction work // if it was written to the outbox
}

func (j *job) acknowledgedAt() instant {
	if len(j.acks) == 0 {
		return forever
	}
	return j.acks[0].At
}

// hold is an attempt at a job, or a turn at a lock.
type hold struct {
	record           // its beginning, with the last deadline that it knew
	ended    instant // forever if its actor was killed
	released instant // zero unless the store confirmed it
}

// validUntil is the end of the time in which it was both at work and sure of its lease.
func (h *hold) validUntil() instant { return min(h.ended, h.Until) }

func (h *hold) wasValid() bool { return h.At < h.validUntil() }

func (h *hold) String() string {
	return fmt.Sprintf("work %d in actor %d (fence %d, valid from %d to %d)", h.Work, h.Actor, h.Fence, h.At, h.validUntil())
}

type checker struct {
	evidence
	verdict
	byWork    map[work]*job
	byKey     map[string][]*hold
	deletions []record
	commits   map[work]instant // by transaction
}

func check(e evidence) verdict {
	c := &checker{evidence: e, verdict: verdict{broken: map[rule][]string{}}, byWork: map[work]*job{}, byKey: map[string][]*hold{}}
	c.index()
	c.checkEffects()
	c.checkFlows()
	c.checkRows()
	c.checkPoison()
	c.checkLines()
	for _, j := range c.byWork {
		c.checkJob(j)
	}
	for key, holds := range c.byKey {
		c.checkHolders(holds)
		c.checkForgottenFences(holds)
		if isLock(key) {
			c.checkLinearizable(key, holds)
			continue
		}
		if c.checkOrder(holds); strings.HasPrefix(key, exclusivePrefix) {
			c.checkExclusive(holds)
		}
		if strings.HasPrefix(key, outboxPrefix) {
			c.checkRowOrder(holds)
		}
	}
	for _, mismatch := range e.Mismatches {
		c.report(auditClean, "%+v", mismatch)
	}
	for _, stuck := range e.Stuck {
		c.report(nothingStuck, "%s", stuck)
	}
	return c.verdict
}

func (c *checker) report(r rule, format string, args ...any) {
	c.broken[r] = append(c.broken[r], fmt.Sprintf(format, args...))
}

func (c *checker) job(w work) *job {
	if c.byWork[w] == nil {
		c.byWork[w] = &job{work: w}
	}
	return c.byWork[w]
}

func (c *checker) index() {
	type identity struct {
		actor int
		work  work
		fence int64
	}
	holds := map[identity]*hold{}
	c.commits = map[work]instant{}
	for _, rec := range c.Records {
		switch id := (identity{rec.Actor, rec.Work, rec.Fence}); rec.Kind {
		case submitted:
			j := c.job(rec.Work)
			j.key, j.sent, j.delay, j.poison, j.transaction = rec.Key, rec.At, rec.Delay, rec.Poison, rec.Transaction
		case committed:
			c.commits[rec.Transaction] = rec.At
		case repeated:
			c.job(rec.Work).resent = rec.At
		case acknowledged:
			j := c.job(rec.Work)
			j.acks, j.ids = append(j.acks, rec), append(j.ids, rec.JobID)
			j.closed = rec.At
		case refused:
			j := c.job(rec.Work)
			j.refused, j.closed = true, rec.At
		case abandoned:
			c.job(rec.Work).closed = rec.At
		case deleted:
			c.deletions = append(c.deletions, rec)
		case began:
			holds[id] = c.begin(rec)
		case ended:
			holds[id].ended, holds[id].Until, holds[id].Failed = rec.At, rec.Until, rec.Failed
		case released:
			holds[id].released = rec.At
		}
	}
	for _, j := range c.byWork {
		for _, h := range j.holds {
			h.Asked = max(h.At.add(-c.Lease), j.sent) // or later, if the lease that it was given is still valid
		}
	}
	for _, f := range c.Failed {
		c.job(f.Work).failed = f.LostLeases >= lostLeaseBudget
	}
}

func (c *checker) begin(rec record) *hold {
	h := &hold{record: rec, ended: forever}
	if c.byKey[rec.Key] = append(c.byKey[rec.Key], h); isLock(rec.Key) {
		c.lockTurns++
		return h
	}
	c.attempts++
	if rec.Batch > 1 {
		c.batched++
	}
	j := c.job(rec.Work)
	j.holds, j.ids = append(j.holds, h), append(j.ids, rec.JobID)
	return h
}

func (c *checker) crashedBetween(key string, from, to instant) bool {
	return slices.ContainsFunc(c.Losses, func(l loss) bool { return l.struck(key, from, to) })
}

func (c *checker) leaptBetween(from, to instant) bool {
	return slices.ContainsFunc(c.Leaps, func(l leap) bool { return from < l.To && l.From < to })
}

// forgottenBefore reports whether a loss before some time may have taken a job's admission with it.
func (c *checker) forgottenBefore(j *job, until instant) bool {
	return slices.ContainsFunc(c.Losses, func(l loss) bool {
		return l.struck(j.key, j.sent, until) && min(l.JobsSince, l.From) < j.acknowledgedAt()
	})
}

func (c *checker) checkEffects() {
	newest, turns := map[string]int64{}, map[work]bool{}
	for _, e := range c.Effects {
		if isFenced(e.Key) && e.Fence < newest[e.Key] {
			c.report(noStaleEffect, "%+v came after fence %d", e, newest[e.Key])
		}
		if newest[e.Key] = max(newest[e.Key], e.Fence); !isLock(e.Key) {
			c.job(e.Work).effects++
			c.job(e.Work).fence = e.Fence
		} else if turns[e.Work] {
			c.report(effectOnce, "%+v is a repeat", e)
		} else {
			turns[e.Work] = true
		}
	}
}

func (c *checker) checkJob(j *job) {
	mustSurvive := func(ack record) bool {
		return !slices.ContainsFunc(c.Losses, func(l loss) bool { return l.struck(j.key, ack.Asked, forever) && l.JobsSince < ack.At })
	}
	switch {
	case j.effects > 0:
		c.count(j)
	case j.failed && j.poison:
		c.poisoned++
	case j.failed:
		c.failed++
	case slices.ContainsFunc(j.acks, mustSurvive):
		c.report(noJobLost, "work %d of %s has no effect", j.work, j.key)
	case len(j.acks) > 0:
		c.lost++
	}

	// With no request id, a call that is resent across a loss makes a second job, with an effect of its own.
	ids := slices.Compact(slices.Sorted(slices.Values(j.ids)))
	forgotten := c.forgottenBefore(j, j.lastAnswer())
	if j.effects > 1 && (j.work.hasRequestID() || j.effects > len(ids) || !forgotten) {
		c.report(effectOnce, "work %d of %s has %d effects", j.work, j.key, j.effects)
	}
	if (len(ids) > 1 || j.refused && len(ids) > 0) && !forgotten && !c.resentAfterDeletion(j) {
		c.report(admittedOnce, "work %d of %s (refused: %t) became %v", j.work, j.key, j.refused, ids)
	}
	for _, h := range j.holds {
		if h.At < j.sent.add(j.delay) && !c.leaptBetween(j.sent, h.At) {
			c.report(neverEarly, "%v was sent at %d with a delay of %v", h, j.sent, j.delay)
		}
	}
}

// count credits a job that had its effect to the languages that enqueued it, and that made the effect.
func (c *checker) count(j *job) {
	c.jobs++
	c.enqueued[c.Languages[j.work.actor()]]++
	if i := slices.IndexFunc(j.holds, func(h *hold) bool { return h.Fence == j.fence }); i >= 0 {
		c.ran[c.Languages[j.holds[i].Actor]]++
	}
}

// resentAfterDeletion reports whether a job was sent again when its request id may have gone with its queue.
func (c *checker) resentAfterDeletion(j *job) bool {
	return j.resent != 0 && slices.ContainsFunc(c.deletions, func(d record) bool {
		return d.Queue == queueOf(j.key) && j.sent < d.At && d.Asked < j.lastAnswer()
	})
}

// lastAnswer is when the job was no longer on its way to the store.
func (j *job) lastAnswer() instant {
	if j.closed <= max(j.sent, j.resent) {
		return forever // its producer was killed
	}
	return j.closed
}

// undisturbed leaves out the attempts at jobs that a loss may have taken back, revived or repeated, or a deletion repeated.
func (c *checker) undisturbed(holds []*hold) []*hold {
	return slices.DeleteFunc(slices.Clone(holds), func(h *hold) bool {
		j := c.job(h.Work)
		return c.crashedBetween(h.Key, j.sent, h.At) || c.resentAfterDeletion(j)
	})
}

// checkExclusive uses that a job is unfinished at least from its acknowledgement to its last valid start.
func (c *checker) checkExclusive(holds []*hold) {
	lastStart := map[*job]instant{}
	for _, h := range c.undisturbed(holds) {
		if j := c.job(h.Work); h.wasValid() && j.acknowledgedAt() < h.At && !c.leaptBetween(h.Asked, h.At) {
			lastStart[j] = max(lastStart[j], h.At)
		}
	}
	jobs := slices.SortedFunc(maps.Keys(lastStart), func(a, b *job) int { return cmp.Compare(a.acknowledgedAt(), b.acknowledgedAt()) })
	for i := 1; i < len(jobs); i++ {
		if jobs[i].acknowledgedAt() < lastStart[jobs[i-1]] {
			c.report(oneExclusive, "work %d was let into %s beside work %d", jobs[i].work, jobs[i].key, jobs[i-1].work)
		}
	}
}

// mayBeForgotten reports whether a store may have lost a hold, or ended it early, while its holder believed in it.
func (c *checker) mayBeForgotten(h *hold) bool {
	until := max(h.At, h.validUntil(), h.released)
	return c.crashedBetween(h.Key, h.Asked, until) || c.leaptBetween(h.Asked, until)
}

func (c *checker) lasting(holds []*hold) []*hold {
	return slices.DeleteFunc(slices.Clone(holds), c.mayBeForgotten)
}

// checkForgottenFences holds even a forgotten hold to its fence, which is all that stops its late writes.
func (c *checker) checkForgottenFences(holds []*hold) {
	compare := func(earlier, later *hold) {
		if earlier.At < later.Asked && later.wasValid() && later.Fence <= earlier.Fence && !c.mayHaveWaitedThrough(later, earlier) {
			c.report(fencesRise, "%s went from %v to %v", later.Key, earlier, later)
		}
	}
	for _, h := range holds {
		if c.mayBeForgotten(h) {
			for _, other := range holds {
				compare(h, other)
				compare(other, h)
			}
		}
	}
}

// mayHaveWaitedThrough reports whether a job of a run may have been claimed before a hold that a second
// primary granted. Its worker renews it until its turn comes, which can be many leases later.
func (c *checker) mayHaveWaitedThrough(inRun, other *hold) bool {
	return inRun.Claim != 0 && c.job(inRun.Work).sent < other.At && c.crashedBetween(other.Key, other.Asked, other.At)
}

// checkHolders compares holds by the clock. It goes on across losses, since fences must rise through them.
func (c *checker) checkHolders(holds []*hold) {
	holds = slices.DeleteFunc(c.lasting(holds), func(h *hold) bool { return !h.wasValid() })
	slices.SortFunc(holds, func(a, b *hold) int { return cmp.Compare(a.At, b.At) })
	for i := 1; i < len(holds); i++ {
		earlier, later := holds[i-1], holds[i]
		if later.At < earlier.validUntil() {
			c.report(oneHolder, "%s was held by %v and %v", later.Key, earlier, later)
		}
		if later.Fence <= earlier.Fence {
			c.report(fencesRise, "%s went from %v to %v", later.Key, earlier, later)
		}
	}
}
