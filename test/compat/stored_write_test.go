package compat

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// writeStore fills a new store, and keeps it in dir beside what it shows.
func writeStore(t *testing.T, dir, file string) {
	s := newSite(t, filepath.Join(t.TempDir(), file))
	if s.redis != nil {
		if info := s.redis.Client(t).Info(t.Context(), "server").Val(); !strings.Contains(info, "redis_version:7.0.") {
			t.Fatal("only a dump by Redis 7.0 loads on every supported server, so put that first on PATH")
		}
	}
	doomed := s.open(t)
	writePolicies(t, doomed)
	s.stopClockAt(writtenAt.Add(-time.Hour))
	writeSchedules(t, doomed)
	s.stopClockAt(writtenAt)
	holdLockAndGate(t, doomed)
	dieAtWork(t, doomed)

	client := s.open(t)
	for i, id := range enqueue(t, client, unstartedJobs) {
		if unstartedJobs[i].state == onelane.StateCancelled {
			check(t, client.Cancel(t.Context(), id))
		}
	}
	wide := s.openWide(t, widePartitions)
	enqueue(t, wide, wideJobs)
	enqueueTagged(t, client, taggedQueue)
	shown := look(t, client).lines(t)
	check(t, errors.Join(wide.Close(), client.Close()))
	if s.redis != nil {
		s.redis.Do(t, "SAVE")
	}
	if s.postgres != nil {
		dump := s.runPostgres(t, "", "pg_dump", "--schema=onelane", "--no-owner")
		checkout.Write(t, s.path, regexp.MustCompile(`(?m)^\\(un)?restrict .*`).ReplaceAllString(dump, "")) // which an older psql lacks
	}
	checkout.Write(t, filepath.Join(dir, file+".txt"), shown)
	pack(t, s.path, dir)
}

func enqueue(t *testing.T, client *onelane.Client, jobs []storedJob) (ids []string) {
	for _, job := range jobs {
		result, err := client.Enqueue(t.Context(), job.JobSpec)
		check(t, err)
		ids = append(ids, result.ID)
	}
	return ids
}

func writePolicies(t *testing.T, client *onelane.Client) {
	ctx := t.Context()
	check(t, client.UpdateQueue(ctx, mainQueue, onelane.QueuePatch{
		Concurrency: onelane.Set(50),
		Rate:        onelane.Set(onelane.Rate{Count: 1000, Window: time.Minute}),
		KeyHistory:  onelane.Set(true),
		Retention: onelane.RetentionPatch{
			DoneAge: onelane.Set(60 * day), DoneCount: onelane.Set(500), FailedAge: onelane.Set(90 * day), FailedCount: onelane.Set(700),
		},
		KeyPolicy: onelane.PolicyPatch{MaxBacklog: onelane.Set(20)},
	}))
	check(t, client.UpdateKeys(ctx, mainQueue, []string{"halted"}, onelane.PolicyPatch{OnFailure: onelane.Set(onelane.FailureHalt)}))
	check(t, client.UpdateKeys(ctx, mainQueue, []string{"paced"}, onelane.PolicyPatch{
		Rate: onelane.Set(onelane.Rate{Count: 1, Window: time.Hour}), MinDelay: onelane.Set(time.Second), MaxDelay: onelane.Set(time.Minute),
	}))
	check(t, client.UpdateKeys(ctx, mainQueue, []string{"idle"}, onelane.PolicyPatch{Concurrency: onelane.Set(3), Label: onelane.Set("Café")}))
	check(t, client.PauseKey(ctx, mainQueue, "paused"))
	check(t, client.PauseQueue(ctx, pausedQueue))
}

const tickPayload = `{"to":"ops"}`

func writeSchedules(t *testing.T, client *onelane.Client) {
	for _, schedule := range []onelane.Schedule{
		{Name: "hourly", Every: time.Hour},
		{Name: "nightly", Cron: "30 2 * * *", TimeZone: "Asia/Shanghai"},
	} {
		schedule.Job = onelane.JobSpec{Queue: tickQueue, Kind: schedule.Name, Key: schedule.Name, Payload: []byte(tickPayload), Priority: 2}
		_, err := client.SetSchedule(t.Context(), schedule)
		check(t, err)
	}
}

const heldLock = "backup"

var gateConfig = gate.Config{Name: "upstream"}

// holdLockAndGate leaves a lock taken, one key of a gate in use and another on hold.
func holdLockAndGate(t *testing.T, client *onelane.Client) {
	ctx := t.Context()
	_, err := client.Lock(ctx, heldLock, onelane.WithLockLease(time.Hour))
	check(t, err)

	config := gateConfig
	config.Lease = time.Hour
	g, err := gate.Open(ctx, client, config)
	check(t, err)
	check(t, g.Update(ctx, gate.PolicyPatch{Rate: onelane.Set(onelane.Rate{Count: 50, Window: time.Minute})}))
	check(t, g.UpdateKeys(ctx, []string{"on-hold"}, gate.PolicyPatch{
		Mode: onelane.Set(gate.ModeThrottle), MinDelay: onelane.Set(time.Second), MaxDelay: onelane.Set(time.Minute), Label: onelane.Set("Café"),
	}))
	_, err = g.Acquire(ctx, "in-use")
	check(t, err)
	pass, err := g.Acquire(ctx, "on-hold")
	check(t, err)
	check(t, errors.Join(pass.Hold(10*time.Minute), pass.Release()))
}

// dieAtWork brings startedJobs to their states, and closes the client under its worker, which so hands nothing back.
func dieAtWork(t *testing.T, client *onelane.Client) {
	ids := enqueue(t, client, startedJobs)
	worker, err := client.NewWorker(onelane.WorkerConfig{Queues: []string{mainQueue}, Lease: time.Hour})
	check(t, err)
	for _, stored := range startedJobs {
		worker.Handle(stored.Kind, func(ctx context.Context, job *onelane.RawJob) error {
			switch stored.state {
			case onelane.StateFailed:
				return onelane.Permanent(onelane.Coded(errors.New("out of stock"), "no_stock"))
			case onelane.StateRetrying:
				return errors.New("try again")
			case onelane.StateRunning:
				<-ctx.Done()
				return ctx.Err()
			}
			return errors.Join(job.SetProgress(100), job.SetResult(map[string]int{"total": 7}))
		})
	}
	stopped := make(chan error, 1)
	go func() { stopped <- worker.Run(t.Context()) }()
	for i, id := range ids {
		testenv.Eventually(t, startedJobs[i].Kind, func() bool {
			job, err := client.Job(t.Context(), id)
			return err == nil && job.State == startedJobs[i].state
		})
	}
	testenv.Eventually(t, "a tick", func() bool {
		schedule, err := client.Schedule(t.Context(), "hourly")
		return err == nil && schedule.Ticks == 1
	})
	check(t, client.Close())
	if err := testenv.Receive(t, "the worker to stop", stopped); !errors.Is(err, onelane.ErrClosed) {
		t.Fatalf("the worker ended with %v", err)
	}
}
