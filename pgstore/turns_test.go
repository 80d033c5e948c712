package pgstore

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/internal/wake"
)

func TestCallsThatHaveTimeGoInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		line := turns{free: 1}
		var order []int
		var callers sync.WaitGroup
		for i := range 5 {
			callers.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				if line.take(ctx, nil) == nil {
					time.Sleep(time.Second)
					order = append(order, i)
					line.leave()
				}
			})
			synctest.Wait()
		}
		if callers.Wait(); !slices.Equal(order, []int{0, 1, 2, 3, 4}) {
			t.Errorf("they went in the order %v", order)
		}
	})
}

func TestCallsGetThroughWhenTooManyWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const connections, callers, patience, work, lasts = 4, 100, time.Second, 100 * time.Millisecond, time.Minute
		line, end := turns{free: connections}, time.Now().Add(lasts)
		var answered atomic.Int64
		var calling sync.WaitGroup
		for range callers {
			time.Sleep(patience / callers)
			calling.Go(func() {
				for time.Now().Before(end) {
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					if line.take(ctx, nil) == nil {
						if wake.Sleep(ctx, work) {
							answered.Add(1)
						}
						line.leave()
					}
					cancel()
				}
			})
		}
		calling.Wait()
		if most := int64(connections * lasts / work); answered.Load() < most*9/10 || line.free != connections {
			t.Errorf("%d calls were answered of a possible %d, and %d turns are free", answered.Load(), most, line.free)
		}
	})
}

func TestASilentConnectionLeavesThePoolAtOnce(t *testing.T) {
	t.Parallel()
	c := openClient(t, testenv.PostgresStore(t)+"&pool_max_conns=1")
	ctx, giveUp := context.WithCancel(t.Context())
	err := c.db.withConn(ctx, func(silent *conn) {
		backend := int(silent.raw().PID())
		c.ok(syscall.Kill(backend, syscall.SIGSTOP))
		t.Cleanup(func() { c.ok(syscall.Kill(backend, syscall.SIGCONT)) })
		time.AfterFunc(50*time.Millisecond, giveUp)
		query(silent, selectTime, firstInt)
	})
	if held := c.db.pool.Stat().AcquiredConns(); !errors.Is(err, context.Canceled) || held != 0 {
		t.Fatalf("the call ended with %v, and the pool still counts %d connections", err, held)
	}
	c.Fill(1, 0, 1)
}
