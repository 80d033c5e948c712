package onelane_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

var lockMethods = map[store.Op]string{store.OpJoin: "Join", store.OpTry: "Join", store.OpRenew: "RenewLock", store.OpRelease: "Release"}

func (s *faultyStore) locks() store.Locks { return s.Store.(store.Locks) }

func (s *faultyStore) StepLocks(ctx context.Context, c store.Call, shard int, steps store.Steps) (store.Stepped, error) {
	return through(ctx, s, lockMethods[steps.List[len(steps.List)-1].Op], len(steps.List), func() (store.Stepped, error) {
		return s.locks().StepLocks(ctx, c, shard, steps)
	})
}

func (s *faultyStore) Lock(ctx context.Context, key string) (store.Line, error) {
	return s.locks().Lock(ctx, key)
}

func (s *faultyStore) ListLocks(ctx context.Context, shard int, cursor string, limit int) ([]store.Line, string, error) {
	return s.locks().ListLocks(ctx, shard, cursor, limit)
}

func (s *faultyStore) SweepLocks(ctx context.Context, shard int) (store.Swept, error) {
	return s.locks().SweepLocks(ctx, shard)
}

func (s *faultyStore) RaiseLockFence(ctx context.Context, shard int, floor int64) error {
	return s.locks().RaiseLockFence(ctx, shard, floor)
}

func (s *faultyStore) Listen(inbox string, deliver func(store.Notice)) func() {
	return s.Store.(store.Inboxes).Listen(inbox, func(notice store.Notice) {
		// Not by way of through, since a fault may keep a notice and bring it later.
		bring := call{method: "Notice", jobs: int(min(notice.Fence, 1)), make: func() error {
			deliver(notice)
			return nil
		}}
		if fault := s.fault.Load(); fault != nil {
			_ = (*fault)(bring)
		} else {
			deliver(notice)
		}
	})
}

func TestALateRenewalRecreatesNothing(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		renewals := make(chan call, 100)
		r.store.on("RenewLock", func(c call) error {
			renewals <- c
			return unreachable(c)
		})
		old := r.lock(onelane.WithLockLease(6 * time.Second))
		testenv.Receive(t, "a renewal", renewals)
		r.advance(time.Minute)
		r.ok(r.peer().lock(onelane.WithLockWait(0)).Release())
		r.store.heal()
		r.loses(old)
		r.awaitEvent(onelane.EventLeaseRenewed, "refused")
		r.is(old.Release(), onelane.ErrLeaseLost)
		expect.Equal(t, "lock", r.lockInfo(), onelane.LockInfo{Key: lockKey})
	})
}

func TestALockEndsBeforeItsLeaseThoughRenewalHangs(t *testing.T) {
	inFakeTime(t, func(t *testing.T, r *rig) {
		lock := r.lock(onelane.WithLockLease(shortLease))
		r.awaitEvent(onelane.EventLeaseRenewed, "ok")
		r.store.on("RenewLock", hang)
		stored := r.lockInfo().LeaseUntil
		r.loses(lock)
		if late := time.Since(stored); late >= 0 {
			t.Fatalf("the context ended %v after the lease", late)
		}
	})
}

func TestWaitersOutlastManyLeasesAndThenGetAFullOne(t *testing.T) {
	inFakeTime(t, func(t *testing.T, r *rig) {
		lease := onelane.WithLockLease(shortLease)
		first := r.lock(lease)
		wonSecond, wonThird := r.peer().queueForLock(lease), r.queueForLock(lease)
		before := r.lockInfo()
		testenv.Eventually(t, "two leases to pass", func() bool { return r.lockInfo().LeaseUntil.Sub(before.LeaseUntil) > 2*shortLease })
		expect.Equal(t, "waiters", r.lockInfo().Waiters, before.Waiters)
		r.ok(first.Release())
		second := wonSecond()
		info := r.lockInfo()
		expect.Equal(t, "a full lease", info.LeaseUntil.Sub(info.Since) >= shortLease, true)
		r.ok(second.Release())
		r.ok(wonThird().Release())
	})
}

