package compat

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/engine/jobs"
	"github.com/onelane-go/onelane/internal/engine/roster"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// These are sent again once the files are opened.
var (
	book = onelane.Graph{RequestID: "book", Jobs: []onelane.GraphJob{
		{Name: "text", JobSpec: onelane.JobSpec{Queue: flowQueue, Kind: "text"}},
		{Name: "cover", JobSpec: onelane.JobSpec{Queue: depotQueue, Kind: "cover"}},
		{Name: "bind", JobSpec: onelane.JobSpec{Queue: flowQueue, Kind: "bind", After: []string{"text", "cover"}}},
	}}
	earlySignal = onelane.Signal{Name: "kept", Payload: "early", RequestID: "signal-1"}
	mistaken    = onelane.JobSpec{Queue: depotQueue, Kind: "corrected", Payload: json.RawMessage(`"wrong"`), Held: true, RequestID: "mistaken"}
)

// fenceFloor is above the fences of any day on which the files are opened.
var fenceFloor = writtenAt.Add(365 * day).UnixMicro()

// scribe fills a store, and keeps each job's id under its kind.
type scribe struct {
	*testing.T
	client *onelane.Client
	ids    map[string]string
}

func (w scribe) add(queue, kind string, options ...onelane.Option) string {
	spec := onelane.JobSpec{Queue: queue, Kind: kind}
	for _, option := range options {
		option(&spec)
	}
	result, err := w.client.Enqueue(w.Context(), spec)
	expect.OK(w, err)
	w.ids[kind] = result.ID
	return result.ID
}

// writeSuspects has two jobs lose a lease, an hour after which it has lapsed.
func writeSuspects(t *testing.T, s *site) {
	w := scribe{t, s.open(t), map[string]string{}}
	expect.OK(t, w.client.UpdateQueue(t.Context(), poisonQueue, onelane.QueuePatch{MaxLostLeases: onelane.Set(2)}))
	w.add(poisonQueue, "suspect-1")
	w.add(poisonQueue, "suspect-2")
	w.dieOnce(func(v view) bool {
		return v.stateOf("suspect-1") == onelane.StateRunning && v.stateOf("suspect-2") == onelane.StateRunning
	})
}

// writeFeatures leaves each job of fates as that says, and all else that format 2 has added.
func writeFeatures(t *testing.T, s *site) {
	w := scribe{t, s.open(t), map[string]string{}}
	w.writeDependencies()
	w.writeGroups()
	w.writeWorkflows()
	w.writeRepairs()
	w.writeTenants()
	w.writeSchedules()
	w.holdPermits()
	w.spendBudgets()
	w.dieOnce(func(v view) bool {
		for kind, fate := range fates {
			if state := v.stateOf(kind); state != fate.left && (state != "" || strings.HasPrefix(kind, "child")) { // others are added below
				return false
			}
		}
		logs, err := w.client.Logs(t.Context(), w.ids["stepping"])
		return err == nil && len(logs) > 0 && v.job(t, "stepping").Progress != nil
	})

	// No worker follows, so this errand stays undone, and these rows wait.
	w.client = s.open(t)
	dropped, err := jobs.ParseID(w.add(depotQueue, "dropped"))
	expect.OK(t, err)
	w.add(flowQueue, "untold", onelane.WithAfter(dropped.String()))
	expect.OK(t, w.client.Close())
	w.client = s.open(t)
	engine := bridge.EngineOf(w.client)
	_, err = engine.Jobs.Change(t.Context(), store.Cancel, jobs.Batch{Partition: dropped.Partition, Jobs: []store.Seen{{ID: dropped.ID}}})
	expect.OK(t, err)
	writeOutbox(t, s, w.client)

	worker, err := engine.Roster.Beat(t.Context(), "instance", roster.Report{
		Name: "web-3:4411", Host: "web-3", Language: "node", Version: "1.0.0", Queues: []string{tenantPattern}, Kinds: []string{"tenant"}, Concurrency: 10,
	})
	expect.OK(t, err)
	expect.OK(t, errors.Join(w.client.QuietWorker(t.Context(), worker.ID), w.client.RaiseFence(t.Context(), fenceFloor), w.client.Close()))
}

// dieOnce closes the client under a worker once the store looks right.
func (w scribe) dieOnce(isReady func(view) bool) {
	worker, err := w.client.NewWorker(onelane.WorkerConfig{Queues: []string{flowQueue, poisonQueue}, Concurrency: 20, PerKey: 3, Lease: time.Hour})
	expect.OK(w, err)
	worker.HandleAny((&shift{client: w.client, when: "before"}).handle)
	dieWhen(w.T, w.client, worker, func() bool { return isReady(lookAtQueues(w.T, w.client)) })
}

func (w scribe) writeDependencies() {
	charge, pack := w.add(flowQueue, "charge"), w.add(depotQueue, "pack")
	w.add(flowQueue, "ship", onelane.WithKey("order:7"), onelane.WithAfter(charge, pack))
	w.add(flowQueue, "revived", onelane.WithAfter(w.add(flowQueue, "declined")))
	w.add(flowQueue, "clean-up", onelane.WithAfter(w.add(flowQueue, "lost"), pack), onelane.WithOnBroken(onelane.BrokenRun))
	_, err := w.client.EnqueueGraph(w.Context(), book)
	expect.OK(w, err)
}

