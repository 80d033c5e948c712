package onelanetest_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/onelanetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	double = onelane.Kind[int]{Name: "double", Queue: "maths"}
	notify = onelane.Kind[string]{Name: "notify"}
)

func TestRunReturnsTheJobAsTheHandlerLeftIt(t *testing.T) {
	env := onelanetest.New(t, onelane.Config{})
	job := onelanetest.Run(env, double, 21, func(_ context.Context, job *onelane.Job[int]) error { return job.SetResult(2 * job.Payload) })
	if job.State != onelane.StateDone || string(job.Result) != "42" {
		t.Fatalf("the job is %+v", job)
	}
}

func TestWorkLeavesABackoffUntilTheClockIsAdvanced(t *testing.T) {
	env := onelanetest.New(t, onelane.Config{})
	failOnce := func(_ context.Context, job *onelane.Job[int]) error {
		if job.Attempt == 1 {
			return onelane.RetryIn(errors.New("busy"), time.Hour)
		}
		return nil
	}
	job := onelanetest.Run(env, double, 1, failOnce)
	if job.State != onelane.StateRetrying {
		t.Fatalf("the job is %s, want retrying", job.State)
	}
	env.Advance(time.Hour)
	env.Work(func(w *onelane.Worker) { double.Handle(w, failOnce) }, double.Queue)
	if state := env.Job(job.ID).State; state != onelane.StateDone {
		t.Fatalf("the job is %s, want done", state)
	}
}

func TestWorkRunsTheJobsThatJobsAdd(t *testing.T) {
	env := onelanetest.New(t, onelane.Config{})
	if _, err := double.Enqueue(t.Context(), env.Client, 1); err != nil {
		t.Fatal(err)
	}
	env.Work(func(w *onelane.Worker) {
		double.Handle(w, func(ctx context.Context, _ *onelane.Job[int]) error {
			_, err := notify.EnqueueMany(ctx, env.Client, []string{"a", "b", "c"})
			return err
		})
		notify.Handle(w, func(context.Context, *onelane.Job[string]) error { return nil })
	}, "maths", "default")
	if got := onelanetest.Enqueued(env, notify); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("enqueued %q", got)
	}
	if done := env.Jobs(onelane.JobFilter{State: onelane.StateDone}); len(done) != 3 {
		t.Errorf("%d jobs are done, want 3", len(done))
	}
}