func TestALockThatWasHandedOverGrowsToItsFullLease(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		first, peer := r.lock(), r.peer()
		peer.store.on("RenewLock", unreachable)
		won := peer.queueForLock(onelane.WithLockLease(time.Hour))
		r.ok(first.Release())
		second := won()
		if stored := r.lockInfo().LeaseUntil; second.LeaseDeadline().After(stored) {
			t.Fatalf("the holder counts on %v, and the store on %v", second.LeaseDeadline(), stored)
		}
		peer.store.heal()
		testenv.Eventually(t, "a full lease", func() bool { return time.Until(second.LeaseDeadline()) > 50*time.Minute })
		r.advance(30 * time.Minute)
		r.ok(second.Release())
	})
}

func TestLostRepliesOfALock(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		var calls atomic.Int64
		r.store.inject(func(c call) error {
			if c.method != "RenewLock" && calls.Add(1)%3 != 0 {
				return loseReply(c)
			}
			return c.make()
		})
		lock := r.lock()
		info := r.lockInfo()
		expect.Equal(t, "lock", []any{info.Fence, info.Waiting}, []any{lock.Fence, 0})
		r.ok(lock.Release())
		expect.Equal(t, "calls", calls.Load(), 6)
	})
}

func TestAReleasedLockIsNotRenewed(t *testing.T) {
	inFakeTime(t, func(t *testing.T, r *rig) {
		r.ok(r.lock(onelane.WithLockLease(shortLease)).Release())
		r.store.on("RenewLock", func(c call) error {
			t.Error("the lock was renewed")
			return c.make()
		})
		time.Sleep(2 * shortLease)
	})
}

func TestALockPassesOnWhenItsHolderDies(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		dying := r.peer()
		dead := dying.lock(onelane.WithLockLease(3 * time.Second))
		dying.joinLine(func() error {
			return dying.RunLocked(r.ctx, lockKey, func(context.Context, *onelane.Lock) error { return nil }, onelane.WithLockLease(shortLease))
		})
		won := r.queueForLock()
		r.ok(dying.Close())
		lapse := r.lockInfo().LeaseUntil
		lock := won()
		r.is(context.Cause(dead.Context()), onelane.ErrLeaseLost)
		if since := r.lockInfo().Since; since.Before(lapse) || lock.Fence <= dead.Fence {
			t.Fatalf("taken at %v with fence %d, from a lease until %v with fence %d", since, lock.Fence, lapse, dead.Fence)
		}
	})
}

func TestALockWhoseNoticeIsLostOrLate(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		first, peer, late := r.lock(), r.peer(), make(chan call, 1)
		var joins atomic.Int64
		var listening atomic.Bool
		var pause sync.Mutex
		peer.store.inject(func(c call) error {
			switch {
			case c.method == "Notice" && c.jobs == 1:
				late <- c
				return nil
			case c.method == "Notice":
				listening.Store(true)
			case c.method == "Join" && !pause.TryLock():
				return unreachable(c)
			case c.method == "Join":
				defer pause.Unlock()
				defer joins.Add(1)
			}
			return c.make()
		})
		won := peer.queueForLock()
		testenv.Eventually(t, "the waiter to be listening", listening.Load)

		// The lock is handed to the waiter and taken away again, unknown to it.
		pause.Lock()
		r.ok(first.Release())
		r.ok(r.ForceRelease(r.ctx, lockKey, onelane.ForceOptions{Now: true}))
		second := r.lock()
		notice := testenv.Receive(t, "the notice", late)
		pause.Unlock()
		testenv.Eventually(t, "a new place", func() bool { return r.lockInfo().Waiting == 1 })
		asked := joins.Load()
		r.ok(notice.make())
		testenv.Eventually(t, "the waiter to ask instead", func() bool { return joins.Load() > asked })

		r.ok(second.Release()) // whose notice is lost
		if lock := won(); lock.Fence <= second.Fence {
			t.Fatalf("the waiter believed a stale notice: fence %d after %d", lock.Fence, second.Fence)
		}
	})
}

