package jobs

import (
	"context"
	"errors"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/engine/queues"
	"github.com/onelane-go/onelane/internal/store"
)

// Place chooses an entry's partition, for a call that any process may make later.
func (j *Jobs) Place(ctx context.Context, entry *Entry, turn int) (store.Partition, error) {
	queue, err := j.queues.Register(ctx, entry.Queue)
	if err != nil {
		return store.Partition{}, err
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
		if errors.Is(err, store.ErrSealed) && p.Index >= queue.Partitions { // nothing will open it
			return nil
		}
		return err
	})
	return answers, err
}
