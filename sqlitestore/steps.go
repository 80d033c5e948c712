package sqlitestore

import (
	"cmp"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// soon is when to come back for work that a call has left at one of its bounds.
const soon = time.Millisecond

// step makes a batch of steps, unless the call is a repeat.
func (s *lineSet) step(call store.Call, terms store.GateTerms, steps store.Steps) (stepped store.Stepped) {
	s.once(s.name, call, steppedFields(&stepped), func() {
		s.create()
		s.jitter = jitter(terms.Seed)
		stepped.Standings = make([]store.Standing, len(steps.List))
		for i := range steps.List {
			l := s.line(steps.List[i].Key)
			stepped.Standings[i] = l.make(&steps.List[i], steps.Ear, terms.MaxWaiters)
			l.settle()
		}
		if s.sweepAt <= s.now && !s.sweep() {
			s.sweepAt = s.now + store.LineSweepEvery.Microseconds()
		}
		stepped.Notices = s.close(steps.Ear)
	})
	return stepped
}

func steppedFields(stepped *store.Stepped) func(*codec) {
	return func(c *codec) {
		for i := range list(c, &stepped.Standings) {
			standing := &stepped.Standings[i]
			number(c, &standing.Status)
			number(c, &standing.Fence)
			number(c, &standing.Retry)
			number(c, &standing.Ahead)
		}
		noticeFields(&stepped.Notices)(c)
	}
}

func (l *keyLine) make(step *store.Step, ear string, maxWaiters int) store.Standing {
	switch step.Op {
	case store.OpJoin, store.OpTry:
		w := l.keepPlace(step, ear)
		l.settle()
		standing := l.join(w)
		if standing.Status == store.LineWaiting {
			return l.wait(w, step.Op == store.OpTry, maxWaiters, standing.Retry)
		}
		return standing
	case store.OpLeave:
		l.remove(l.waiter(step.Ticket))
		if l.fence != 0 && l.ticket == step.Ticket {
			l.free()
		}
	case store.OpHold:
		l.heldUntil = max(l.heldUntil, l.set.now+step.Lease.Microseconds())
	case store.OpClearHold:
		l.heldUntil, l.stirred = 0, true
	default:
		l.settle()
		return l.changeHolding(step)
	}
	return store.Standing{Status: store.LineDone}
}

// keepPlace comes before the line is settled, so that a waiter is never dropped by its own step.
func (l *keyLine) keepPlace(step *store.Step, ear string) *contender {
	w := l.waiter(step.Ticket)
	if w == nil {
		w = &contender{key: l.key, ticket: step.Ticket, since: l.set.now, holder: step.Holder}
		if step.Skip {
			w.queue = skipQueue
		}
	}
	w.lease, w.patience, w.ear = step.Lease.Microseconds(), step.Place.Microseconds(), ear
	if w.deadline = l.set.now + w.patience; w.place != 0 {
		l.counts[w.queue] = max(l.counts[w.queue], 1) // in case the line's row was lost
		l.put(w)
	}
	return w
}

// join starts a ticket whose turn it is. Otherwise it says only when to ask again.
func (l *keyLine) join(w *contender) store.Standing {
	s, waiting := l.set, store.Standing{Status: store.LineWaiting}
	switch {
	case l.fence != 0 && l.ticket == w.ticket && !l.revoked:
		l.deadline, l.lease = s.now+w.lease, w.lease
		return store.Standing{Status: store.LineHeld, Fence: l.fence}
	case l.mode() == store.ModeOff:
		l.remove(w)
		return store.Standing{Status: store.LinePassed}
	case l.isTaken(w.queue):
		waiting.Retry = s.until(l.deadline)
		return waiting
	}
	if front := l.front(w.queue); front != nil && front.ticket != w.ticket {
		waiting.Retry = cmp.Or(s.until(front.deadline), soon)
		return waiting
	}
	if waiting.Retry = l.shutFor(w.queue); waiting.Retry > 0 {
		return waiting
	}
	l.remove(w)
	return l.start(w)
}

func (l *keyLine) start(w *contender) store.Standing {
	s := l.set
	if w.queue == skipQueue {
		s.countStart(l.key)
		return store.Standing{Status: store.LinePassed}
	}
	factor := s.jitter()
	if s.recordStart(l.key, factor); !l.isSerial(w.queue) {
		return store.Standing{Status: store.LinePassed}
	}
	l.grant(w, w.lease)
	l.factor = factor
	return store.Standing{Status: store.LineHeld, Fence: l.fence}
}

func (l *keyLine) wait(w *contender, isTry bool, maxWaiters int, retry time.Duration) store.Standing {
	isFull := func() bool { return maxWaiters > 0 && l.counts[w.queue] >= maxWaiters }
	if isFull() {
		l.front(w.queue)
	}
	ahead := l.ahead(w)
	switch {
	case isTry:
		l.remove(w)
		return store.Standing{Status: store.LineBusy, Retry: l.shutFor(w.queue), Ahead: ahead}
	case w.place == 0 && isFull():
		return store.Standing{Status: store.LineFull, Retry: l.shutFor(w.queue), Ahead: ahead}
	case w.place == 0:
		l.append(w)
	}
	return store.Standing{Status: store.LineWaiting, Fence: l.set.lastFence, Retry: retry, Ahead: ahead}
}

func (l *keyLine) changeHolding(step *store.Step) store.Standing {
	lost, done := store.Standing{Status: store.LineLost}, store.Standing{Status: store.LineDone}
	anyFence := step.Fence == 0 && (step.Op == store.OpRevoke || step.Op == store.OpEvict)
	switch {
	case l.fence == 0, step.Fence != l.fence && !anyFence, step.Op == store.OpRenew && l.revoked:
		return lost
	case step.Op == store.OpRenew:
		l.deadline = l.set.now + cmp.Or(step.Lease.Microseconds(), l.lease)
		return store.Standing{Status: store.LineHeld, Fence: l.fence}
	case step.Op == store.OpRevoke:
		l.revoked = true
		return done
	case step.Op == store.OpRelease && l.revoked:
		done = lost
	}
	l.free()
	return done
}
