package onelane_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// call is a call to the store, which a fault may make, skip or delay.
type call struct {
	ctx    context.Context
	method string
	jobs   int // enqueued or settled
	make   func() error
}

type faultyStore struct {
	store.Store
	fault atomic.Pointer[func(call) error]
	// noCancelHints spares a run the watch's first hint, after which it asks the store before it goes on.
	noCancelHints atomic.Bool
}

func (s *faultyStore) Watch(topic store.Topic) (<-chan struct{}, func()) {
	if p, _ := topic.Partition(); s.noCancelHints.Load() && topic == p.CancelTopic() {
		return nil, func() {}
	}
	return s.Store.Watch(topic)
}

func (s *faultyStore) inject(fault func(call) error) { s.fault.Store(&fault) }

func (s *faultyStore) heal() { s.fault.Store(nil) }

// on injects a fault into one method.
func (s *faultyStore) on(method string, fault func(call) error) {
	s.inject(func(c call) error {
		if c.method != method {
			return c.make()
		}
		return fault(c)
	})
}

func unreachable(call) error { return fmt.Errorf("%w: cable cut", store.ErrUnavailable) }

func hang(c call) error {
	<-c.ctx.Done()
	return c.ctx.Err()
}

func loseReply(c call) error { return errors.Join(c.make(), unreachable(c)) }

func through[T any](ctx context.Context, s *faultyStore, method string, jobs int, do func() (T, error)) (T, error) {
	fault := s.fault.Load()
	if fault == nil {
		return do()
	}
	var value, none T
	if err := (*fault)(call{ctx, method, jobs, func() (err error) { value, err = do(); return err }}); err != nil {
		return none, err
	}
	return value, nil
}

func (s *faultyStore) Enqueue(ctx context.Context, c store.Call, p store.Partition, jobs []store.NewJob, window time.Duration) ([]store.Answer, error) {
	return through(ctx, s, "Enqueue", len(jobs), func() ([]store.Answer, error) { return s.Store.Enqueue(ctx, c, p, jobs, window) })
}

func (s *faultyStore) Exchange(ctx context.Context, c store.Call, p store.Partition, outcomes []store.Outcome, want store.Want) (store.Exchanged, error) {
	return through(ctx, s, "Exchange", len(outcomes), func() (store.Exchanged, error) { return s.Store.Exchange(ctx, c, p, outcomes, want) })
}

func (s *faultyStore) Renew(ctx context.Context, p store.Partition, renewals []store.Renewal) ([]store.Renewed, error) {
	return through(ctx, s, "Renew", 0, func() ([]store.Renewed, error) { return s.Store.Renew(ctx, p, renewals) })
}

func (s *faultyStore) Change(ctx context.Context, c store.Call, p store.Partition, action store.Action, ids []store.ID) ([]store.Answer, error) {
	return through(ctx, s, "Change", 0, func() ([]store.Answer, error) { return s.Store.Change(ctx, c, p, action, ids) })
}

func (s *faultyStore) ChangeAsSeen(ctx context.Context, c store.Call, p store.Partition, action store.Action, jobs []store.Seen) ([]store.Answer, error) {
	return through(ctx, s, "Change", 0, func() ([]store.Answer, error) { return s.Store.ChangeAsSeen(ctx, c, p, action, jobs) })
}

func (s *faultyStore) Correct(ctx context.Context, c store.Call, p store.Partition, correction store.Correction) (store.Answer, error) {
	return through(ctx, s, "Correct", 0, func() (store.Answer, error) { return s.Store.Correct(ctx, c, p, correction) })
}

func (s *faultyStore) Tie(ctx context.Context, p store.Partition, moves []store.Move, errands int) (store.Tied, error) {
	return through(ctx, s, "Tie", 0, func() (store.Tied, error) { return s.Store.Tie(ctx, p, moves, errands) })
}

func (s *faultyStore) Sweep(ctx context.Context, p store.Partition) (store.Swept, error) {
	return through(ctx, s, "Sweep", 0, func() (store.Swept, error) { return s.Store.Sweep(ctx, p) })
}

func (s *faultyStore) Finished(ctx context.Context, p store.Partition, ids []store.ID) ([]store.ID, error) {
	return through(ctx, s, "Finished", len(ids), func() ([]store.ID, error) { return s.Store.Finished(ctx, p, ids) })
}

