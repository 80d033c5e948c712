// Command memcache compares the gets a second of php/memcache with those of
// gomemcache, on a memcached that it starts on loopback.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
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
	keyCount    = 1000
	valueSize   = 100
	runs        = 3
	mostCallers = 64
	timeout     = 10 * time.Second
)

// getter fetches one key's bytes.
type getter func(key string) ([]byte, error)

func main() {
	length := flag.Duration("time", 2*time.Second, "length of each run")
	flag.Parse()
	rig.Main(func(ctx context.Context) error { return compare(ctx, *length) })
}

func compare(ctx context.Context, length time.Duration) error {
	server, err := rig.Start(ctx, func(port string) []string {
		return []string{"memcached", "-l", "127.0.0.1", "-p", port, "-U", "0", "-u", "root"}
	})
	if err != nil {
		return err
	}
	defer server.Stop()
	addr := server.Addr
	ours, err := newClient(ctx, addr)
	if err != nil {
		return err
	}
	defer ours.Close()
	theirs := gomemcache.New(addr.String())
	theirs.Timeout = timeout
	theirs.MaxIdleConns = mostCallers // its default of 2 would make it reconnect all the time
	defer theirs.Close()

	getters := [2]getter{
		func(key string) ([]byte, error) {
			item, err := ours.GetItem(ctx, key)
			return item.Value, err
		},
		func(key string) ([]byte, error) {
			item, err := theirs.Get(key)
			if err != nil {
				return nil, err
			}
			return item.Value, nil
		},
	}
	fmt.Printf("gets a second of %d-byte values, median of %d runs of %v\n", valueSize, runs, length)
	fmt.Printf("%7s %10s %10s %6s\n", "callers", "onelane", "gomemcache", "ratio")
	for _, callers := range []int{mostCallers, 1} {
		rates, err := medians(getters, callers, length)
		if err != nil {
			return err
		}
		fmt.Printf("%7d %10.0f %10.0f %6.2f\n", callers, rates[0], rates[1], rates[0]/rates[1])
	}
	return nil
}

var keys, values = func() (keys []string, values [][]byte) {
	for i := range keyCount {
		keys = append(keys, "user:"+strconv.Itoa(i))
		values = append(values, fmt.Appendf(nil, "%0*d", valueSize, i))
	}
	return keys, values
}()

// newClient stores the values.
func newClient(ctx context.Context, addr *net.TCPAddr) (*memcache.Client, error) {
	client, err := memcache.New(memcache.Config{
		Extension: memcache.Memcache,
		Servers:   []memcache.Server{{Host: addr.IP.String(), Port: addr.Port}},
		Timeout:   timeout,
	})
	for i := 0; err == nil && i < keyCount; i++ {
		err = client.Set(ctx, keys[i], values[i], 0)
	}
	return client, err
}

// medians lets the clients take turns in short slices, so that a busy moment costs both alike.
func medians(getters [2]getter, callers int, length time.Duration) (medians [2]float64, err error) {
	const turns = 10
	var rates [2][runs + 1]float64 // the first run warms up
	for run := range runs + 1 {
		for turn := range 2 * turns {
			client := (turn + run) % 2
			rate, err := measure(getters[client], callers, length/turns)
			if err != nil {
				return medians, err
			}
			rates[client][run] += rate / turns
		}
	}
	for client := range rates {
		medians[client] = rig.Median(rates[client][1:])
	}
	return medians, nil
}

func measure(get getter, callers int, length time.Duration) (float64, error) {
	var total atomic.Int64
	var over atomic.Bool
	var group errgroup.Group
	start := time.Now()
	time.AfterFunc(length, func() { over.Store(true) })
	for caller := range callers {
		group.Go(func() error {
			count := 0
			for ; !over.Load(); count++ {
				i := (caller*17 + count) % keyCount
				if value, err := get(keys[i]); err != nil || !bytes.Equal(value, values[i]) {
					return errors.Join(errors.New("a get did not return its value"), err)
				}
			}
			total.Add(int64(count))
			return nil
		})
	}
	err := group.Wait()
	return float64(total.Load()) / time.Since(start).Seconds(), err
}