func TestAnUnreachableStoreIsNotABusyKey(t *testing.T) {
	inFakeTimeWith(t, onelane.Config{OutageWindow: time.Second}, func(t *testing.T, r *rig) {
		r.store.on("Join", loseReply)
		for _, options := range [][]onelane.LockOption{nil, {onelane.WithLockWait(0)}, {onelane.WithLockWait(time.Millisecond)}} {
			_, err := r.Lock(r.ctx, lockKey, append(options, onelane.WithLockLease(time.Hour))...)
			if r.is(err, onelane.ErrUnavailable); errors.Is(err, onelane.ErrKeyBusy) || errors.Is(err, onelane.ErrLeaseLost) {
				t.Fatalf("the error has two meanings: %v", err)
			}
		}
		// Each had won the lock without knowing, and gives it back long before its lease is over.
		r.store.heal()
		testenv.Eventually(t, "the lock to be free", func() bool { return r.lockInfo().Fence == 0 })
	})
}

func TestLockFencesRiseAcrossARestartThatLosesAllData(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	r := onRedis(t, server.URL(), onelane.Config{})
	old := r.lock(onelane.WithLockLease(6 * time.Second))
	won := r.peer().queueForLock()
	server.Restart(t)
	if lock := won(); lock.Fence <= old.Fence {
		t.Fatalf("fence %d after %d", lock.Fence, old.Fence)
	}
	r.loses(old)
}

func TestALockIsGrantedOnlyOnceReplicasHaveIt(t *testing.T) {
	t.Parallel()
	primary := testenv.StartRedis(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := strings.Cut(primary.Addr, ":")
	replica := testenv.StartRedis(t, "--replicaof", host, port)
	r := onRedis(t, primary.URL()+"?replicas=1", onelane.Config{})
	first := r.lock()
	won := r.queueForLock()
	r.ok(first.Release())
	second := won()

	impatient := onRedis(t, primary.URL()+"?replicas=1", onelane.Config{OutageWindow: 4 * time.Second})
	ended := r.joinLine(func() error {
		return impatient.RunLocked(r.ctx, lockKey, func(context.Context, *onelane.Lock) error { return nil })
	})
	replica.Kill()
	r.ok(second.Release())
	r.is(testenv.Receive(t, "the wait to end", ended), onelane.ErrUnavailable)
}

// lineless is a store that keeps only locks, has no line and no notices, and says when to retry.
type lineless struct {
	store.Base
	store.Locks
}

func (s lineless) StepLocks(ctx context.Context, c store.Call, shard int, steps store.Steps) (store.Stepped, error) {
	const mostAsks = 3
	tries := store.Steps{List: slices.Clone(steps.List)}
	for i, step := range tries.List {
		if step.Op == store.OpJoin {
			tries.List[i].Op = store.OpTry
		}
	}
	stepped, err := s.Locks.StepLocks(ctx, c, shard, tries)
	for i, standing := range stepped.Standings {
		if step := steps.List[i]; standing.Status == store.LineBusy && step.Op == store.OpJoin && step.Asked < mostAsks {
			stepped.Standings[i] = store.Standing{Status: store.LineWaiting, Retry: time.Millisecond}
		}
	}
	return stepped, err
}

func TestLocksOnAStoreThatHasNothingElse(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	peer := r.peer()
	client, err := onelane.New(bridge.WrapStore[onelane.Store](lineless{peer.store, peer.store}), onelane.Config{})
	r.ok(err)
	defer client.Close()

	held, asks := r.lock(), 0
	peer.store.on("Join", func(c call) error {
		if asks++; asks == 6 {
			r.ok(held.Release())
		}
		return c.make()
	})
	_, err = client.Lock(r.ctx, lockKey)
	r.is(err, onelane.ErrKeyBusy)
	expect.Equal(t, "asks", asks, 4)
	r.ok(client.RaiseFence(r.ctx, 1<<52))
	lock, err := client.Lock(r.ctx, lockKey)
	r.ok(err)
	expect.Equal(t, "fence", lock.Fence, 1<<52+1)
	r.ok(lock.Release())
}
