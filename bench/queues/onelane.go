package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/redisstore"
)

const (
	concurrency = 500
	payloadSize = 100
	digits      = 10
)

// payload is a JSON string of 100 bytes that starts with a number.
func payload(n int) []byte {
	return fmt.Appendf(nil, `"%0*d%*s"`, digits, n, payloadSize-digits-2, "")
}

// workload is jobs numbered from 0, dealt out to its keys in turn.
type workload struct {
	jobs, keys int
	retain     bool
}

func (w workload) specs() []onelane.JobSpec {
	specs := make([]onelane.JobSpec, w.jobs)
	for n := range specs {
		specs[n] = onelane.JobSpec{Kind: "bench", Payload: payload(n)}
		if w.keys > 0 {
			specs[n].Key = "key:" + strconv.Itoa(n%w.keys)
		}
	}
	return specs
}

func (w workload) fill(ctx context.Context, client *onelane.Client, specs []onelane.JobSpec) error {
	if !w.retain {
		patch := onelane.QueuePatch{Retention: onelane.RetentionPatch{DoneCount: onelane.Set(0)}}
		if err := client.UpdateQueue(ctx, "", patch); err != nil {
			return err
		}
	}
	_, err := client.EnqueueMany(ctx, specs)
	return err
}

// work runs a worker until every job has been handled, and returns a function
// that stops it and checks the run.
func (w workload) work(ctx context.Context, client *onelane.Client) (check func() error, err error) {
	worker, err := client.NewWorker(onelane.WorkerConfig{Concurrency: concurrency})
	if err != nil {
		return nil, err
	}
	handled, turns := newCountdown(w.jobs), make([]atomic.Int64, w.keys)
	var disorder atomic.Int64
	worker.Handle("bench", func(_ context.Context, job *onelane.RawJob) error {
		defer handled.tick()
		n, err := strconv.Atoi(string(job.Payload[1 : 1+digits]))
		if w.keys > 0 && turns[n%w.keys].Add(1)-1 != int64(n/w.keys) {
			disorder.Add(1)
		}
		return err
	})
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() { stopped <- worker.Run(running) }()
	return func() error {
		stop()
		err := <-stopped
		queue, queueErr := client.Queue(ctx, "")
		if err = cmp.Or(err, queueErr); err == nil && (queue.Totals.Done != int64(w.jobs) || handled.left.Load() != 0 || disorder.Load() > 0) {
			err = fmt.Errorf("%d of %d jobs are done, and %d ran out of order", queue.Totals.Done, w.jobs, disorder.Load())
		}
		return err
	}, handled.wait(ctx)
}

func withClient(store *onelane.Store, err error, use func(*onelane.Client) error) error {
	if err != nil {
		return err
	}
	client, err := onelane.New(store, onelane.Config{})
	if err != nil {
		return err
	}
	return errors.Join(use(client), client.Close())
}

func (r redisRig) withClient(ctx context.Context, use func(*onelane.Client) error) error {
	store, err := redisstore.Open(ctx, "redis://"+r.Options().Addr)
	return withClient(store, err, use)
}

func (r redisRig) drain(w workload) func(context.Context) (reading, error) {
	return func(ctx context.Context) (got reading, err error) {
		err = r.withClient(ctx, func(client *onelane.Client) error {
			bytes, err := r.filled(ctx, w.jobs, func() error { return w.fill(ctx, client, w.specs()) })
			if err != nil {
				return err
			}
			var check func() error
			got, err = r.timed(ctx, w.jobs, func() (err error) {
				check, err = w.work(ctx, client)
				return err
			})
			got.bytes = bytes
			if err != nil {
				return err
			}
			return check()
		})
		return got, err
	}
}

func (r redisRig) enqueue(callers, batch int) func(context.Context) (reading, error) {
	return func(ctx context.Context) (got reading, err error) {
		calls := *jobs / batch
		specs := workload{jobs: calls * batch}.specs()
		if err := r.FlushAll(ctx).Err(); err != nil {
			return got, err
		}
		err = r.withClient(ctx, func(client *onelane.Client) (err error) {
			got, err = r.timed(ctx, len(specs), func() error {
				return inParallel(callers, calls, func(n int) error {
					_, err := client.EnqueueMany(ctx, specs[n*batch:][:batch])
					return err
				})
			})
			queue, queueErr := client.Queue(ctx, "")
			if err = cmp.Or(err, queueErr); err == nil && queue.Counts[onelane.StateWaiting] != int64(len(specs)) {
				err = fmt.Errorf("%d of %d jobs are waiting", queue.Counts[onelane.StateWaiting], len(specs))
			}
			return err
		})
		return got, err
	}
}
