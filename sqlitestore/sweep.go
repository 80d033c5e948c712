package sqlitestore

import (
	"context"

	"github.com/onelane-go/onelane/internal/store"
)

// patrolSize is how many lanes each Sweep checks for damage.
const patrolSize = 100

func (db *database) Sweep(ctx context.Context, ref store.Partition) (store.Swept, error) {
	stored, _ := db.patrols.Load(ref)
	from, _ := stored.(string)
	var reached string
	swept, err := readOrWrite(ctx, db, func(t *tx) store.Swept {
		p := t.openPartition(ref)
		p.catchUp()
		reached = p.patrol(from)
		more := p.forget()
		swept := store.Swept{Repairs: p.repairs, Lapsed: p.lapsed, More: more || p.behind}
		p.repairs, p.lapsed = 0, 0
		p.save()
		return swept
	})
	if reached == "" {
		db.patrols.Delete(ref)
	} else {
		db.patrols.Store(ref, reached)
	}
	return swept, err
}

// forget drops a batch of each thing that has run out, and reports whether there may be more.
func (p *partition) forget() (more bool) {
	for _, left := range []bool{
		p.trim(store.Done), p.trim(store.Failed), p.trim(store.Cancelled),
		p.forgetIDs("requests"), p.forgetIDs("dedups"), p.forgetPaces(), p.forgetReplies(),
	} {
		more = more || left
	}
	return more
}

// trim applies retention to a batch of the oldest jobs in a state, and reports whether there are more.
func (p *partition) trim(state store.State) bool {
	age, count := p.retention(state)
	if p.counts[state] > count {
		p.mendCount(state, batchSize) // a count that is too high would cost jobs
	}
	p.flushJobs()
	dropped := 0
	for r := range p.each(selectJobs+"WHERE part = ? AND shelf = ? ORDER BY at, seq", p.id, int(state)) {
		if p.counts[state] <= count && r.int(3) > p.now-age {
			break
		}
		if dropped++; dropped > batchSize {
			return true
		}
		p.shelve(p.adopt(r), 0)
	}
	return false
}

// patrol mends the lanes that follow a key, and returns the key to go on from.
func (p *partition) patrol(after string) string {
	p.mendCount(store.Running, 20*batchSize) // the one count that can block a queue
	slots := 0
	for i, l := range p.lanesAfter(after, patrolSize) {
		p.mendLane(l)
		p.mendPlace(l)
		if slots += len(l.started); slots >= batchSize || i == patrolSize-1 {
			return l.key
		}
	}
	return ""
}

func (db *database) RaiseFence(ctx context.Context, ref store.Partition, floor int64) error {
	return db.writer.do(ctx, func(t *tx) {
		p := t.openPartition(ref)
		p.lastFence = max(p.lastFence, floor)
		p.save()
	})
}
