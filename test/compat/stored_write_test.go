package compat

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/config"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// TestStoredFilesOfThePresentFormatExist writes each only once. It is not parallel, so it ends before they are read.
func TestStoredFilesOfThePresentFormatExist(t *testing.T) {
	want := func(folder string, write func(t *testing.T, dir, file string), files ...string) {
		dir := filepath.Join(fmt.Sprint("testdata/format", store.Format), folder)
		for _, file := range files {
			switch {
			case exists(t, filepath.Join(dir, file+".gz")):
			case *record:
				t.Run(filepath.Join(folder, file), func(t *testing.T) { write(t, dir, file) })
			default:
				t.Errorf("%s has no %s. A new format's is written by: %s", dir, file, howToRecord)
			}
		}
	}
	want("", writeStore, storeFiles...)
	want("", writeReceipts, receiptsFile)
	want(importedFolder, writeImported, importedFiles...)
	want(bulkyFolder, writeBulky, storeFiles...)
}

// writeStore fills a new store, and keeps it in dir beside what it shows.
func writeStore(t *testing.T, dir, file string) {
	s := newSite(t, filepath.Join(t.TempDir(), file))
	if s.redis != nil {
		if info := s.redis.Client(t).Info(t.Context(), "server").Val(); !strings.Contains(info, "redis_version:7.0.") {
			t.Fatal("only a dump by Redis 7.0 loads on every supported server, so put that first on PATH")
		}
	}
	s.stopClockAt(writtenAt.Add(-2 * time.Hour))
	writeSuspects(t, s)
	s.stopClockAt(writtenAt)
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
			expect.OK(t, client.Cancel(t.Context(), id))
		}
	}
	wide := s.openWide(t, widePartitions)
	enqueue(t, wide, wideJobs)
	enqueueTagged(t, client, taggedQueue)
	expect.OK(t, errors.Join(wide.Close(), client.Close()))
	writeFeatures(t, s)
	s.keep(t, dir, file)
}

// keep packs a site that no process uses, beside what it shows.
func (s *site) keep(t *testing.T, dir, file string) {
	client := s.open(t)
	packText(t, dir, file+".txt", lookFurther(t, client).lines(t))
	if !exists(t, filepath.Join(dir, settingsFile)) {
		settings, err := config.Read(t.Context(), client)
		expect.OK(t, err)
		text, err := settings.YAML()
		expect.OK(t, err)
		checkout.Write(t, filepath.Join(dir, settingsFile), string(text))
	}
	expect.OK(t, client.Close())
	s.save(t, dir)
	if s.outboxPath != "" {
		pack(t, s.outboxPath, dir)
	}
	if s.redis != nil {
		writeExport(t, s, dir)
	}
}

// save packs the store of a site that no process uses.
func (s *site) save(t *testing.T, dir string) {
	if s.redis != nil {
		s.redis.Do(t, "SAVE")
	}
	if s.postgres != nil {
		dump := s.runPostgres(t, "", "pg_dump", "--no-owner")
		checkout.Write(t, s.path, regexp.MustCompile(`(?m)^\\(un)?restrict .*`).ReplaceAllString(dump, "")) // which an older psql lacks
	}
	pack(t, s.path, dir)
}

// awaitFolds waits, on PostgreSQL, until a client has moved every journal into the tables.
func (s *site) awaitFolds(t *testing.T, client *onelane.Client) {
	const unfolded = `SELECT count(*) FROM onelane.journal AS j WHERE serial > ALL (SELECT through FROM onelane.folds WHERE scope = j.scope)`
	testenv.Eventually(t, "the folds", func() bool {
		lookAtQueues(t, client) // it folds what it has read
		return s.postgres == nil || s.runPostgres(t, unfolded, "psql", "--no-psqlrc", "-At") == "0\n"
	})
}

func enqueue(t *testing.T, client *onelane.Client, jobs []storedJob) (ids []string) {
	for _, job := range jobs {
		result, err := client.Enqueue(t.Context(), job.JobSpec)
		expect.OK(t, err)
		ids = append(ids, result.ID)
	}
	return ids
}

