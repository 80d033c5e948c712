package compat

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onelane-go/onelane"
)

// The fixtures' queues. On Redis, wideQueue has widePartitions.
const (
	mainQueue      = "orders"
	pausedQueue    = "paused"
	wideQueue      = "wide"
	tickQueue      = "ticks"
	widePartitions = 4
)

// storedJob is a job of the fixtures, whose kind is its name, and the state that it was left in.
type storedJob struct {
	state onelane.State
	onelane.JobSpec
}

// startedJobs met a worker, and unstartedJobs came after it had died. Each lane's jobs are in the order they must run.
var (
	startedJobs = complete([]storedJob{
		{onelane.StateDone, onelane.JobSpec{Kind: "done", Key: "order:1", RequestID: "request-1"}},
		{onelane.StateDone, onelane.JobSpec{Kind: "done-keyless"}},
		{onelane.StateDone, onelane.JobSpec{Kind: "done-paced", Key: "paced"}},
		{onelane.StateDone, onelane.JobSpec{Kind: "throttle", Dedup: onelane.Dedup{ID: "t", Mode: onelane.DedupThrottle, Window: time.Hour}}},
		{onelane.StateFailed, onelane.JobSpec{Kind: "failed", Key: "order:1"}},
		{onelane.StateFailed, onelane.JobSpec{Kind: "halting", Key: "halted"}},
		{onelane.StateRetrying, onelane.JobSpec{Kind: "retrying", Key: "order:2", Backoff: onelane.Backoff{Type: onelane.BackoffFixed, Delay: time.Hour}}},
		{onelane.StateRunning, onelane.JobSpec{Kind: "running", Key: "order:3"}},
		{onelane.StateRunning, onelane.JobSpec{Kind: "running-keyless"}},
	})
	unstartedJobs = complete([]storedJob{
		{onelane.StateWaiting, onelane.JobSpec{Kind: "behind-halting", Key: "halted"}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "behind-retrying", Key: "order:2"}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "behind-running", Key: "order:3"}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "paced", Key: "paced"}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "in-paused-lane", Key: "paused"}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "in-paused-queue", Queue: pausedQueue}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "keyless"}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "first", Key: "订单:é", RequestID: "request-2"}},
		{onelane.StateCancelled, onelane.JobSpec{Kind: "cancelled", Key: "订单:é"}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "large", Key: "订单:é", Payload: json.RawMessage(`"` + strings.Repeat("large ", 1000) + `"`)}},
		{onelane.StateWaiting, onelane.JobSpec{
			Kind: "with-options", Key: "订单:é", Metadata: map[string]string{"tenant": "Zoë"}, Priority: -7, MaxAttempts: 3,
			Backoff: onelane.Backoff{Delay: time.Minute, Max: 2 * time.Hour}, Timeout: 5 * time.Minute, ExpiresIn: 30 * day,
		}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "exclusive", Key: "user:1", Exclusive: true, Priority: 9}},
		{onelane.StateWaiting, onelane.JobSpec{Kind: "unique", Key: "order:4", Dedup: onelane.Dedup{ID: "u"}}},
		{onelane.StateScheduled, onelane.JobSpec{Kind: "debounce", Key: "order:5", Dedup: onelane.Dedup{ID: "d", Mode: onelane.DedupDebounce, Window: time.Hour, MaxWait: day}}},
		{onelane.StateScheduled, onelane.JobSpec{Kind: "delayed", Key: "order:6", Delay: time.Hour}},
		{onelane.StateScheduled, onelane.JobSpec{Kind: "timed", RunAt: writtenAt.Add(day)}},
		{onelane.StateScheduled, onelane.JobSpec{Kind: "held", Key: "user:2", Held: true, Exclusive: true}},
		{onelane.StateScheduled, onelane.JobSpec{Kind: "expiring", Key: "user:3", Held: true, ExpiresIn: time.Hour}},
	})
	wideJobs = func() (jobs []storedJob) {
		for i := range 2 * widePartitions {
			jobs = append(jobs, storedJob{onelane.StateWaiting, onelane.JobSpec{
				Queue: wideQueue, Kind: fmt.Sprint("wide-", i), Key: fmt.Sprint("user:", 2+i/2), RequestID: fmt.Sprint("wide-", i),
			}})
		}
		return complete(jobs)
	}()
	storedJobs = slices.Concat(startedJobs, unstartedJobs, wideJobs)
)

const day = 24 * time.Hour

// complete gives jobs a queue, and a payload that would not survive being decoded and encoded again.
func complete(jobs []storedJob) []storedJob {
	for i := range jobs {
		job := &jobs[i]
		if job.Queue == "" {
			job.Queue = mainQueue
		}
		if job.Payload == nil {
			job.Payload = fmt.Appendf(nil, `{"of":  %q, "n": 9007199254740993, "text": "<é\u00e9>"}`, job.Kind)
		}
	}
	return jobs
}