func (s *faultyStore) List(ctx context.Context, p store.Partition, query store.Query) (store.Page, error) {
	return through(ctx, s, "List", 0, func() (store.Page, error) { return s.Store.List(ctx, p, query) })
}

func (s *faultyStore) Record(ctx context.Context, name string) (store.Record, error) {
	return through(ctx, s, "Record", 0, func() (store.Record, error) { return s.Store.Record(ctx, name) })
}

func (s *faultyStore) SwapRecord(ctx context.Context, c store.Call, next store.Record) (bool, error) {
	return through(ctx, s, "SwapRecord", 0, func() (bool, error) { return s.Store.SwapRecord(ctx, c, next) })
}

func (s *faultyStore) ReadRecords(ctx context.Context, names []string) ([]store.Record, error) {
	return through(ctx, s, "ReadRecords", len(names), func() ([]store.Record, error) { return s.Store.ReadRecords(ctx, names) })
}

func (s *faultyStore) SwapRecords(ctx context.Context, c store.Call, next []store.Record) ([]bool, error) {
	return through(ctx, s, "SwapRecords", len(next), func() ([]bool, error) { return s.Store.SwapRecords(ctx, c, next) })
}

func numbered(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

func TestLostRepliesLoseAndRepeatNothing(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		var calls atomic.Int64
		r.store.inject(func(c call) error {
			if calls.Add(1)%2 == 1 {
				return loseReply(c)
			}
			return c.make()
		})
		for _, name := range numbered(30) {
			r.add(name, onelane.WithKey("k"))
		}
		r.ok(r.Delete(r.ctx, r.add("deleted")))
		var ran trace
		r.drain(onelane.WorkerConfig{}, ran.record)
		expect.Equal(t, "jobs run", ran.list(), numbered(30))
		expect.Equal(t, "endings", r.outcomes(onelane.EventJobEnded), slices.Repeat([]string{"done"}, 30))
	})
}

func TestEnqueueRidesOutAShortOutage(t *testing.T) {
	onEachStore(t, onelane.Config{OutageWindow: time.Minute}, func(t *testing.T, r *rig) {
		tries := 0
		r.store.on("Enqueue", func(c call) error {
			if tries++; tries <= 5 {
				return unreachable(c)
			}
			return c.make()
		})
		expect.Equal(t, "state", r.job(r.add("a")).State, onelane.StateWaiting)
	})
}

func TestALongOutageFailsEveryCaller(t *testing.T) {
	inFakeTimeWith(t, onelane.Config{OutageWindow: 50 * time.Millisecond}, func(t *testing.T, r *rig) {
		r.add("before")
		for name, fault := range map[string]func(call) error{"refusing": unreachable, "hanging": hang} {
			r.store.on("Enqueue", fault)
			var callers sync.WaitGroup
			for range 20 {
				callers.Go(func() {
					if _, err := task.Enqueue(r.ctx, r.Client, "during"); onelane.ErrorCode(err) != "unavailable" {
						t.Errorf("with a %s store, Enqueue = %v, want ErrUnavailable", name, err)
					}
				})
			}
			callers.Wait()
		}
		r.store.heal()
		r.add("after")
		expect.Equal(t, "waiting", r.counts()[onelane.StateWaiting], 2)
	})
}

func TestFullAfterALostReplyIsStillUnknown(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	tries := 0
	r.store.on("Enqueue", func(c call) error {
		if tries++; tries == 1 {
			return loseReply(c)
		}
		return store.ErrFull
	})
	if _, err := task.Enqueue(r.ctx, r.Client, "a"); !errors.Is(err, onelane.ErrUnavailable) || errors.Is(err, onelane.ErrStoreFull) {
		t.Fatalf("Enqueue = %v, want only ErrUnavailable: the job is in", err)
	}
	_, err := task.Enqueue(r.ctx, r.Client, "b")
	r.is(err, onelane.ErrStoreFull)
}

func TestNoJobOvertakesOneThatFailedToGoIn(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		const batch = 250 // the most jobs in one call to the store
		calls := 0
		r.store.on("Enqueue", func(c call) error {
			if calls++; calls == 2 {
				return store.ErrFull
			}
			return c.make()
		})
		results, err := task.EnqueueMany(r.ctx, r.Client, numbered(1200), onelane.WithKey("k"))
		r.is(err, onelane.ErrStoreFull)
		expect.Equal(t, "first failure", slices.IndexFunc(results, func(r onelane.EnqueueResult) bool { return r.Err != nil }), batch)
		r.is(results[1199].Err, onelane.ErrStoreFull)
		expect.Equal(t, "waiting", r.counts()[onelane.StateWaiting], batch)
	})
}

