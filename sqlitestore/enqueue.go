package sqlitestore

import (
	"bytes"
	"context"
	"crypto/rand"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// Sequence numbers are counted for the whole file, so that one is enough to find a job's row.
const jobCounter = "jobs"

// DefaultPartitions is one: a file has one writer at a time, so more would gain nothing.
func (db *database) DefaultPartitions() int { return 1 }

func (db *database) Enqueue(ctx context.Context, call store.Call, ref store.Partition, jobs []store.NewJob, requestWindow time.Duration) ([]store.Answer, error) {
	var salt store.Salt
	rand.Read(salt[:])
	keys := make([]string, len(jobs))
	for i := range jobs {
		keys[i] = jobs[i].Key
	}
	return write(ctx, db, func(t *tx) (answers []store.Answer) {
		t.transition(ref, call, answerFields(&answers), func(p *partition) {
			p.loadLanes(keys...)
			a := admission{partition: p, salt: salt, lastSeq: t.counter(jobCounter), requestWindow: requestWindow.Microseconds()}
			answers = make([]store.Answer, len(jobs))
			for i := range jobs {
				answers[i] = a.admit(&jobs[i])
			}
			t.setCounter(jobCounter, a.lastSeq)
		})
		return answers
	})
}

// admission is one call to Enqueue.
type admission struct {
	*partition
	salt          store.Salt
	lastSeq       int64
	requestWindow int64
}

func (a *admission) admit(n *store.NewJob) store.Answer {
	if n.RequestID == "" {
		return a.admitNew(n)
	}
	if r := a.one("SELECT job, digest FROM requests WHERE part = ? AND key = ? AND id = ? AND expires > ?",
		a.id, n.Key, n.RequestID, a.now); r != nil {
		if !bytes.Equal(r.bytes(1), n.Digest[:]) {
			return store.Answer{Code: store.RequestReused, ID: idOf(r, 0)}
		}
		return store.Answer{Code: store.Duplicate, ID: idOf(r, 0)}
	}
	answer := a.admitNew(n)
	if answer.Code != store.KeyBusy && answer.Code != store.LaneFull {
		a.exec("REPLACE INTO requests VALUES (?, ?, ?, ?, ?, ?)",
			a.id, n.Key, n.RequestID, answer.ID[:], n.Digest[:], a.now+a.requestWindow)
	}
	return answer
}

// admitNew makes the checks that follow the request id's.
func (a *admission) admitNew(n *store.NewJob) store.Answer {
	if id, owner := a.dedupOwner(&n.Spec); !id.IsZero() {
		if owner == nil || owner.spec.DedupMode != store.Debounce || n.DedupMode != store.Debounce {
			return store.Answer{Code: store.Duplicate, ID: id}
		}
		a.debounce(owner, n)
		return store.Answer{Code: store.Replaced, ID: id}
	}
	if l := a.lane(n.Key); l != nil {
		if n.Exclusive && a.isBusy(l, 1) {
			return store.Answer{Code: store.KeyBusy, ID: a.head(l)}
		}
		if limit := a.policy(n.Key).maxBacklog; limit > 0 && a.isBusy(l, limit) {
			return store.Answer{Code: store.LaneFull}
		}
	}
	return store.Answer{ID: a.create(n)}
}

// isBusy reports whether a key has as many unfinished jobs as limit. Jobs that are gone refuse nothing.
func (p *partition) isBusy(l *lane, limit int) bool {
	if l.unfinished() >= limit {
		p.mendLane(l)
	}
	return l.unfinished() >= limit
}

func (a *admission) dueTime(n *store.NewJob) int64 {
	due := a.now + max(0, n.Delay.Microseconds())
	if !n.RunAt.IsZero() {
		due = max(due, n.RunAt.UnixMicro())
	}
	if n.DedupMode == store.Debounce {
		due = max(due, a.now+n.Window.Microseconds())
	}
	return due
}

func (a *admission) create(n *store.NewJob) store.ID {
	a.lastSeq = max(a.lastSeq+1, a.now)
	j := &job{id: store.NewID(a.lastSeq, a.salt), spec: n.Spec, created: a.now}
	j.spec.Body = nil
	j.body.set(n.Body)
	if n.Held {
		j.setDue(a.now) // for the start deadline
		j.due, j.held, j.bornHeld = 0, true, true
	} else {
		j.setDue(a.dueTime(n))
	}
	a.jobs[j.seq()] = j
	switch {
	case n.DedupMode == store.Throttle:
		a.takeDedup(j, a.now+n.Window.Microseconds())
	case n.DedupID != "":
		a.takeDedup(j, 0)
	}
	a.schedule(j)
	return j.id
}

func (a *admission) debounce(owner *job, n *store.NewJob) {
	a.touch(owner)
	owner.body.set(n.Body)
	owner.spec.RequestID = n.RequestID
	if owner.shelf != store.Scheduled || owner.held {
		return
	}
	due := a.dueTime(n)
	if n.MaxWait > 0 {
		due = min(due, max(owner.created+n.MaxWait.Microseconds(), owner.due))
	}
	a.reschedule(owner, due)
}
