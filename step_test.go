package onelane_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// noted is a step that adds its name to a trace, and has it as its result.
func noted(ctx context.Context, ran *trace, name string) (string, error) {
	return onelane.Step(ctx, name, func(context.Context) (string, error) {
		ran.add(name)
		return name, nil
	})
}

func (r *rig) suspendedAt(id, step string) (job onelane.JobInfo) {
	r.t.Helper()
	testenv.Eventually(r.t, "the job to be suspended at "+step, func() bool {
		job = r.job(id)
		return job.Awaits != nil && job.Awaits.Name == step
	})
	return job
}

func (r *rig) signal(id string, payload any, requestID string) onelane.Outcome {
	r.t.Helper()
	outcome, err := r.Signal(r.ctx, id, onelane.Signal{Name: "picked", Payload: payload, RequestID: requestID})
	r.ok(err)
	return outcome
}

func TestARetryGoesOnFromSavedStepsOrAfresh(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		var ran trace
		r.work(onelane.WorkerConfig{}, func(ctx context.Context, job *taskJob) error {
			for i := range 20 { // more than come with a claim
				if result, err := noted(ctx, &ran, fmt.Sprint(i)); err != nil || result != fmt.Sprint(i) {
					return fmt.Errorf("%q: %w", result, err)
				}
			}
			if job.Attempt < 4 {
				return errors.New("not yet")
			}
			return nil
		})
		id := r.add("job", onelane.WithMaxAttempts(1))
		for _, c := range []struct {
			retry func(context.Context, string) error
			steps int
		}{{r.Retry, 20}, {r.RetryAfresh, 20}, {r.Retry, 40}, {r.Retry, 40}, {nil, 60}} {
			_, err := r.Wait(r.ctx, id)
			r.ok(err)
			expect.Equal(t, "steps run", len(ran.list()), c.steps)
			if c.retry != nil {
				r.ok(c.retry(r.ctx, id))
			}
		}
	})
}

func TestSleepingAndWaitingKeepTheLaneAndCountNoAttempt(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		var ran trace
		id, next := r.add("order", onelane.WithKey("k"), onelane.WithMaxAttempts(1)), r.add("next", onelane.WithKey("k"))
		expect.Equal(t, "outcomes", []onelane.Outcome{r.signal(id, 1, "early"), r.signal(id, 9, "early")}, []onelane.Outcome{onelane.Created, onelane.Duplicate})
		r.work(onelane.WorkerConfig{Concurrency: 1}, func(ctx context.Context, job *taskJob) error {
			if job.Payload != "order" {
				return ran.record(ctx, job)
			}
			// Every error is swallowed, and yet no step may begin too soon.
			_, _ = noted(ctx, &ran, "charge")
			_ = onelane.Sleep(ctx, "cool-off", 24*time.Hour)
			first, _ := onelane.AwaitSignal[int](ctx, "picked", onelane.Never)
			second, _ := onelane.AwaitSignal[int](ctx, "picked", time.Hour)
			_, late := onelane.AwaitSignal[int](ctx, "picked", time.Hour)
			_, _ = noted(ctx, &ran, "ship")
			return job.SetResult([]any{first, second, errors.Is(late, onelane.ErrSignalTimeout)})
		})
		r.suspendedAt(id, "cool-off")
		r.finishes(r.add("keyless"), onelane.StateDone)
		r.ok(r.Promote(r.ctx, id))
		r.suspendedAt(id, "signal:2:picked")
		r.is(r.Promote(r.ctx, id), onelane.ErrWrongState)
		key, err := r.Key(r.ctx, "", "k")
		r.ok(err)
		expect.Equal(t, "the key", []any{key.Status, key.JobID, key.Awaits.Signal}, []any{onelane.KeySuspended, id, "picked"})
		r.signal(id, 2, "")
		r.suspendedAt(id, "signal:3:picked")
		r.advance(2 * time.Hour)
		r.finishes(next, onelane.StateDone)

		job := r.job(id)
		expect.Equal(t, "the job", []any{job.State, job.Attempt, string(job.Result)}, []any{onelane.StateDone, 1, "[1,2,true]"})
		expect.Equal(t, "order", ran.list(), []string{"charge", "keyless", "ship", "next"})
		steps, err := r.Steps(r.ctx, id)
		r.ok(err)
		expect.Equal(t, "steps", []any{len(steps.Steps), steps.Steps[4].State, steps.Steps[5].Name, len(steps.Signals)}, []any{6, onelane.StepTimedOut, "ship", 0})
		_, err = r.Signal(r.ctx, id, onelane.Signal{Name: "picked"})
		r.is(err, onelane.ErrWrongState)
	})
}

