package compat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	_ "time/tzdata" // for the schedule's zone

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// eachFormat tests a file as each format has had it.
func eachFormat(t *testing.T, file string, test func(t *testing.T, dir, file string)) {
	first := 1
	if file == postgresFile || file == exportFile || filepath.Dir(file) != "." { // which came with format 2
		first = 2
	}
	for format := first; format <= store.Format; format++ {
		t.Run(fmt.Sprint(file, "-", format), func(t *testing.T) {
			t.Parallel()
			test(t, fmt.Sprint("testdata/format", format), file)
		})
	}
}

// firstFormat has only what the first release could store.
const firstFormat = "testdata/format1"

func TestStoredDataIsReadWholeAndItsWorkFinished(t *testing.T) {
	t.Parallel()
	for _, file := range storeFiles {
		eachFormat(t, file, testStore)
	}
}

func testStore(t *testing.T, dir, file string) {
	s := newSite(t, unpack(t, dir, file))
	client := s.open(t)
	before := wantShown(t, dir, file, client)
	for _, stored := range storedJobs {
		if job := before.job(t, stored.Kind); job.State != stored.state {
			t.Errorf("the job %s is %s, want %s", stored.Kind, job.State, stored.state)
		}
	}
	if queue := before["queue "+wideQueue].(onelane.QueueInfo); file != sqliteFile && queue.Partitions != widePartitions {
		t.Errorf("the queue %s has %d partitions", wideQueue, queue.Partitions)
	}
	wantHealthy(t, client)
	wantIDsClaimed(t, client, before)
	wantLockAndGate(t, client, onelane.ErrKeyBusy)
	if dir != firstFormat {
		wantFeaturesKept(t, dir, client, before)
		wantPermitsAndBudgets(t, client, onelane.ErrKeyBusy)
		if s.postgres == nil {
			s.outboxPath = unpack(t, dir, outboxOf(file))
		}
	}
	finishAll(t, dir, s, client, before)
}

// wantShown checks that a store shows all that it did when its file was written.
func wantShown(t *testing.T, dir, file string, client *onelane.Client) view {
	t.Helper()
	shown := filepath.Join(dir, file+".txt")
	if dir != firstFormat {
		shown = unpack(t, dir, file+".txt")
	}
	v := lookFurther(t, client)
	was, is := facts(t, corrected(dir, checkout.Read(t, shown))), facts(t, v.lines(t))
	if lost := without(was, is); len(lost) > 0 {
		t.Fatalf("the release that wrote the data showed:\n\t%s\nThis one shows instead:\n\t%s", strings.Join(lost, "\n\t"), strings.Join(without(is, was), "\n\t"))
	}
	return v
}

func finishAll(t *testing.T, dir string, s *site, client *onelane.Client, before view) {
	s.runClockFrom(writtenAt.Add(3 * day)) // past every lease, delay and window
	wantLockAndGate(t, client, nil)
	runs := finishWork(t, client, before)
	wantRunOnceInOrder(t, runs, before, look(t, client))
	if dir != firstFormat {
		finishFeatures(t, s, client, before)
	}
	wantHealthy(t, client)
}

// corrected replaces, in what a release showed, the results that it had wrong.
func corrected(dir, shown string) string {
	if dir == firstFormat {
		// These keys lack only a worker: their queue is far below its rate and its concurrency.
		return strings.ReplaceAll(shown, `"Status":"queue_limit"`, `"Status":"no_worker"`)
	}
	return shown
}

func wantHealthy(t *testing.T, client *onelane.Client) {
	t.Helper()
	if findings, err := client.Doctor(t.Context(), onelane.DoctorOptions{}); err != nil || len(findings) > 0 {
		t.Errorf("the doctor found %+v, %v", findings, err)
	}
}

