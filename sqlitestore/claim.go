package sqlitestore

import (
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// claim is the second half of an Exchange.
type claim struct {
	*partition
	want   store.Want
	jitter func() float64

	grants []grant
	bytes  int
	passed int // waiters that had nothing to start
}

// run starts as many jobs as it may, and returns when to ask again, timers apart.
func (c *claim) run() (next int64) {
	room := c.room()
	for loaded := 0; len(c.grants) < room; loaded-- {
		wanted := room - len(c.grants)
		if c.line.isEmpty(wanted) {
			c.line.grew = false
			return never
		}
		if c.bytes >= store.MaxBatchBytes || c.passed >= batchSize {
			return c.now
		}
		if c.pacedUntil(wholeScope) != 0 {
			break
		}
		c.willWrite()
		if loaded == 0 {
			loaded = c.loadUpcoming(wanted)
		}
		if j := c.jobOf(c.line.take()); j != nil {
			c.start(j)
		} else {
			c.passed++
		}
	}
	if until := c.pacedUntil(wholeScope); until != 0 && !c.line.isEmpty(1) {
		return until
	}
	return never
}

// room is how many jobs the caller and the queue's settings allow to start.
func (c *claim) room() int {
	if c.settings.Int(store.QueuePaused, 0) != 0 {
		return 0
	}
	if limit := c.settings.Int(store.QueueConcurrency, 0); limit > 0 {
		return min(c.want.Max, int(limit-c.counts[store.Running]))
	}
	return c.want.Max
}

// loadUpcoming reads the lanes and jobs of up to n waiters, and returns how many that was.
func (c *claim) loadUpcoming(n int) int {
	waiters := c.line.upcoming(n)
	keys, seqs := make([]string, len(waiters)), make([]int64, 0, len(waiters))
	for i, w := range waiters {
		keys[i] = w.key
	}
	c.loadLanes(keys...)
	for _, w := range waiters {
		if w.key == "" {
			seqs = append(seqs, w.seq)
		} else if e, ok := c.lane(w.key).candidate(c.policy(w.key)); ok {
			seqs = append(seqs, e.seq)
		}
	}
	c.loadJobs(seqs...)
	return len(waiters)
}

// jobOf returns the job that a waiter, just taken from the line, may start, or nil.
func (c *claim) jobOf(w waiter) *job {
	var j *job
	switch {
	case !c.mendWaiter(w):
	case w.key == "":
		j = c.jobAt(w.seq)
	default:
		j = c.candidateOf(c.lane(w.key))
	}
	if j != nil && j.expires != 0 && j.expires <= c.now {
		c.finish(j, store.Cancelled, store.ReasonExpired, back)
		return nil
	}
	return j
}

func (c *claim) candidateOf(l *lane) *job {
	l.place = 0
	if e, ok := l.candidate(c.policy(l.key)); ok && c.pacedUntil(l.key) == 0 && c.mendEntry(l, e) {
		return c.jobAt(e.seq)
	}
	c.look(l, back)
	return nil
}

func (c *claim) start(j *job) {
	c.lastFence = max(c.lastFence+1, c.now)
	j.fence, j.worker, j.started, j.expires = c.lastFence, c.want.Worker, c.now, 0
	j.lease = c.want.Lease.Microseconds()
	j.deadline = c.now + j.lease
	if j.attempt++; j.spec.DedupMode == store.Debounce {
		c.freeDedup(j)
	}
	c.started++
	c.waitedSeconds += (time.Duration(max(0, c.now-j.due)) * time.Microsecond).Seconds()
	c.recordStart(wholeScope, 1)
	if l := c.lane(j.spec.Key); l != nil {
		if l.slot(j.seq()) < 0 {
			c.dropBacklog(l, entryOf(j))
		}
		if c.limits(l.key).paced() {
			j.gapFactor = c.jitter()
			c.recordStart(l.key, j.gapFactor)
		}
	}
	c.keepSlot(j, store.Running, back)
	c.grants = append(c.grants, grant{j.seq(), j.fence})
	c.bytes += j.body.size + j.progress.size
}
