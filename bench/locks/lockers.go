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
	"github.com/onelane-go/onelane/redisstore"
)

const (
	key   = "bench"
	lease = 30 * time.Second
)

// locker is one contender's client.
type locker struct {
	io.Closer
	lock func(context.Context) (release func() error, err error)
}

type connector func(ctx context.Context, addr string) (locker, error)

func connectOnelane(ctx context.Context, addr string) (locker, error) {
	store, err := redisstore.Open(ctx, "redis://"+addr)
	if err != nil {
		return locker{}, err
	}
	client, err := onelane.New(store, onelane.Config{})
	return locker{client, func(ctx context.Context) (func() error, error) {
		lock, err := client.Lock(ctx, key, onelane.WithLockLease(lease))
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
		mutex := redsync.New(goredis.NewPool(rdb)).NewMutex(key,
			redsync.WithExpiry(lease), redsync.WithTries(math.MaxInt), redsync.WithRetryDelay(retryDelay))
		release := func() error {
			_, err := mutex.Unlock()
			return err
		}
		return locker{rdb, func(ctx context.Context) (func() error, error) { return release, mutex.LockContext(ctx) }}, nil
	}
}
