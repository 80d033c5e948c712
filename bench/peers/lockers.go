package main

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"

	"github.com/onelane-go/onelane"
)

const (
	lockKey = "bench"
	lease   = 30 * time.Second
)

// locker is one contender's client.
type locker struct {
	io.Closer
	lock func(context.Context) (release func() error, err error)
}

type connector func(ctx context.Context, addr string) (locker, error)

func connectOnelane(ctx context.Context, addr string) (locker, error) {
	client, err := redisClient(ctx, addr)
	return locker{client, func(ctx context.Context) (func() error, error) {
		lock, err := client.Lock(ctx, lockKey, onelane.WithLockLease(lease))
		if err != nil {
			return nil, err
		}
		return lock.Release, nil
	}}, err
}

func connectRedsync(retryDelay time.Duration) connector {
	return func(ctx context.Context, addr string) (locker, error) {
		rdb := redis.NewClient(&redis.Options{Addr: addr})
		if err := rdb.Ping(ctx).Err(); err != nil {
			return locker{}, errors.Join(err, rdb.Close())
		}
		mutex := newMutex(redsync.New(goredis.NewPool(rdb)), lockKey, retryDelay)
		release := func() error {
			_, err := mutex.Unlock()
			return err
		}
		return locker{rdb, func(ctx context.Context) (func() error, error) { return release, mutex.LockContext(ctx) }}, nil
	}
}

func newMutex(locks *redsync.Redsync, key string, retryDelay time.Duration) *redsync.Mutex {
	return locks.NewMutex(key, redsync.WithExpiry(lease), redsync.WithTries(math.MaxInt), redsync.WithRetryDelay(retryDelay))
}