// wantIDsClaimed enqueues again each job that has a claim to an id or to its key.
func wantIDsClaimed(t *testing.T, client *onelane.Client, before view) {
	for _, stored := range storedJobs {
		want := onelane.EnqueueResult{ID: before.job(t, stored.Kind).ID, Outcome: onelane.Duplicate}
		switch {
		case stored.Exclusive:
			_, err := client.Enqueue(t.Context(), stored.JobSpec)
			if busy, ok := errors.AsType[*onelane.KeyBusyError](err); !ok || busy.ActiveJobID != want.ID {
				t.Errorf("%s again: %v, want the key busy with %s", stored.Kind, err, want.ID)
			}
			continue
		case stored.RequestID != "":
			other := stored.JobSpec
			other.Payload = []byte(`"other"`)
			if _, err := client.Enqueue(t.Context(), other); !errors.Is(err, onelane.ErrRequestIDReused) {
				t.Errorf("%s with another payload: %v", stored.Kind, err)
			}
		case stored.Dedup.Mode == onelane.DedupDebounce:
			want.Outcome = onelane.Replaced
		case stored.Dedup.ID == "":
			continue
		}
		if got, err := client.Enqueue(t.Context(), stored.JobSpec); err != nil || got != want {
			t.Errorf("%s again: %+v, %v; want %+v", stored.Kind, got, err, want)
		}
	}
}

func wantLockAndGate(t *testing.T, client *onelane.Client, want error) {
	t.Helper()
	lock, err := client.TryLock(t.Context(), heldLock)
	if err == nil {
		err = lock.Release()
	}
	if !errors.Is(err, want) {
		t.Errorf("the lock: %v, want %v", err, want)
	}
	g, err := gate.Open(t.Context(), client, gateConfig)
	expect.OK(t, err)
	defer g.Close()
	for _, key := range []string{"in-use", "on-hold"} {
		acquire := g.TryAcquire
		if want == nil {
			acquire = g.Acquire // a gap may follow the lapse of a lease
		}
		pass, err := acquire(t.Context(), key)
		if err == nil {
			err = pass.Release()
		}
		if !errors.Is(err, want) {
			t.Errorf("the gate's key %s: %v, want %v", key, err, want)
		}
	}
}

// finishWork does what the data waits for from an operator, drains every queue, and returns the jobs as they ran.
func finishWork(t *testing.T, client *onelane.Client, before view) (runs []onelane.JobInfo) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	expect.OK(t, client.Promote(ctx, before.job(t, "held").ID))
	expect.OK(t, client.Retry(ctx, before.job(t, "halting").ID))
	expect.OK(t, client.ResumeKey(ctx, mainQueue, "paused"))
	expect.OK(t, client.ResumeQueue(ctx, pausedQueue))
	worker, err := client.NewWorker(onelane.WorkerConfig{Queues: []string{mainQueue, pausedQueue, wideQueue, tickQueue}, Drain: true})
	expect.OK(t, err)
	var mu sync.Mutex
	worker.HandleAny(func(_ context.Context, job *onelane.RawJob) error {
		mu.Lock()
		defer mu.Unlock()
		runs = append(runs, job.JobInfo)
		return nil
	})
	expect.OK(t, worker.Run(ctx))
	expect.OK(t, ctx.Err())
	return runs
}

func wantRunOnceInOrder(t *testing.T, runs []onelane.JobInfo, before, after view) {
	laneOf := func(queue, key, kind string) string {
		if key == "" {
			return "only " + kind
		}
		return queue + " " + key
	}
	// One tick was waiting, and each schedule makes up one of those that it missed.
	want := map[string][]string{tickQueue + " hourly": {"hourly", "hourly"}, tickQueue + " nightly": {"nightly"}}
	payloads := map[string][]byte{"hourly": []byte(tickPayload), "nightly": []byte(tickPayload)}
	for _, stored := range storedJobs {
		was, is, end := before.job(t, stored.Kind), after.job(t, stored.Kind), onelane.StateDone
		switch {
		case stored.Kind == "expiring":
			end = onelane.StateCancelled
		case stored.state.Finished() && !was.Halting:
			end = stored.state
		default:
			lane := laneOf(stored.Queue, stored.Key, stored.Kind)
			want[lane], payloads[stored.Kind] = append(want[lane], stored.Kind), stored.Payload
			if is.Fence <= was.Fence {
				t.Errorf("the fence of %s went from %d to %d", stored.Kind, was.Fence, is.Fence)
			}
		}
		if is.State != end {
			t.Errorf("the job %s ended %s, want %s", stored.Kind, is.State, end)
		}
	}
	got := map[string][]string{}
	for _, run := range runs {
		lane := laneOf(run.Queue, run.Key, run.Kind)
		got[lane] = append(got[lane], run.Kind)
		if !bytes.Equal(run.Payload, payloads[run.Kind]) {
			t.Errorf("the job %s ran with %s, want %s", run.Kind, run.Payload, payloads[run.Kind])
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("the lanes ran\n%v, want\n%v", got, want)
	}
}
