package sqlitestore

import (
	"bytes"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// farthestDeadline is twice the longest lease. A deadline beyond it is damage.
const farthestDeadline = int64(48 * time.Hour / time.Microsecond)

// lineSet is one call's view of the lines of a gate, or of a shard of the locks.
type lineSet struct {
	*scope
	isGate bool

	// These are kept in the scope's row.
	lastFence, sweepAt int64
	lapsed, repairs    int // since a sweep last reported
	fallback           store.Fields

	lines     map[string]*keyLine
	notices   map[string][]store.Notice // by ear
	dropsLeft int
	jitter    func() float64
}

// keyLine is a key's line. Its waiters are rows of their own.
type keyLine struct {
	set *lineSet
	key string

	holding
	heldUntil int64
	counts    [2]int // of waiters, by queue

	stored  []byte
	fronts  [2]*contender // as far as they are known
	stirred bool          // the key or the front of a queue may have become free
}

// holding is who has a key. It is zero if nobody does.
type holding struct {
	fence, deadline, since, lease int64
	ticket                        store.Ticket
	holder                        string
	revoked                       bool
	factor                        float64 // the jitter of the gap that follows
}

func (l *keyLine) fields(c *codec) {
	number(c, &l.fence, &l.deadline, &l.since, &l.lease, &l.heldUntil)
	number(c, &l.counts[mainQueue], &l.counts[skipQueue])
	c.fixed(l.ticket[:])
	c.text(&l.holder)
	c.flag(&l.revoked)
	c.float(&l.factor)
}

func (t *tx) openLines(name string, isGate bool) *lineSet {
	s := &lineSet{isGate: isGate, lines: map[string]*keyLine{}, notices: map[string][]store.Notice{}, dropsLeft: 2 * batchSize}
	s.scope = t.openScope(name, func(c *codec) {
		number(c, &s.lastFence, &s.sweepAt)
		number(c, &s.lapsed, &s.repairs)
		c.settings(&s.fallback)
	})
	if isGate {
		s.complete = func(settings, overrides store.Fields) store.Fields {
			return store.GatePolicy(s.fallback, settings, overrides)
		}
	}
	return s
}

func (s *lineSet) line(key string) *keyLine {
	l := s.lines[key]
	if l == nil {
		l = &keyLine{set: s, key: key}
		if r := s.one("SELECT record FROM key_lines WHERE scope = ? AND key = ?", s.id, key); r != nil {
			l.stored = r.bytes(0)
			unpack(l.stored, l.fields)
		}
		s.lines[key] = l
	}
	return l
}

// mode is a gate's for the key. A lock is a serial key that is never shut.
func (l *keyLine) mode() string {
	if !l.set.isGate {
		return store.ModeSerialize
	}
	return l.set.policy(l.key).mode
}

func (l *keyLine) isSerial(q queue) bool { return q == mainQueue && l.mode() == store.ModeSerialize }

// isTaken reports whether a queue waits for the holder.
func (l *keyLine) isTaken(q queue) bool { return l.fence != 0 && l.isSerial(q) }

func (l *keyLine) isHeld() bool {
	return l.fence != 0 && l.deadline > l.set.now && l.deadline < l.set.now+farthestDeadline
}

// shutFor is how long pacing and any hold keep a queue from starting.
func (l *keyLine) shutFor(q queue) time.Duration {
	s, until := l.set, l.heldUntil
	switch {
	case l.mode() == store.ModeOff:
		return 0
	case q == mainQueue:
		until = max(until, s.pacedUntil(l.key))
	case s.limits(l.key).paced():
		until = max(until, s.pace(l.key).fullUntil())
	}
	return s.until(until)
}

func (s *lineSet) until(at int64) time.Duration {
	return time.Duration(max(at-s.now, 0)) * time.Microsecond
}

func (l *keyLine) grant(to *contender, period int64) {
	s := l.set
	s.lastFence = max(s.lastFence+1, s.now)
	l.holding = holding{fence: s.lastFence, deadline: s.now + period, since: s.now, lease: to.lease, ticket: to.ticket, holder: to.holder, factor: 1}
}

func (l *keyLine) free() {
	if l.isSerial(mainQueue) {
		l.set.beginGap(l.key, l.factor)
	}
	l.holding, l.stirred = holding{}, true
}

// settle drops a lapsed holder, and hands a free key to the first waiter.
func (l *keyLine) settle() {
	s := l.set
	if l.fence != 0 && !l.isHeld() {
		if l.deadline > 0 && l.deadline <= s.now {
			s.lapsed++
		} else {
			s.repairs++
		}
		l.free()
	}
	if l.fence != 0 || !l.isSerial(mainQueue) || s.limits(l.key).paced() || l.heldUntil > s.now {
		return
	}
	if w := l.front(mainQueue); w != nil && w.isLive(s.now) {
		l.remove(w)
		l.grant(w, w.patience)
		s.notices[w.ear] = append(s.notices[w.ear], store.Notice{Ticket: w.ticket, Fence: l.fence})
	}
}

// callFronts tells the first of each queue that only time stands in its way, and for how long.
func (l *keyLine) callFronts() {
	for _, q := range queues {
		if l.isTaken(q) {
			continue
		}
		if w := l.front(q); w != nil {
			l.set.notices[w.ear] = append(l.set.notices[w.ear], store.Notice{Ticket: w.ticket, Retry: l.shutFor(q)})
		}
	}
}

func (l *keyLine) save() {
	s, reviewAt := l.set, int64(never)
	switch {
	case l.fence != 0:
		reviewAt = l.deadline
	case l.heldUntil > s.now:
		reviewAt = l.heldUntil
	case l.counts == [2]int{}:
		if l.stored != nil {
			s.exec("DELETE FROM key_lines WHERE scope = ? AND key = ?", s.id, l.key)
		}
		return
	default:
		l.heldUntil = 0
	}
	if record := pack(l.fields); !bytes.Equal(record, l.stored) {
		s.exec("REPLACE INTO key_lines VALUES (?, ?, ?, ?)", s.id, l.key, reviewAt, record)
	}
}

// close saves everything and sends the notices, but returns those for the caller's ear.
func (s *lineSet) close(ear string) []store.Notice {
	for _, l := range s.lines {
		if l.stirred {
			l.callFronts()
		}
		l.save()
	}
	s.save()
	for other, notices := range s.notices {
		if other != ear {
			s.hint(noticeTopic(other, notices))
		}
	}
	return s.notices[ear]
}

// sweep drops a batch of each thing that has run out, and reports whether there may be more.
func (s *lineSet) sweep() bool {
	lapsed := s.waiters(batchSize, "INDEXED BY waiters_by_deadline WHERE scope = ? AND deadline <= ?", s.id, s.now)
	for _, w := range lapsed {
		s.line(w.key).remove(w)
	}
	due := s.texts(batchSize, `
		SELECT key FROM key_lines INDEXED BY key_lines_to_review WHERE scope = ?1 AND review_at <= ?2 UNION ALL
		SELECT key FROM key_lines INDEXED BY key_lines_to_review WHERE scope = ?1 AND review_at >= ?3 AND review_at < ?4`,
		s.id, s.now, s.now+farthestDeadline, int64(never))
	for _, key := range due {
		s.line(key)
	}
	for _, l := range s.lines {
		l.settle()
	}
	morePaces, moreReplies := s.forgetPaces(), s.forgetReplies()
	return len(lapsed) == batchSize || len(due) == batchSize || morePaces || moreReplies
}

func (s *lineSet) sweepAndReport() store.Swept {
	swept := store.Swept{More: s.sweep()}
	swept.Lapsed, swept.Repairs, s.lapsed, s.repairs = s.lapsed, s.repairs, 0, 0
	s.close("")
	return swept
}

func (l *keyLine) describe() store.Line {
	line := store.Line{Key: l.key}
	if l.isHeld() {
		line.Fence, line.Holder, line.Revoked = l.fence, l.holder, l.revoked
		line.Since, line.LeaseUntil = timeOf(l.since), timeOf(l.deadline)
	}
	line.Waiting, line.Waiters = l.describeQueue(mainQueue)
	return line
}