func TestAMisusedStepFailsItsJobWhateverTheHandlerReturns(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	var ran trace
	misuses := map[string]func(context.Context){
		"bad_step twice":    func(ctx context.Context) { _, _ = noted(ctx, &ran, "a"); _, _ = noted(ctx, &ran, "a") },
		"bad_step reserved": func(ctx context.Context) { _, _ = noted(ctx, &ran, "signal:1:a") },
		"bad_step no JSON": func(ctx context.Context) {
			_, _ = onelane.Step(ctx, "a", func(context.Context) (any, error) { return make(chan int), nil })
		},
		"too_large result": func(ctx context.Context) {
			_, _ = onelane.Step(ctx, "a", func(context.Context) (string, error) { return strings.Repeat("x", 2<<20), nil })
		},
		"bad_step own lane": func(ctx context.Context) {
			_, _ = r.AwaitChildren(ctx, "a", onelane.JobSpec{Kind: "task"}, onelane.JobSpec{Kind: "task", Key: "k"})
		},
	}
	r.work(onelane.WorkerConfig{}, func(ctx context.Context, job *taskJob) error {
		misuses[job.Payload](ctx)
		return nil
	})
	for name := range misuses {
		job := r.finishes(r.add(name, onelane.WithKey("k")), onelane.StateFailed)
		expect.Equal(t, name, []any{job.Attempt, job.Errors[0].Code}, []any{1, strings.Fields(name)[0]})
	}
	expect.Equal(t, "steps run", ran.list(), []string{"a"})
	expect.Equal(t, "jobs", r.total(), int64(len(misuses)))
	r.is(onelane.Sleep(r.ctx, "outside a job", time.Second), onelane.ErrInvalid)
}

func TestAParentWaitsForItsChildrenWithoutAWorker(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		r.retainNothing("other")
		var ran trace
		r.work(onelane.WorkerConfig{Concurrency: 1, Queues: twoQueues.Queues}, func(ctx context.Context, job *taskJob) error {
			switch job.Payload {
			case "parent":
				outcomes, err := r.AwaitChildren(ctx, "render", node("page", onelane.WithQueue("other")).JobSpec, node("fail").JobSpec, node("nested").JobSpec)
				if err != nil {
					return err
				}
				if _, err := onelane.AwaitSignal[any](ctx, "picked", onelane.Never); err != nil {
					return errors.Join(err, job.SetProgress(outcomes[1].ID))
				}
				return job.SetResult([]any{outcomes[0].Result, outcomes[1].Error, outcomes[2].Code})
			case "nested": // which needs its grandparent's lane
				_, err := r.AwaitChildren(ctx, "deeper", node("never", onelane.WithKey("k")).JobSpec)
				return err
			}
			ran.add(job.Payload)
			return echo(ctx, job)
		})
		id := r.add("parent", onelane.WithKey("k"))
		failed := strings.Trim(string(r.suspendedAt(id, "signal:1:picked").Progress), `"`)
		expect.Equal(t, "parent", r.job(failed).Parent, id)
		r.ok(r.Retry(r.ctx, failed))
		r.finishes(failed, onelane.StateDone)
		r.signal(id, nil, "")
		expect.Equal(t, "result", string(r.finishes(id, onelane.StateDone).Result), `["page","boom","bad_step"]`)
		expect.Equal(t, "children run", len(ran.list()), 3)
	})
}

// slowReader holds back the first reading of children until the step "b" is saved, and then that answer until resumed.
type slowReader struct {
	store.Locks
	store.Store
	hasRead              atomic.Bool
	read, saved, resumed chan struct{}
}