func (w scribe) writeGroups() {
	sealed, err := w.client.CreateGroup(w.Context(), onelane.JobSpec{Queue: flowQueue, Kind: "merge"})
	expect.OK(w, err)
	w.add(flowQueue, "page-1", onelane.WithGroup(sealed.ID))
	w.add(depotQueue, "page-2", onelane.WithGroup(sealed.ID))
	expect.OK(w, w.client.SealGroup(w.Context(), sealed.ID))
	open, err := w.client.CreateGroup(w.Context(), onelane.JobSpec{Queue: flowQueue, Kind: "index"})
	expect.OK(w, err)
	w.add(flowQueue, "crawl", onelane.WithGroup(open.ID))
}

func (w scribe) writeWorkflows() {
	for _, kind := range []string{"stepping", "impatient", "parent"} {
		w.add(flowQueue, kind, onelane.WithKey(kind))
	}
	_, err := w.client.Signal(w.Context(), w.add(flowQueue, "listener"), earlySignal)
	expect.OK(w, err)
	for _, lane := range featureLanes[:2] {
		for _, kind := range lane {
			w.add(flowQueue, kind, onelane.WithKey(lane[0]))
		}
	}
}

func (w scribe) writeRepairs() {
	ctx := w.Context()
	expect.OK(w, w.client.UpdateKeys(ctx, depotQueue, []string{"strict"}, onelane.PolicyPatch{OnFailure: onelane.Set(onelane.FailureHaltAny)}))
	for _, kind := range featureLanes[2] {
		w.add(depotQueue, kind, onelane.WithKey("strict"))
	}
	expect.OK(w, w.client.Cancel(ctx, w.ids["strict-2"]))
	result, err := w.client.Enqueue(ctx, mistaken)
	expect.OK(w, err)
	expect.OK(w, w.client.Correct(ctx, onelane.ActionPromote, result.ID, onelane.Correction{Payload: json.RawMessage(`"right"`)}))
}

func (w scribe) writeTenants() {
	expect.OK(w, w.client.UpdateQueuePattern(w.Context(), tenantPattern, onelane.QueuePatternPatch{
		Settings: onelane.QueuePatch{Concurrency: onelane.Set(5)}, DeleteAfterIdle: onelane.Set(30 * day),
	}))
	w.add("tenant.present", "tenant")
	w.add("tenant.deleted", "erased")
	expect.OK(w, w.client.ForceDeleteQueue(w.Context(), "tenant.deleted"))
}

func (w scribe) writeSchedules() {
	for _, schedule := range []onelane.Schedule{{Name: "report", Cron: "0 9 * * tue#1"}, {Name: "resting", Every: day}} {
		schedule.Job = onelane.JobSpec{Queue: depotQueue, Kind: schedule.Name}
		_, err := w.client.SetSchedule(w.Context(), schedule)
		expect.OK(w, err)
	}
	_, err := w.client.PauseSchedule(w.Context(), "resting")
	expect.OK(w, err)
}

const sharedLock = "licences"

func permits(weight int) []onelane.LockOption {
	return []onelane.LockOption{onelane.WithLockPermits(4), onelane.WithLockWeight(weight), onelane.WithLockLease(time.Hour)}
}

// holdPermits leaves two holders with three of four permits, and a waiter for two.
func (w scribe) holdPermits() {
	for _, weight := range []int{1, 2} {
		_, err := w.client.Lock(w.Context(), sharedLock, permits(weight)...)
		expect.OK(w, err)
	}
	go func() { _, _ = w.client.Lock(w.Context(), sharedLock, permits(2)...) }() // until the client is closed
	testenv.Eventually(w, "the lock's waiter", func() bool {
		lock, err := w.client.LockInfo(w.Context(), sharedLock)
		return err == nil && lock.Waiting == 1
	})
}

var (
	meteredGate = gate.Config{Name: "llm", PlainKeys: true, Lease: time.Hour, Wait: testenv.Patience, StoreTimeout: testenv.Patience}
	accounts    = []string{"paused-account", "busy-account"}
)

func tokens(n int) gate.Option { return gate.WithCost(gate.Cost{"tokens": n}) }

// spendBudgets pauses one account of a pool, leaves the other with 300 tokens used and 200 reserved, and has a call wait for both.
func (w scribe) spendBudgets() {
	ctx := w.Context()
	g, err := gate.Open(ctx, w.client, meteredGate)
	expect.OK(w, err)
	budgets, err := gate.BudgetsOf(gate.Budget{Name: "tokens", Amount: 1000, Window: day})
	expect.OK(w, err)
	expect.OK(w, errors.Join(g.Update(ctx, gate.PolicyPatch{Concurrency: onelane.Set(2), Budgets: onelane.Set(budgets)}), g.Pause(ctx, accounts[0])))
	pass, err := g.AcquireAny(ctx, accounts, tokens(100))
	expect.OK(w, err)
	expect.OK(w, errors.Join(pass.Use(gate.Cost{"tokens": 300}), pass.Release()))
	_, err = g.AcquireAny(ctx, accounts, tokens(200))
	expect.OK(w, err)
	go func() { _, _ = g.AcquireAny(ctx, accounts, tokens(900)) }() // until the client is closed
	testenv.Eventually(w, "the gate's waiter", func() bool {
		keys, err := g.Statuses(ctx, accounts...)
		return err == nil && keys[0].Waiting == 1 && keys[1].Waiting == 1
	})
}
