package main

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	gomemcache "github.com/bradfitz/gomemcache/memcache"
	"golang.org/x/sync/errgroup"

	"github.com/onelane-go/onelane/bench/internal/rig"
	"github.com/onelane-go/onelane/php/memcache"
)

const (
	cachedKeys   = 1000
	cacheTimeout = 10 * time.Second
)

// getter fetches one key's bytes.
type getter func(key string) ([]byte, error)

func cacheClients(callers int) []entrant {
	return []entrant{
		{"onelane", false, func(ctx context.Context, t trial) (reading, error) {
			return withCache(ctx, func(_ *net.TCPAddr, client *memcache.Client, keys []string) (reading, error) {
				return getFor(t.length(), callers, keys, func(key string) ([]byte, error) {
					item, err := client.GetItem(ctx, key)
					return item.Value, err
				})
			})
		}},
		{"gomemcache", true, func(ctx context.Context, t trial) (reading, error) {
			return withCache(ctx, func(addr *net.TCPAddr, _ *memcache.Client, keys []string) (reading, error) {
				client := gomemcache.New(addr.String())
				client.Timeout = cacheTimeout
				client.MaxIdleConns = callers // its default of 2 would make it reconnect all the time
				defer client.Close()
				return getFor(t.length(), callers, keys, func(key string) ([]byte, error) {
					item, err := client.Get(key)
					if err != nil {
						return nil, err
					}
					return item.Value, nil
				})
			})
		}},
	}
}

// withCache starts a memcached, in which each key has the payload of its index.
func withCache(ctx context.Context, use func(*net.TCPAddr, *memcache.Client, []string) (reading, error)) (reading, error) {
	server, err := rig.Start(ctx, func(port string) []string {
		return []string{"memcached", "-l", "127.0.0.1", "-p", port, "-U", "0", "-u", "root"}
	})
	if err != nil {
		return nil, err
	}
	defer server.Stop()
	client, err := memcache.New(memcache.Config{
		Extension: memcache.Memcache,
		Servers:   []memcache.Server{{Host: server.Addr.IP.String(), Port: server.Addr.Port}},
		Timeout:   cacheTimeout,
	})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	keys := make([]string, cachedKeys)
	for i := range keys {
		keys[i] = "user:" + strconv.Itoa(i)
		if err := client.Set(ctx, keys[i], payload(i), 0); err != nil {
			return nil, err
		}
	}
	return use(server.Addr, client, keys)
}

func getFor(length time.Duration, callers int, keys []string, get getter) (reading, error) {
	var total atomic.Int64
	var over atomic.Bool
	var group errgroup.Group
	start := time.Now()
	time.AfterFunc(length, func() { over.Store(true) })
	for caller := range callers {
		group.Go(func() error {
			gets := 0
			for ; !over.Load(); gets++ {
				i := (caller*17 + gets) % len(keys)
				if value, err := get(keys[i]); err != nil || numberOf(value) != i {
					return errors.Join(errors.New("a get did not return its value"), err)
				}
			}
			total.Add(int64(gets))
			return nil
		})
	}
	err := group.Wait()
	return reading{getRate: float64(total.Load()) / time.Since(start).Seconds()}, err
}
