package engine

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// waiters holds all who wait for a job to finish. Those of one partition share a vigil.
type waiters struct {
	mu     sync.Mutex
	vigils map[store.Partition]*vigil
}

// vigil is one loop that asks which of its jobs have finished. It ends with its last waiter.
type vigil struct {
	waiting map[chan error]store.ID
	changed chan struct{}
}

// Wait returns a job once it has finished, or ErrNotFound once it is gone.
func (e *Engine) Wait(ctx context.Context, ref store.Ref) (*store.Job, error) {
	for {
		job, err := e.Job(ctx, ref)
		if err != nil || job.State.Finished() {
			return job, err
		}
		if err := e.awaitFinish(ctx, ref); err != nil {
			return nil, err
		}
	}
}

func (e *Engine) awaitFinish(ctx context.Context, ref store.Ref) error {
	finished := make(chan error, 1)
	e.waiters.mu.Lock()
	v := e.waiters.vigils[ref.Partition]
	if v == nil {
		v = &vigil{waiting: map[chan error]store.ID{}, changed: make(chan struct{}, 1)}
		e.waiters.vigils[ref.Partition] = v
		e.Go(func() { e.keepVigil(ref.Partition, v) })
	}
	v.waiting[finished] = ref.ID
	e.waiters.mu.Unlock()
	Poke(v.changed)

	defer func() {
		e.waiters.mu.Lock()
		defer e.waiters.mu.Unlock()
		if delete(v.waiting, finished); len(v.waiting) == 0 {
			Poke(v.changed)
		}
	}()
	select {
	case err := <-finished:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-e.life.Done():
		return store.ErrClosed
	}
}

func (e *Engine) keepVigil(p store.Partition, v *vigil) {
	hints, stop := e.store.Watch(p.FinishedTopic())
	defer stop()
	for {
		select {
		case <-hints:
		case <-v.changed:
		case <-time.After(fallbackWait):
		case <-e.life.Done():
			return
		}
		ids := e.waiters.awaited(p, v)
		if len(ids) == 0 {
			return
		}
		for batch := range slices.Chunk(ids, store.MaxBatch) {
			finished, err := Read(e.life, e, func(ctx context.Context, s store.Store) ([]store.ID, error) { return s.Finished(ctx, p, batch) })
			if e.waiters.release(v, finished, err); err != nil {
				break
			}
		}
		// A busy queue hints without pause; resting keeps the store's time for its jobs.
		Sleep(e.life, time.Millisecond+time.Duration(len(ids))*10*time.Microsecond)
	}
}

// awaited returns the jobs of a vigil, and retires it if there are none.
func (w *waiters) awaited(p store.Partition, v *vigil) []store.ID {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(v.waiting) == 0 {
		delete(w.vigils, p)
	}
	return slices.Compact(slices.SortedFunc(maps.Values(v.waiting), store.ID.Compare))
}

// release answers the waiters of the finished jobs or, after an error, all of them.
func (w *waiters) release(v *vigil, finished []store.ID, err error) {
	if len(finished) == 0 && err == nil {
		return
	}
	slices.SortFunc(finished, store.ID.Compare)
	w.mu.Lock()
	defer w.mu.Unlock()
	for waiter, id := range v.waiting {
		if _, found := slices.BinarySearchFunc(finished, id, store.ID.Compare); found || err != nil {
			waiter <- err
			delete(v.waiting, waiter)
		}
	}
}
