package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// An asynq server fetches one task at a time, so it is fastest as many small
// servers whose commands share pipelines.
const (
	asynqServers     = 50
	asynqConcurrency = concurrency / asynqServers
)

func (r redisRig) withPipelines(use func(redis.UniversalClient) error) error {
	client := redis.NewClient(&redis.Options{Addr: r.Options().Addr})
	defer client.Close()
	pipelined, err := client.AutoPipeline()
	if err != nil {
		return err
	}
	return use(pipelined)
}

func (r redisRig) asynqEnqueue(ctx context.Context) (got reading, err error) {
	task := asynq.NewTask("bench", payload(0))
	bytes, err := r.filled(ctx, *jobs, func() error {
		return r.withPipelines(func(rdb redis.UniversalClient) (err error) {
			client := asynq.NewClientFromRedisClient(rdb)
			got, err = r.timed(ctx, *jobs, func() error {
				return inParallel(64, *jobs, func(int) error {
					_, err := client.EnqueueContext(ctx, task)
					return err
				})
			})
			return err
		})
	})
	got.bytes = bytes
	return got, err
}

func (r redisRig) asynqDrain(ctx context.Context) (got reading, err error) {
	filled, err := r.asynqEnqueue(ctx)
	if err != nil {
		return got, err
	}
	handled := newCountdown(*jobs)
	handler := asynq.HandlerFunc(func(context.Context, *asynq.Task) error {
		handled.tick()
		return nil
	})
	config := asynq.Config{Concurrency: asynqConcurrency, TaskCheckInterval: 10 * time.Millisecond, LogLevel: asynq.FatalLevel}
	err = r.withPipelines(func(rdb redis.UniversalClient) (err error) {
		var servers []*asynq.Server
		got, err = r.timed(ctx, *jobs, func() error {
			for range asynqServers {
				servers = append(servers, asynq.NewServerFromRedisClient(rdb, config))
				if err := servers[len(servers)-1].Start(handler); err != nil {
					return err
				}
			}
			return handled.wait(ctx)
		})
		var stopping sync.WaitGroup
		for _, server := range servers {
			stopping.Go(server.Shutdown)
		}
		stopping.Wait()
		return err
	})
	if left := handled.left.Load(); err == nil && left != 0 {
		err = fmt.Errorf("handled %d tasks too many", -left)
	}
	got.bytes = filled.bytes
	return got, err
}
