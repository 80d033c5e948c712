package compat

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// firstRelease is the commit whose processes know only format 1.
const firstRelease = "f19cc44"

// oldBinary runs the first release's command line on one store.
type oldBinary struct {
	t           *testing.T
	path, store string
}

// buildFirstRelease returns the binary's path, or nothing if the checkout lacks that commit.
func buildFirstRelease(t *testing.T) string {
	root, dir := checkout.Path(t, "."), t.TempDir()
	if checkout.Command(t, root, "git", "cat-file", "-e", firstRelease+"^{commit}").Run() != nil {
		return ""
	}
	archive := filepath.Join(dir, "source.tar")
	checkout.Output(t, checkout.Command(t, root, "git", "archive", "--output", archive, firstRelease))
	checkout.Output(t, checkout.Command(t, dir, "tar", "-xf", archive))
	checkout.Output(t, checkout.Command(t, dir, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "old.exe", "./cmd/onelane"))
	return filepath.Join(dir, "old.exe")
}

func (b oldBinary) run(args ...string) string {
	b.t.Helper()
	return checkout.Output(b.t, checkout.Command(b.t, filepath.Dir(b.path), b.path, append([]string{"--store", b.store}, args...)...))
}

func (b oldBinary) refuses(args ...string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), testenv.Patience)
	defer cancel()
	cmd := checkout.Command(b.t, filepath.Dir(b.path), b.path, append([]string{"--store", b.store}, args...)...)
	defer context.AfterFunc(ctx, func() { _ = cmd.Cancel() })()
	output, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(output), onelane.ErrNewerFormat.Error()) {
		b.t.Errorf("the first release's %q ended with %v, want it to stop at a newer format:\n%s", args, err, output)
	}
}

// enqueue adds a job of the kind "step" to the lane "k", and returns its id.
func (b oldBinary) enqueue(queue, payload string) string {
	b.t.Helper()
	var enqueued struct{ ID string }
	expect.OK(b.t, json.Unmarshal([]byte(b.run("enqueue", "step", payload, "--key", "k", "--queue", queue, "--json")), &enqueued))
	return enqueued.ID
}

func TestTheFirstReleaseSharesAStoreUntilItMovesToFormat2(t *testing.T) {
	t.Parallel()
	path := buildFirstRelease(t)
	if path == "" {
		t.Skip("this checkout has no history, so only the stored files stand for the first release")
	}
	for _, file := range []string{sqliteFile, redisFile} {
		t.Run(file, func(t *testing.T) {
			s := newSite(t, filepath.Join(t.TempDir(), file))
			s.runClockFrom(time.Now())
			old := oldBinary{t, path, "sqlite:" + s.path}
			if s.redis != nil {
				old.store = s.redis.URL()
			}
			client := s.open(t)
			listAQuietWorker(t, client)
			wantSharing(t, old, client)
			wantTicksShared(t, old, client)
			wantPauseObeyed(t, old, client)
			wantLinesShared(t, old, client)
			wantDeletionShared(t, old, client)
			wantRefusal(t, s, old, client)
			if s.redis != nil {
				old.enqueue("untouched", "1")
			}
		})
	}
}

// wantSharing has each release run what the other has written, as in a rolling deploy and a rollback.
func wantSharing(t *testing.T, old oldBinary, client *onelane.Client) {
	ctx := t.Context()
	expect.OK(t, client.UpdateKeys(ctx, mainQueue, []string{"k"}, onelane.PolicyPatch{Rate: onelane.Set(onelane.Rate{Count: 100, Window: time.Second})}))
	_, err := client.SetSchedule(ctx, onelane.Schedule{
		Name: "yearly", Every: 365 * day, Job: onelane.JobSpec{Queue: tickQueue, Kind: "tick", Payload: []byte(tickPayload), Priority: 2},
	})
	expect.OK(t, err)
	if shown := old.run("schedules", "list", "--json"); !strings.Contains(strings.Join(strings.Fields(shown), ""), `"payload":`+tickPayload) {
		t.Errorf("the first release reads the schedule as %s", shown)
	}
	addThree := func() []string {
		first := old.enqueue(mainQueue, "1")
		second, err := client.Enqueue(ctx, onelane.JobSpec{
			Queue: mainQueue, Kind: "step", Key: "k", Payload: []byte("2"), RequestID: first, ExpiresIn: day, Dedup: onelane.Dedup{ID: first},
		})
		expect.OK(t, err)
		return []string{first, second.ID, old.enqueue(mainQueue, "3")}
	}

	ids := addThree()
	old.run("work", "--queue", mainQueue, "--drain", "--", "cat")
	ids = append(ids, addThree()...)
	echoUntilDrained(t, client)
	var results string
	var fence int64
	for _, id := range ids {
		job, err := client.Job(ctx, id)
		expect.OK(t, err)
		if job.Fence <= fence || job.Attempt != 1 {
			t.Errorf("the job %s ran out of turn or twice: %+v", job.Payload, job)
		}
		results, fence = results+string(job.Result), job.Fence
	}
	if results != "123123" {
		t.Errorf("the results are %s", results)
	}
}