func writePolicies(t *testing.T, client *onelane.Client) {
	ctx := t.Context()
	expect.OK(t, client.UpdateQueue(ctx, mainQueue, onelane.QueuePatch{
		Concurrency: onelane.Set(50),
		Rate:        onelane.Set(onelane.Rate{Count: 1000, Window: time.Minute}),
		KeyHistory:  onelane.Set(true),
		Retention: onelane.RetentionPatch{
			DoneAge: onelane.Set(60 * day), DoneCount: onelane.Set(500), FailedAge: onelane.Set(90 * day), FailedCount: onelane.Set(700),
		},
		KeyPolicy: onelane.PolicyPatch{MaxBacklog: onelane.Set(20)},
	}))
	expect.OK(t, client.UpdateKeys(ctx, mainQueue, []string{"halted"}, onelane.PolicyPatch{OnFailure: onelane.Set(onelane.FailureHalt)}))
	expect.OK(t, client.UpdateKeys(ctx, mainQueue, []string{"paced"}, onelane.PolicyPatch{
		Rate: onelane.Set(onelane.Rate{Count: 1, Window: time.Hour}), MinDelay: onelane.Set(time.Second), MaxDelay: onelane.Set(time.Minute),
	}))
	expect.OK(t, client.UpdateKeys(ctx, mainQueue, []string{"idle"}, onelane.PolicyPatch{Concurrency: onelane.Set(3), Label: onelane.Set("Café")}))
	expect.OK(t, client.PauseKey(ctx, mainQueue, "paused"))
	expect.OK(t, client.PauseQueue(ctx, pausedQueue))
}

const tickPayload = `{"to":"ops"}`

func writeSchedules(t *testing.T, client *onelane.Client) {
	for _, schedule := range []onelane.Schedule{
		{Name: "hourly", Every: time.Hour},
		{Name: "nightly", Cron: "30 2 * * *", TimeZone: "Asia/Shanghai"},
	} {
		schedule.Job = onelane.JobSpec{Queue: tickQueue, Kind: schedule.Name, Key: schedule.Name, Payload: []byte(tickPayload), Priority: 2}
		_, err := client.SetSchedule(t.Context(), schedule)
		expect.OK(t, err)
	}
}

const heldLock = "backup"

var gateConfig = gate.Config{Name: "upstream", StoreTimeout: testenv.Patience}

// holdLockAndGate leaves a lock taken, one key of a gate in use and another on hold.
func holdLockAndGate(t *testing.T, client *onelane.Client) {
	ctx := t.Context()
	_, err := client.Lock(ctx, heldLock, onelane.WithLockLease(time.Hour))
	expect.OK(t, err)

	config := gateConfig
	config.Lease = time.Hour
	g, err := gate.Open(ctx, client, config)
	expect.OK(t, err)
	expect.OK(t, g.Update(ctx, gate.PolicyPatch{Rate: onelane.Set(onelane.Rate{Count: 50, Window: time.Minute})}))
	expect.OK(t, g.UpdateKeys(ctx, []string{"on-hold"}, gate.PolicyPatch{
		Mode: onelane.Set(gate.ModeThrottle), MinDelay: onelane.Set(time.Second), MaxDelay: onelane.Set(time.Minute), Label: onelane.Set("Café"),
	}))
	_, err = g.Acquire(ctx, "in-use")
	expect.OK(t, err)
	pass, err := g.Acquire(ctx, "on-hold")
	expect.OK(t, err)
	expect.OK(t, errors.Join(pass.Hold(10*time.Minute), pass.Release()))
}

// dieAtWork brings startedJobs to their states.
func dieAtWork(t *testing.T, client *onelane.Client) {
	ids := enqueue(t, client, startedJobs)
	worker, err := client.NewWorker(onelane.WorkerConfig{Queues: []string{mainQueue}, Lease: time.Hour})
	expect.OK(t, err)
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
	dieWhen(t, client, worker, func() bool {
		for i, id := range ids {
			if job, err := client.Job(t.Context(), id); err != nil || job.State != startedJobs[i].state {
				return false
			}
		}
		schedule, err := client.Schedule(t.Context(), "hourly")
		return err == nil && schedule.Ticks == 1
	})
}

// dieWhen closes the client under its worker, which so hands nothing back.
func dieWhen(t *testing.T, client *onelane.Client, worker *onelane.Worker, isReady func() bool) {
	t.Helper()
	stopped := make(chan error, 1)
	go func() { stopped <- worker.Run(t.Context()) }()
	testenv.Eventually(t, "the jobs to reach their states", isReady)
	expect.OK(t, client.Close())
	if err := testenv.Receive(t, "the worker to stop", stopped); !errors.Is(err, onelane.ErrClosed) {
		t.Fatalf("the worker ended with %v", err)
	}
}