func (s *slowReader) Ties(ctx context.Context, p store.Partition, id store.ID, query store.TieQuery) ([]store.Tie, bool, error) {
	page, more, err := s.Store.Ties(ctx, p, id, query)
	if err == nil && query.Kind == store.Child && !s.hasRead.Swap(true) {
		close(s.read)
		<-s.saved
	}
	return page, more, err
}

func (s *slowReader) Tie(ctx context.Context, p store.Partition, moves []store.Move, errands int) (store.Tied, error) {
	tied, err := s.Store.Tie(ctx, p, moves, errands)
	if err == nil && len(moves) == 1 && moves[0].Verb == store.Save && moves[0].Name == "b" {
		close(s.saved)
		<-s.resumed
	}
	return tied, err
}

func TestTwoWaitsForChildrenAtOnceEachGetTheirOwnOutcomes(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	slow := &slowReader{Store: r.store.Store, Locks: r.store.locks(), read: make(chan struct{}), saved: make(chan struct{}), resumed: make(chan struct{})}
	r.store.Store = slow
	await := func(ctx context.Context, name string) ([]onelane.JobOutcome, error) {
		return r.AwaitChildren(ctx, name, node(name, onelane.WithRequestID(name)).JobSpec)
	}
	r.work(onelane.WorkerConfig{}, func(ctx context.Context, job *taskJob) error {
		if job.Payload != "parent" {
			return nil
		}
		go func() {
			defer close(slow.resumed)
			_, _ = await(ctx, "a") // an error would end the attempt
		}()
		<-slow.read
		outcomes, err := await(ctx, "b")
		if err != nil {
			return err
		}
		return job.SetResult(outcomes[0].State)
	})
	for _, child := range []string{"a", "b"} { // so that neither wait has to suspend the parent
		r.finishes(r.add(child, onelane.WithRequestID(child)), onelane.StateDone)
	}
	expect.Equal(t, "the state of b", string(r.finishes(r.add("parent"), onelane.StateDone).Result), `"done"`)
}

func TestAWaitMayBeShorterThanAStoreCounts(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	r.work(onelane.WorkerConfig{}, func(ctx context.Context, _ *taskJob) error { // as time.Until may give
		if _, err := onelane.AwaitSignal[int](ctx, "picked", 300*time.Nanosecond); !errors.Is(err, onelane.ErrSignalTimeout) {
			return err
		}
		return onelane.Sleep(ctx, "nap", 300*time.Nanosecond)
	})
	r.finishes(r.add("job"), onelane.StateDone)
}

func TestEachJobOfABatchHasItsOwnStepsAndInputs(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	first := r.add("first")
	sleeper, dependant := r.add("sleeper"), r.add("dependant", onelane.WithAfter(first))
	worker, err := r.NewWorker(onelane.WorkerConfig{})
	r.ok(err)
	task.HandleBatch(worker, onelane.BatchConfig{}, func(_ context.Context, jobs []*taskJob) error {
		for _, job := range jobs {
			if job.Payload == "sleeper" {
				_ = onelane.Sleep(job.Context(), "nap", time.Hour)
			}
			job.SetError(job.SetResult(len(job.Inputs)))
		}
		return nil
	})
	r.start(worker)
	r.suspendedAt(sleeper, "nap")
	expect.Equal(t, "inputs", string(r.finishes(dependant, onelane.StateDone).Result), "1")
}

func TestAStepWithAnotherInsideItFailsAndIsNotSaved(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	id := r.add("job")
	r.signal(id, 1, "")
	r.work(onelane.WorkerConfig{}, func(ctx context.Context, _ *taskJob) error {
		_, err := onelane.Step(ctx, "outer", func(ctx context.Context) (bool, error) {
			_, err := onelane.AwaitSignal[int](ctx, "picked", time.Hour)
			return err == nil, nil
		})
		return err
	})
	expect.Equal(t, "code", r.finishes(id, onelane.StateFailed).Errors[0].Code, "bad_step")
	steps, err := r.Steps(r.ctx, id)
	r.ok(err)
	expect.Equal(t, "steps and signals", []int{len(steps.Steps), len(steps.Signals)}, []int{0, 1})
}