func TestWorkerStartsAndSettlesAcrossOutages(t *testing.T) {
	inFakeTimeWith(t, onelane.Config{OutageWindow: 20 * time.Millisecond}, func(t *testing.T, r *rig) {
		other := r.peer()
		id := other.add("a")
		var refused atomic.Int64
		outage := func(c call) error {
			refused.Add(1)
			return unreachable(c)
		}
		awaitRefusals := func() {
			enough := refused.Load() + 7
			testenv.Eventually(t, "refusals", func() bool { return refused.Load() >= enough })
			r.store.heal()
		}
		r.store.inject(outage)
		next, _ := r.puppets(onelane.WorkerConfig{})
		awaitRefusals()
		a := next()
		r.store.inject(outage)
		a.result <- nil
		awaitRefusals()
		expect.Equal(t, "attempts", other.finishes(id, onelane.StateDone).Attempt, 1)
	})
}

func TestOutcomeSurvivesAFailedExchange(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		var failed atomic.Bool
		r.store.on("Exchange", func(c call) error {
			if c.jobs > 0 && !failed.Swap(true) {
				return errors.New("odd reply")
			}
			return c.make()
		})
		id := r.add("a")
		r.drain(onelane.WorkerConfig{Lease: time.Hour}, succeed)
		expect.Equal(t, "attempts", r.finishes(id, onelane.StateDone).Attempt, 1)
	})
}

func TestAClaimThatOutlastedItsLeaseInResendsStillRuns(t *testing.T) {
	inFakeTime(t, func(t *testing.T, r *rig) {
		const lease = 2 * time.Second
		firstSend := sync.OnceValue(time.Now)
		r.store.on("Exchange", func(c call) error {
			if time.Since(firstSend()) < lease {
				return unreachable(c)
			}
			return c.make()
		})
		id := r.add("a")
		r.drain(onelane.WorkerConfig{Lease: lease}, func(ctx context.Context, _ *taskJob) error { return ctx.Err() })
		expect.Equal(t, "attempts", r.finishes(id, onelane.StateDone).Attempt, 1)
	})
}

func TestIdleWorkerStopsDuringAnOutage(t *testing.T) {
	onEachStore(t, onelane.Config{OutageWindow: 5 * time.Minute}, func(t *testing.T, r *rig) {
		asked := make(chan struct{})
		signal := sync.OnceFunc(func() { close(asked) })
		r.store.on("Exchange", func(c call) error {
			signal()
			return unreachable(c)
		})
		stop := r.work(onelane.WorkerConfig{Grace: time.Hour}, succeed)
		testenv.Receive(t, "a claim", asked)
		r.ok(testenv.Receive(t, "the worker to stop", inBackground(stop)))
	})
}

func inBackground(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func TestWorkerStopsAtANewerFormat(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	r.store.on("Exchange", func(call) error { return store.ErrNewerFormat })
	worker, err := r.NewWorker(onelane.WorkerConfig{})
	r.ok(err)
	task.Handle(worker, succeed)
	r.is(worker.Run(r.ctx), onelane.ErrNewerFormat)
}

func TestWorkerGoesOnAfterRedisTroubles(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	r := onRedis(t, server.URL(), onelane.Config{})
	admin := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer admin.Close()
	r.work(onelane.WorkerConfig{}, succeed)
	r.finishes(r.add("first"), onelane.StateDone)

	delayed := r.add("delayed", onelane.WithDelay(300*time.Millisecond))
	r.ok(admin.ClientKillByFilter(r.ctx, "TYPE", "pubsub").Err())
	r.ok(admin.ClientKillByFilter(r.ctx, "TYPE", "normal").Err())
	r.finishes(delayed, onelane.StateDone)
	r.finishes(r.add("after dropped connections"), onelane.StateDone)

	r.ok(admin.ScriptFlush(r.ctx).Err())
	before := r.finishes(r.add("after a script flush"), onelane.StateDone)

	server.Restart(t)
	if after := r.finishes(r.add("after data loss"), onelane.StateDone); after.Fence <= before.Fence {
		t.Fatalf("the fence went from %d to %d", before.Fence, after.Fence)
	}
	testenv.Eventually(t, "the queue to be registered again", func() bool {
		queues, err := r.Queues(r.ctx)
		return err == nil && len(queues) == 1
	})
}
