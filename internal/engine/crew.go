package engine

import (
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// crew is a worker's goroutines. None has a fixed role: the one that finishes a
// job also settles it and runs the next, so a busy lane costs no hand-over.
//
// Before a member takes on a task, which may block, it calls one more member if
// work is left. That one does the same, so slow handlers soon all have their
// own goroutine, while quick ones are run back to back by a few.
type crew struct {
	unstarted []*Attempt
	members   sync.WaitGroup
	called    sync.Cond
	idle      int
	calling   bool // a member has been called, and has yet to look for work
	dismissed bool
}

// recruit calls a member if there is work. The mutex is held.
func (w *worker) recruit(now time.Time) {
	if w.calling || w.dismissed {
		return
	}
	if len(w.unstarted) == 0 {
		if s, _ := w.dueSource(now); s == nil {
			return
		}
	}
	w.calling = true
	if w.idle == 0 {
		w.members.Go(w.serve)
		return
	}
	w.idle--
	w.called.Signal()
}

func (w *worker) serve() {
	w.mu.Lock()
	w.calling = false
	for now := time.Now(); !w.dismissed; {
		if s, want := w.dueSource(now); s != nil {
			w.exchange(s, want, now)
			now = time.Now()
		} else if len(w.unstarted) > 0 {
			now = w.runNext(now)
		} else {
			w.idle++
			w.called.Wait()
			w.calling, now = false, time.Now()
		}
	}
	w.mu.Unlock()
}

// runNext runs one handler, and returns when it ended. The mutex is held, except meanwhile.
func (w *worker) runNext(now time.Time) time.Time {
	a := w.unstarted[0]
	w.unstarted[0], w.unstarted = nil, w.unstarted[1:]
	if !now.Before(a.clock.lostAt()) {
		a.cancel(ErrLeaseLost) // the keeper is late, as after a freeze
	}
	w.recruit(now)
	w.mu.Unlock()
	a.run(func(outcome store.Outcome, goroutineEnds bool) {
		now = time.Now()
		w.finish(a, outcome, now)
		if goroutineEnds {
			w.recruit(now)
			w.mu.Unlock()
		}
	})
	return now
}

// finish locks the mutex, and lines an attempt up to be settled.
func (w *worker) finish(a *Attempt, outcome store.Outcome, now time.Time) {
	a.cancel(nil)
	w.mu.Lock()
	w.unwatch(a)
	a.conclude(outcome, now)
	// A completion is worth sending even so: the store may still take it, and spare a second run.
	if lost := a.lost || !now.Before(a.clock.lostAt()); !lost || outcome.Verdict == store.Complete {
		a.source.addEnded(a, now)
		return
	}
	w.mu.Unlock()
	w.reportSettled(a, 0)
	w.mu.Lock()
	w.release(a.source, 1)
}

// reportSettled tells of an attempt that has ended, and so is no longer changed by others.
func (w *worker) reportSettled(a *Attempt, state store.State) {
	if state == 0 && !a.lost {
		w.engine.reportLoss(&a.Claim)
	}
	w.engine.reportEnd(&a.Claim, a.outcome.Verdict, state, a.took, a.err)
}

// dismiss ends the crew, and waits for it unless a member is stuck in a handler.
func (w *worker) dismiss(stuck bool) {
	w.mu.Lock()
	w.dismissed = true
	w.called.Broadcast()
	for _, s := range w.sources {
		s.timer.Stop()
	}
	w.mu.Unlock()
	if !stuck {
		w.members.Wait()
	}
}
