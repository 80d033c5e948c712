package compat

import (
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/engine/queues"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
)

// wantDeletionShared has the first release enqueue into a deleted queue, as a producer does that has not yet looked for it again.
func wantDeletionShared(t *testing.T, old oldBinary, client *onelane.Client) {
	const name = "tenant.late"
	ctx, engine := t.Context(), bridge.EngineOf(client)
	expect.OK(t, client.UpdateQueuePattern(ctx, "tenant.*", onelane.QueuePatternPatch{Settings: onelane.QueuePatch{Concurrency: onelane.Set(3)}}))
	expect.OK(t, client.UpdateQueue(ctx, name, onelane.QueuePatch{}))
	old.enqueue(name, "1")
	expect.OK(t, client.ForceDeleteQueue(ctx, name))

	id := old.enqueue(name, "2")
	record, err := engine.Record(ctx, queues.RecordPrefix+name) // which that producer would not have written
	expect.OK(t, err)
	_, err = engine.SwapRecord(ctx, store.Record{Name: record.Name, Version: record.Version})
	expect.OK(t, err)

	_, err = engine.Queues.Tend(ctx, name, time.Now())
	expect.OK(t, err)
	queue, err := client.Queue(ctx, name)
	expect.OK(t, err)
	if queue.Counts[onelane.StateWaiting] != 1 || queue.Settings.Concurrency != 3 {
		t.Errorf("the queue has come back as %+v", queue)
	}
	old.run("work", "--queue", name, "--drain", "--", "cat")
	job, err := client.Job(ctx, id)
	expect.OK(t, err)
	if job.State != onelane.StateDone {
		t.Errorf("the late job is %s", job.State)
	}

	// Where the first release makes the queue anew, it leaves the partition shut.
	expect.OK(t, client.DeleteQueue(ctx, name))
	old.enqueue(name, "3")
	_, err = client.Enqueue(ctx, onelane.JobSpec{Queue: name, Kind: "step"})
	expect.OK(t, err)
	wantHealthy(t, client)
}
