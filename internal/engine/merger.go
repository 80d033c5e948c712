package engine

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// maxInFlight calls to a partition keep the store busy while the next batch gathers.
const maxInFlight = 2

// merger joins concurrent enqueues to one partition into one store call. It has
// no timer: a batch is whatever gathered while earlier calls were in flight.
type merger struct {
	engine    *Engine
	partition store.Partition

	mu       sync.Mutex
	flushers int
	pending  []*submission // empty unless there is a flusher
}

type submission struct {
	jobs     []store.NewJob
	deadline time.Time

	done    chan struct{}
	answers []store.Answer
	err     error
}

func (e *Engine) merger(p store.Partition) *merger {
	m, ok := e.mergers.Load(p)
	if !ok {
		m, _ = e.mergers.LoadOrStore(p, &merger{engine: e, partition: p})
	}
	return m.(*merger)
}

// submit enqueues jobs that fit in one call.
func (m *merger) submit(ctx context.Context, jobs []store.NewJob) ([]store.Answer, error) {
	if err := m.engine.ended(ctx); err != nil {
		return nil, err
	}
	deadline := time.Now().Add(m.engine.OutageWindow)
	m.mu.Lock()
	if m.flushers < maxInFlight {
		m.flushers++
		m.mu.Unlock()
		defer m.handOver()
		return m.send(ctx, deadline, jobs)
	}
	s := &submission{jobs: jobs, deadline: deadline, done: make(chan struct{})}
	m.pending = append(m.pending, s)
	m.mu.Unlock()

	select {
	case <-s.done:
		return s.answers, s.err
	case <-ctx.Done():
		m.withdraw(func(other *submission) bool { return other == s }, ctx.Err())
		return nil, ctx.Err()
	}
}

// handOver ends a caller's turn as a flusher, and leaves what has gathered to a goroutine.
func (m *merger) handOver() {
	if batch := m.take(); batch != nil && !m.engine.Go(func() { m.flush(batch) }) {
		m.flush(batch) // fails them at once
	}
}

// take returns the next batch; or nil, and then the caller is a flusher no more.
func (m *merger) take() []*submission {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.pending) == 0 {
		m.flushers--
		return nil
	}
	n, jobs, bytes := 0, 0, 0
	for ; n < len(m.pending); n++ {
		next := m.pending[n].jobs
		for i := range next {
			bytes += jobSize(&next[i])
		}
		if jobs += len(next); n > 0 && (jobs > store.MaxBatch || bytes > store.MaxBatchBytes) {
			break
		}
	}
	batch := slices.Clone(m.pending[:n])
	m.pending = slices.Delete(m.pending, 0, n)
	return batch
}

func (m *merger) flush(batch []*submission) {
	for ; batch != nil; batch = m.take() {
		answers, err := m.send(m.engine.life, batch[len(batch)-1].deadline, jobsOf(batch))
		for _, s := range batch {
			if s.err = err; err == nil {
				s.answers, answers = answers[:len(s.jobs)], answers[len(s.jobs):]
			}
			close(s.done)
		}
		runtime.Gosched() // lets the callers just answered join the next batch
	}
}

func jobsOf(batch []*submission) []store.NewJob {
	if len(batch) == 1 {
		return batch[0].jobs
	}
	count := 0
	for _, s := range batch {
		count += len(s.jobs)
	}
	jobs := make([]store.NewJob, 0, count)
	for _, s := range batch {
		jobs = append(jobs, s.jobs...)
	}
	return jobs
}

func (m *merger) send(ctx context.Context, deadline time.Time, jobs []store.NewJob) (answers []store.Answer, err error) {
	err = m.engine.sendUntil(ctx, deadline, nil, func(ctx context.Context, call store.Call) (err error) {
		answers, err = m.engine.store.Enqueue(ctx, call, m.partition, jobs, m.engine.RequestWindow)
		return err
	})
	if errors.Is(err, store.ErrUnavailable) && ctx.Err() == nil {
		// Those in line have sat through the same outage, and need not each wait out a try.
		now := time.Now()
		m.withdraw(func(s *submission) bool { return now.After(s.deadline) }, err)
	}
	return answers, err
}

// withdraw fails the chosen submissions that have not been sent.
func (m *merger) withdraw(chosen func(*submission) bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pending = slices.DeleteFunc(m.pending, func(s *submission) bool {
		if !chosen(s) {
			return false
		}
		s.err = err
		close(s.done)
		return true
	})
}
