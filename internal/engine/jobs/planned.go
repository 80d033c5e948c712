package jobs

import (
	"context"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/engine/queues"
	"github.com/onelane-go/onelane/internal/store"
)

// Placer chooses partitions, for calls that any process may make later. It looks
// at each queue once, so the jobs of a key stay together even if the queue is made anew meanwhile.
type Placer struct {
	registry *queues.Registry
	seen     map[string]queues.Queue
}

// NewPlacer returns a placer for one plan.
func (j *Jobs) NewPlacer() Placer { return Placer{j.queues, map[string]queues.Queue{}} }

// Place chooses an entry's partition.
func (p Placer) Place(ctx context.Context, entry *Entry, turn int) (_ store.Partition, err error) {
	queue, seen := p.seen[entry.Queue]
	if !seen {
		if queue, err = p.registry.Register(ctx, entry.Queue); err != nil {
			return store.Partition{}, err
		}
		p.seen[entry.Queue] = queue
	}
	return place(queue, &entry.Job, turn), nil
}

// EnqueuePlaced makes a call to the partition that Place chose, and returns the answers of whoever
// made it first. If the queue has come back with other partitions, it uses the call up with no jobs.
func (j *Jobs) EnqueuePlaced(ctx context.Context, call store.Call, p store.Partition, jobs []store.NewJob) (answers []store.Answer, err error) {
	err = j.queues.Use(ctx, p.Queue, func(queue queues.Queue) (err error) {
		sent := jobs
		for i := range jobs {
			if place(queue, &jobs[i], p.Index) != p {
				sent = nil
			}
		}
		answers, err = calls.Read(ctx, j.caller, func(ctx context.Context, s store.Store) ([]store.Answer, error) {
			return s.Enqueue(ctx, call, p, sent, j.caller.RequestWindow)
		})
		return err
	})
	return answers, err
}
