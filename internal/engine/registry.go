package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

const queuePrefix = "queue/"

// recheckEvery is how often a queue in use is registered again, in case the store has lost its data.
const recheckEvery = 10 * time.Second

// Queue is an entry of the registry, which has a record for each queue.
type Queue struct {
	Name       string `json:"-"`
	Partitions int    `json:"partitions"`
}

func (q Queue) partition(index int) store.Partition {
	return store.Partition{Queue: q.Name, Index: index}
}

func (q Queue) partitionOf(key string) store.Partition {
	return q.partition(store.PartitionOf(key, q.Partitions))
}

func (q Queue) partitions() []store.Partition {
	partitions := make([]store.Partition, q.Partitions)
	for i := range partitions {
		partitions[i] = q.partition(i)
	}
	return partitions
}

type registration struct {
	queue      Queue
	checked    time.Time
	rechecking atomic.Bool
}

// Register returns a queue, and creates it if need be. It seldom calls the store.
func (e *Engine) Register(ctx context.Context, name string) (Queue, error) {
	s, err := e.Store()
	if err != nil {
		return Queue{}, err
	}
	cached, ok := e.queues.Load(name)
	if !ok {
		return e.register(ctx, Queue{name, s.DefaultPartitions()})
	}
	known := cached.(*registration)
	if time.Since(known.checked) < recheckEvery || !known.rechecking.CompareAndSwap(false, true) {
		return known.queue, nil
	}
	defer known.rechecking.Store(false)
	return e.register(ctx, known.queue)
}

func (e *Engine) register(ctx context.Context, wanted Queue) (Queue, error) {
	for {
		queue, err := e.FindQueue(ctx, wanted.Name)
		if err == nil && queue.Partitions == 0 {
			queue, err = e.createQueue(ctx, wanted)
		}
		if err != nil {
			return Queue{}, err
		}
		if queue.Partitions > 0 {
			e.queues.Store(queue.Name, &registration{queue: queue, checked: time.Now()})
			return queue, nil
		}
	}
}

// createQueue returns the zero Queue if someone else was first.
func (e *Engine) createQueue(ctx context.Context, queue Queue) (Queue, error) {
	value, err := json.Marshal(queue)
	if err != nil {
		return Queue{}, err
	}
	created, err := Write(ctx, e, func(ctx context.Context, s store.Store, call store.Call) (bool, error) {
		return s.SwapRecord(ctx, call, store.Record{Name: queuePrefix + queue.Name, Value: value})
	})
	if err != nil || !created {
		return Queue{}, err
	}
	if queue.Partitions > 1 { // or each would keep the whole queue's default count
		err = e.configureQueue(ctx, queue, store.Fields{store.DoneCount: "", store.FailedCount: ""})
	}
	return queue, err
}

// FindQueue reads a queue's record. An unknown queue has no partitions.
func (e *Engine) FindQueue(ctx context.Context, name string) (Queue, error) {
	record, err := Read(ctx, e, func(ctx context.Context, s store.Store) (store.Record, error) {
		return s.Record(ctx, queuePrefix+name)
	})
	if err != nil || record.Version == 0 {
		return Queue{Name: name}, err
	}
	return readQueue(name, record.Value)
}

// Queues returns every queue, by name.
func (e *Engine) Queues(ctx context.Context) ([]Queue, error) {
	var queues []Queue
	for after := ""; ; {
		records, err := Read(ctx, e, func(ctx context.Context, s store.Store) ([]store.Record, error) {
			return s.ScanRecords(ctx, queuePrefix, after, store.MaxBatch)
		})
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			queue, err := readQueue(strings.TrimPrefix(record.Name, queuePrefix), record.Value)
			if err != nil {
				return nil, err
			}
			queues, after = append(queues, queue), record.Name
		}
		if len(records) < store.MaxBatch {
			return queues, nil
		}
	}
}

func readQueue(name string, value []byte) (Queue, error) {
	queue := Queue{Name: name}
	if json.Unmarshal(value, &queue) != nil || queue.Partitions < 1 || queue.Partitions > store.MaxPartitions {
		return Queue{}, fmt.Errorf("queue %s: %w", name, errDamaged)
	}
	return queue, nil
}

// allPartitions returns the partitions of every queue.
func (e *Engine) allPartitions(ctx context.Context) ([]store.Partition, error) {
	queues, err := e.Queues(ctx)
	var partitions []store.Partition
	for _, queue := range queues {
		partitions = append(partitions, queue.partitions()...)
	}
	return partitions, err
}
