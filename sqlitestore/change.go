package sqlitestore

import (
	"context"

	"github.com/onelane-go/onelane/internal/store"
)

func (db *database) Change(ctx context.Context, call store.Call, ref store.Partition, action store.Action, ids []store.ID) ([]store.Answer, error) {
	return write(ctx, db, func(t *tx) (answers []store.Answer) {
		t.transition(ref, call, answerFields(&answers), func(p *partition) {
			p.loadLanesOf(loadNamed(p, ids, itself))
			for _, id := range ids {
				answers = append(answers, p.change(action, p.job(id)))
			}
		})
		return answers
	})
}

func (p *partition) change(action store.Action, j *job) store.Answer {
	cancel := action == store.Cancel || action == store.ForceCancel
	switch {
	case j == nil:
		return store.Answer{Code: store.NotFound}
	case cancel && j.shelf == store.Cancelled:
	case cancel && !j.shelf.Finished():
		p.cancel(j, action == store.ForceCancel)
	case action == store.Retry && j.shelf.Finished():
		return p.retry(j)
	case action == store.Promote && j.shelf == store.Scheduled:
		p.reschedule(j, p.now)
	case action == store.Promote && j.shelf == store.Retrying:
		p.runAgain(j, 0, back)
	case action == store.Delete && j.shelf != store.Running:
		p.delete(j)
	default:
		return store.Answer{Code: store.WrongState, ID: j.id}
	}
	return store.Answer{ID: j.id}
}

func (p *partition) cancel(j *job, force bool) {
	if j.shelf == store.Running {
		p.hint(p.ref.CancelTopic())
		if !force {
			if j.cancelRequested == 0 {
				j.cancelRequested = p.now
				p.touch(j)
			}
			return
		}
		p.endAttempt(j)
	}
	p.finish(j, store.Cancelled, store.ReasonRequested, back)
}

func (p *partition) retry(j *job) store.Answer {
	l, halts := p.lane(j.spec.Key), j.shelf == halting
	var owner store.ID
	if j.spec.DedupMode == store.Unique {
		owner, _ = p.dedupOwner(&j.spec)
	}
	switch {
	case halts:
	case !owner.IsZero():
		return store.Answer{Code: store.Duplicate, ID: owner}
	case j.spec.Exclusive && l != nil && p.isBusy(l, 1):
		return store.Answer{Code: store.KeyBusy, ID: p.head(l)}
	}
	if j.spec.DedupMode == store.Unique && owner.IsZero() {
		p.takeDedup(j, 0)
	}
	j.failures, j.lostLeases, j.reason, j.finished, j.unhandledSince, j.bornHeld = 0, 0, "", 0, 0, false
	j.progress.set(nil)
	j.result.set(nil)
	j.setDue(p.now)
	if halts {
		p.putFirst(j, l)
	} else {
		p.schedule(j)
	}
	return store.Answer{ID: j.id}
}

// putFirst makes the job that halts a lane its first started one.
func (p *partition) putFirst(j *job, l *lane) {
	if len(l.started) > 0 {
		j.position = min(j.position, l.started[0].turn-1)
	}
	if l.size() == 0 {
		l.since = p.now
	}
	if l.haltedBy == j.id {
		l.haltedBy = store.ID{}
	}
	p.keepSlot(j, store.Waiting, back)
}

func (p *partition) delete(j *job) {
	var l *lane
	if !j.shelf.Finished() {
		l = p.leave(j)
	} else if j.shelf == halting {
		l = p.lane(j.spec.Key)
		p.endHalt(l)
	}
	p.freeDedup(j)
	p.shelve(j, 0)
	if l != nil {
		p.look(l, back)
	}
	p.wakeWaiters = true
}

func (db *database) Configure(ctx context.Context, call store.Call, ref store.Partition, keys []string, patch store.Fields) error {
	paused, patched := patch[store.Paused]
	resumes := patched && paused != "1"
	return db.writer.do(ctx, func(t *tx) {
		t.transition(ref, call, func(*codec) {}, func(p *partition) {
			p.loadLanes(keys...)
			for _, key := range keys {
				p.configure(key, patch)
				if l := p.lane(key); l != nil {
					if resumes && l.halted() {
						p.endHalt(l)
					}
					p.look(l, back)
					continue
				}
				p.reviewAfter, p.wakeClaimers = "", true
				p.reviewLanes()
			}
		})
	})
}
