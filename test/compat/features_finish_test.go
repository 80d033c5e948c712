package compat

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/config"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// wantFeaturesKept checks what holds until the clock moves on.
func wantFeaturesKept(t *testing.T, dir string, client *onelane.Client, before view) {
	ctx := t.Context()
	for kind, fate := range fates {
		if state := before.stateOf(kind); state != fate.left {
			t.Errorf("the job %s is %q, want %q", kind, state, fate.left)
		}
	}
	if again, err := client.EnqueueGraph(ctx, book); err != nil || again.Outcome != onelane.Duplicate || again.IDs["bind"] != before.job(t, "bind").ID {
		t.Errorf("the graph again: %+v, %v", again, err)
	}
	if again, err := client.Signal(ctx, before.job(t, "listener").ID, earlySignal); err != nil || again != onelane.Duplicate {
		t.Errorf("the signal again: %s, %v", again, err)
	}
	if again, err := client.Enqueue(ctx, mistaken); err != nil || again.Outcome != onelane.Duplicate {
		t.Errorf("the corrected job again: %+v, %v", again, err)
	}

	settings, err := config.Parse([]byte(checkout.Read(t, dir+"/"+settingsFile)))
	expect.OK(t, err)
	if changes, err := config.Apply(ctx, client, settings, config.Options{DryRun: true, Prune: true}); err != nil || len(changes) > 0 {
		t.Errorf("the store differs from its file of settings by %+v, %v", changes, err)
	}
}

// wantPermitsAndBudgets asks for more than the holders have left, or with want nil, for all that there is.
func wantPermitsAndBudgets(t *testing.T, client *onelane.Client, want error) {
	t.Helper()
	ctx := t.Context()
	g, err := gate.Open(ctx, client, meteredGate)
	expect.OK(t, err)
	defer g.Close()
	weight, cost, wait := 2, 501, time.Duration(0)
	if want == nil {
		weight, cost, wait = 4, 1000, testenv.Patience
	}
	lock, err := client.TryLock(ctx, sharedLock, permits(weight)...)
	if err == nil {
		err = lock.Release()
	}
	if !errors.Is(err, want) {
		t.Errorf("%d permits: %v, want %v", weight, err, want)
	}
	pass, err := g.AcquireAny(ctx, accounts, tokens(cost), gate.WithWait(wait), gate.WithPreferredKey(accounts[0]))
	if err == nil {
		err = pass.Release()
		if pass.Key != accounts[1] {
			t.Errorf("the pool gave %s", pass.Key)
		}
	}
	if !errors.Is(err, want) {
		t.Errorf("%d tokens: %v, want %v", cost, err, want)
	}
}

// finishFeatures does what the jobs of fates wait for, and sees them to their ends. The leases have lapsed.
func finishFeatures(t *testing.T, s *site, client *onelane.Client, before view) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	wantPermitsAndBudgets(t, client, nil)
	retryRow := relayRows(t, s, client)
	expect.OK(t, client.Retry(ctx, before.job(t, "declined").ID))
	expect.OK(t, client.Retry(ctx, before.job(t, "strict-2").ID))
	expect.OK(t, client.SealGroup(ctx, before.job(t, "index").ThenOf))
	_, err := client.Signal(ctx, before.job(t, "listener").ID, onelane.Signal{Name: "awaited", Payload: "late"})
	expect.OK(t, err)
	_, err = client.Enqueue(ctx, onelane.JobSpec{Queue: "tenant.deleted", Kind: "returning"})
	expect.OK(t, err)

	worker, err := client.NewWorker(onelane.WorkerConfig{Queues: []string{flowQueue, poisonQueue, depotQueue, tenantPattern}, PerKey: 3})
	expect.OK(t, err)
	after := &shift{client: client, when: "after"}
	worker.HandleAny(after.handle)
	stopped := make(chan error, 1)
	go func() { stopped <- worker.Run(ctx) }()
	awaitFates(t, client, "strict-3")
	retryRow()
	awaitFates(t, client, slices.Collect(maps.Keys(fates))...)
	stop()
	expect.OK(t, testenv.Receive(t, "the worker to stop", stopped))

	wantEndedOnceInOrder(t, after.ended)
	wantFeaturesCarriedOn(t, client)
}

func awaitFates(t *testing.T, client *onelane.Client, kinds ...string) {
	t.Helper()
	defer func() {
		if len(kinds) > 0 {
			t.Logf("these have not ended as they should: %s", kinds)
		}
	}()
	testenv.Eventually(t, "the jobs to end", func() bool {
		v := lookAtQueues(t, client)
		kinds = slices.DeleteFunc(kinds, func(kind string) bool { return v.stateOf(kind) == fates[kind].ends })
		return len(kinds) == 0
	})
}

func wantEndedOnceInOrder(t *testing.T, ended []string) {
	want := slices.DeleteFunc(slices.Sorted(maps.Keys(fates)), func(kind string) bool {
		return fates[kind].left == onelane.StateDone || fates[kind].ends != onelane.StateDone
	})
	if got := slices.Sorted(slices.Values(ended)); !slices.Equal(got, want) {
		t.Errorf("these jobs ran to their ends:\n%s, want\n%s", got, want)
	}
	for _, lane := range featureLanes {
		if got := without(ended, without(ended, lane)); !slices.Equal(got, lane) {
			t.Errorf("a lane ran as %s", got)
		}
	}
}

// wantFeaturesCarriedOn checks that what has just happened was built on what was stored.
func wantFeaturesCarriedOn(t *testing.T, client *onelane.Client) {
	ctx, after := t.Context(), look(t, client)
	for kind, fate := range fates {
		var got outcome
		if result := after.job(t, kind).Result; fate.ends == onelane.StateDone && (json.Unmarshal(result, &got) != nil || got.Given != fate.given) {
			t.Errorf("the job %s gave %s, want it to have been given %q", kind, result, fate.given)
		}
	}
	if logs, err := client.Logs(ctx, after.job(t, "stepping").ID); err != nil || len(logs) != 2 {
		t.Errorf("the logs of two attempts are %+v, %v", logs, err)
	}
	for _, kind := range []string{"charge", "ship"} {
		if history, err := client.History(ctx, flowQueue, onelane.HistoryFilter{Kind: kind, Since: 7 * day}); err != nil || history.Total.Done != 1 {
			t.Errorf("the history of %s is %+v, %v", kind, history.Total, err)
		}
	}
	if queue := after["queue tenant.deleted"].(onelane.QueueInfo); queue.Settings.Concurrency != 5 || after["job erased"] != nil {
		t.Errorf("the deleted queue has come back as %+v", queue)
	}
	if fence := after.job(t, "returning").Fence; fence <= fenceFloor {
		t.Errorf("a new queue gave the fence %d, which is below the floor", fence)
	}
	if schedule, err := client.ResumeSchedule(ctx, "resting"); err != nil || schedule.Ticks != 0 || schedule.NextAt.Before(writtenAt.Add(3*day)) {
		t.Errorf("the paused schedule resumes as %+v, %v", schedule, err)
	}
}
