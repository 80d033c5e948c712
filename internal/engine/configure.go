package engine

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// sharedCounts are the settings that partitions share out, with their defaults.
var sharedCounts = store.Fields{
	store.DoneCount:   strconv.Itoa(store.DefaultDoneCount),
	store.FailedCount: strconv.Itoa(store.DefaultFailedCount),
}

// ConfigureQueue patches a queue's own fields in every partition.
func (e *Engine) ConfigureQueue(ctx context.Context, name string, patch store.Fields) error {
	queue, err := e.FindQueue(ctx, name)
	if err != nil {
		return err
	}
	if queue.Partitions == 0 {
		queue.Partitions = e.store.DefaultPartitions()
	}
	if err := checkQueueLimits(queue, patch); err != nil { // before the queue is created in vain
		return err
	}
	if queue, err = e.register(ctx, queue); err != nil || len(patch) == 0 {
		return err
	}
	return e.configureQueue(ctx, queue, patch)
}

func (e *Engine) configureQueue(ctx context.Context, queue Queue, patch store.Fields) error {
	err := checkQueueLimits(queue, patch)
	for i := 0; i < queue.Partitions && err == nil; i++ {
		err = e.configure(ctx, queue.partition(i), []string{""}, shareOf(patch, i, queue.Partitions))
	}
	return err
}

func checkQueueLimits(queue Queue, patch store.Fields) error {
	const problem = "cannot be set for a whole queue of %d partitions; limit its keys instead"
	switch {
	case queue.Partitions > 1 && patch.Int(store.QueueConcurrency, 0) > 0:
		return limits.Invalid("concurrency", problem, queue.Partitions)
	case queue.Partitions > 1 && patch.Int(store.QueueRateCount, 0) > 0:
		return limits.Invalid("rate", problem, queue.Partitions)
	}
	return nil
}

// shareOf is the patch for one partition. Unless a count is zero, each keeps at least one job.
func shareOf(patch store.Fields, index, partitions int) store.Fields {
	if partitions == 1 {
		return patch
	}
	share := maps.Clone(patch)
	for field := range sharedCounts {
		total := patch.Int(field, sharedCounts.Int(field, 0))
		if _, patched := patch[field]; patched && total > 0 {
			share[field] = strconv.FormatInt(max((total+int64(index))/int64(partitions), 1), 10)
		}
	}
	return share
}

// ConfigureKeys patches the policy of each key.
func (e *Engine) ConfigureKeys(ctx context.Context, name string, keys []string, patch store.Fields) error {
	queue, err := e.Register(ctx, name)
	if err != nil || len(patch) == 0 {
		return err
	}
	shares := make([][]string, queue.Partitions)
	for _, key := range keys {
		index := queue.partitionOf(key).Index
		shares[index] = append(shares[index], key)
	}
	for index, share := range shares {
		for batch := range slices.Chunk(share, store.MaxBatch) {
			if err := e.configure(ctx, queue.partition(index), batch, patch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Engine) configure(ctx context.Context, p store.Partition, keys []string, patch store.Fields) error {
	return e.Send(ctx, func(ctx context.Context, call store.Call) error { return e.store.Configure(ctx, call, p, keys, patch) })
}

// QueueStats sums up the partitions of a queue.
func (e *Engine) QueueStats(ctx context.Context, queue Queue) (store.Stats, error) {
	sum, err := e.stats(ctx, queue.partition(0))
	for i := 1; i < queue.Partitions && err == nil; i++ {
		var part store.Stats
		part, err = e.stats(ctx, queue.partition(i))
		addStats(&sum, part)
	}
	return sum, err
}

func (e *Engine) stats(ctx context.Context, p store.Partition) (store.Stats, error) {
	return Read(ctx, e, func(ctx context.Context, s store.Store) (store.Stats, error) { return s.Stats(ctx, p) })
}

func addStats(sum *store.Stats, part store.Stats) {
	for state, count := range part.Counts {
		sum.Counts[state] += count
	}
	if sum.OldestDue.IsZero() || !part.OldestDue.IsZero() && part.OldestDue.Before(sum.OldestDue) {
		sum.OldestDue = part.OldestDue
	}
	sum.Totals.Started += part.Totals.Started
	sum.Totals.Done += part.Totals.Done
	sum.Totals.Failed += part.Totals.Failed
	sum.Totals.WaitedSeconds += part.Totals.WaitedSeconds
	for field := range sharedCounts {
		fallback := sharedCounts.Int(field, 0)
		total := sum.Fields.Int(field, fallback) + part.Fields.Int(field, fallback)
		sum.Fields = sum.Fields.Patched(store.Fields{field: strconv.FormatInt(total, 10)})
	}
}
