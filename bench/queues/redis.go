package main

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// redisRig is the one Redis that every system runs on.
type redisRig struct{ *redis.Client }

func (r redisRig) info(ctx context.Context, section string, fields ...string) (sum float64) {
	for _, values := range r.InfoMap(ctx, section).Val() {
		for _, field := range fields {
			value, _ := strconv.ParseFloat(values[field], 64)
			sum += value
		}
	}
	return sum
}

// filled empties Redis, runs fill, and returns the memory that each job then takes.
func (r redisRig) filled(ctx context.Context, jobs int, fill func() error) (float64, error) {
	if err := r.FlushAll(ctx).Err(); err != nil {
		return 0, err
	}
	memory := func() float64 {
		return r.info(ctx, "memory", "used_memory") - r.info(ctx, "memory", "mem_clients_normal")
	}
	before := memory()
	err := fill()
	return (memory() - before) / float64(jobs), err
}

// timed measures work on a number of jobs.
func (r redisRig) timed(ctx context.Context, jobs int, work func() error) (reading, error) {
	cpu := func() float64 { return r.info(ctx, "cpu", "used_cpu_sys", "used_cpu_user") }
	cpuBefore, start := cpu(), time.Now()
	err := work()
	took := time.Since(start)
	return reading{rate: float64(jobs) / took.Seconds(), redisCPU: (cpu() - cpuBefore) * 1e6 / float64(jobs)}, err
}

// inParallel makes calls numbered from 0, from a number of goroutines.
func inParallel(callers, calls int, call func(n int) error) error {
	var next atomic.Int64
	var group errgroup.Group
	for range callers {
		group.Go(func() error {
			for n := int(next.Add(1)); n <= calls; n = int(next.Add(1)) {
				if err := call(n - 1); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// countdown tells when a number of handlers have run.
type countdown struct {
	left atomic.Int64
	done chan struct{}
}

func newCountdown(n int) *countdown {
	c := &countdown{done: make(chan struct{})}
	c.left.Store(int64(n))
	return c
}

func (c *countdown) tick() {
	if c.left.Add(-1) == 0 {
		close(c.done)
	}
}

func (c *countdown) wait(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	select {
	case <-c.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