// wantTicksShared has this release fire a schedule that the first has set, while that one fires it too.
func wantTicksShared(t *testing.T, old oldBinary, client *onelane.Client) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- client.RunSchedules(ctx) }()
	old.run("schedules", "set", "beat", "beat", "--every", "100ms", "--queue", "beats")
	testenv.Eventually(t, "ticks", func() bool {
		info, err := client.Schedule(ctx, "beat")
		return err == nil && info.Ticks >= 2
	})
	for range 5 {
		old.run("work", "--queue", mainQueue, "--drain", "--", "cat")
	}
	stop()
	expect.OK(t, <-ended)
	old.run("schedules", "delete", "beat")

	ticks := map[string]bool{}
	for job, err := range client.Jobs(t.Context(), onelane.JobFilter{Queue: "beats"}) {
		expect.OK(t, err)
		if ticks[job.RequestID] || !strings.HasPrefix(job.RequestID, "schedule:beat:") {
			t.Errorf("one job too many for the tick %q", job.RequestID)
		}
		ticks[job.RequestID] = true
	}
}

// wantPauseObeyed has the first release meet a paused schedule whose tick is due, and then a resumed one.
func wantPauseObeyed(t *testing.T, old oldBinary, client *onelane.Client) {
	ctx := t.Context()
	set := []string{"schedules", "set", "nap", "nap", "--every", "100ms", "--queue", "naps"}
	jobsOnceDue := func(info onelane.ScheduleInfo, err error) int64 {
		expect.OK(t, err)
		<-time.After(time.Until(info.NextAt))
		old.run("work", "--queue", mainQueue, "--drain", "--", "cat")
		queue, err := client.Queue(ctx, "naps")
		expect.OK(t, err)
		return queue.Counts[onelane.StateWaiting]
	}
	old.run(set...)
	if jobs := jobsOnceDue(client.PauseSchedule(ctx, "nap")); jobs != 0 {
		t.Errorf("the first release made %d jobs of a paused schedule", jobs)
	}
	old.refuses(set...)
	if jobs := jobsOnceDue(client.ResumeSchedule(ctx, "nap")); jobs != 1 {
		t.Errorf("the first release made %d jobs of a resumed schedule, want 1", jobs)
	}
	old.run("schedules", "delete", "nap")
}

// wantLinesShared has the first release read a lock and a gate that this one has written.
func wantLinesShared(t *testing.T, old oldBinary, client *onelane.Client) {
	ctx := t.Context()
	lock, err := client.Lock(ctx, heldLock)
	expect.OK(t, err)
	if shown := old.run("locks", "list"); !strings.Contains(shown, heldLock) {
		t.Errorf("the first release sees the locks as %s", shown)
	}
	expect.OK(t, lock.Release())
	old.run("lock", heldLock, "--", "true")

	g, err := gate.Open(ctx, client, gateConfig)
	expect.OK(t, err)
	defer g.Close()
	expect.OK(t, g.UpdateKeys(ctx, []string{"account"}, gate.PolicyPatch{Label: onelane.Set("Café")}))
	if shown := old.run("gates", "keys", gateConfig.Name); !strings.Contains(shown, "Café") {
		t.Errorf("the first release sees the gate's keys as %s", shown)
	}
	wantHealthy(t, client)
}

// wantRefusal moves the main queue to format 2, after which the first release must write nothing to it.
func wantRefusal(t *testing.T, s *site, old oldBinary, client *onelane.Client) {
	waiting := old.enqueue(mainQueue, "4")
	tagged := enqueueTagged(t, client, mainQueue)
	s.stopClockAt(time.Now()) // or the ages of jobs would differ
	before := facts(t, look(t, client).lines(t))
	old.refuses("enqueue", "step", "--queue", mainQueue)
	old.refuses("enqueue", "step", "--queue", mainQueue, "--key", "k")
	old.refuses("work", "--queue", mainQueue, "--drain", "--", "cat")
	old.refuses("jobs", "cancel", waiting)
	old.refuses("queues", "pause", mainQueue)
	if after := facts(t, look(t, client).lines(t)); !slices.Equal(before, after) {
		t.Errorf("the first release changed %q to %q", without(before, after), without(after, before))
	}

	s.runClockFrom(time.Now())
	echoUntilDrained(t, client)
	wantTagged(t, client, tagged)
	wantHealthy(t, client)
}

func echoUntilDrained(t *testing.T, client *onelane.Client) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	worker, err := client.NewWorker(onelane.WorkerConfig{Queues: []string{mainQueue}, Drain: true})
	expect.OK(t, err)
	worker.HandleAny(func(_ context.Context, job *onelane.RawJob) error { return job.SetResult(job.Payload) })
	expect.OK(t, errors.Join(worker.Run(ctx), ctx.Err()))
}
