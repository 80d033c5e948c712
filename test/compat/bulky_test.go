package compat

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// The files in bulkyFolder have what a store lays out differently once it is large: a long
// lane, a large step, a cancelled group, and the ties of a deleted job that no sweep has reached.
const (
	bulkyFolder = "bulky"
	laneLength  = 60
	diedAtLink  = 5
	manyTies    = 20
)

var (
	link      = onelane.Kind[int]{Name: "link"}
	largeStep = strings.Repeat("before", 2000)
)

// stepAndSleep ends with its step's result, which is fresh unless one was saved.
func stepAndSleep(fresh string) onelane.Handler {
	return func(ctx context.Context, job *onelane.RawJob) error {
		result, err := onelane.Step(ctx, "large", func(context.Context) (string, error) { return fresh, nil })
		return errors.Join(err, onelane.Sleep(ctx, "night", day), job.SetResult(result))
	}
}

func writeBulky(t *testing.T, dir, file string) {
	s := newSite(t, filepath.Join(t.TempDir(), file))
	ctx, w := t.Context(), scribe{t, s.open(t), map[string]string{}}
	_, err := link.EnqueueMany(ctx, w.client, linksFrom(0), onelane.WithKey("long"))
	expect.OK(t, err)
	w.add(onelane.DefaultQueue, "sleeper")
	worker, err := w.client.NewWorker(onelane.WorkerConfig{Lease: time.Hour})
	expect.OK(t, err)
	worker.Handle("sleeper", stepAndSleep(largeStep))
	reached, reach := context.WithCancel(ctx)
	defer reach()
	link.Handle(worker, func(ctx context.Context, job *onelane.Job[int]) error {
		if job.Payload == diedAtLink {
			reach()
			<-ctx.Done()
		}
		return ctx.Err()
	})
	dieWhen(t, w.client, worker, func() bool {
		return reached.Err() != nil && lookAtQueues(t, w.client).stateOf("sleeper") == onelane.StateRetrying
	})

	w.client = s.open(t)
	group, err := w.client.CreateGroup(ctx, onelane.JobSpec{Kind: "then"})
	expect.OK(t, err)
	deleted := w.add(onelane.DefaultQueue, "deleted")
	for i := range manyTies {
		w.add(onelane.DefaultQueue, "member", onelane.WithGroup(group.ID), onelane.WithDelay(30*day))
		_, err := w.client.Signal(ctx, deleted, onelane.Signal{Name: fmt.Sprint("signal-", i)})
		expect.OK(t, err)
	}
	expect.OK(t, errors.Join(w.client.CancelGroup(ctx, group.ID), w.client.Delete(ctx, deleted)))
	s.awaitFolds(t, w.client)
	expect.OK(t, w.client.Close())
	s.save(t, dir)
}

func linksFrom(first int) (links []int) {
	for n := first; n < laneLength; n++ {
		links = append(links, n)
	}
	return links
}

func TestBulkyStoredDataIsReadWholeAndItsWorkFinished(t *testing.T) {
	t.Parallel()
	for _, file := range storeFiles {
		eachFormat(t, filepath.Join(bulkyFolder, file), testBulky)
	}
}

func testBulky(t *testing.T, dir, file string) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	s := newSite(t, unpack(t, dir, file))
	client := s.open(t)
	wantHealthy(t, client)

	s.runClockFrom(writtenAt.Add(3 * day))
	worker, err := client.NewWorker(onelane.WorkerConfig{Drain: true})
	expect.OK(t, err)
	worker.Handle("sleeper", stepAndSleep("after"))
	var ran []int
	link.Handle(worker, func(_ context.Context, job *onelane.Job[int]) error {
		ran = append(ran, job.Payload)
		return nil
	})
	expect.OK(t, errors.Join(worker.Run(ctx), ctx.Err()))

	expect.Equal(t, "the rest of the lane", ran, linksFrom(diedAtLink))
	after := lookAtQueues(t, client)
	if result := after.job(t, "sleeper").Result; string(result) != `"`+largeStep+`"` {
		t.Errorf("the saved step gave %.20s, in %d bytes", result, len(result))
	}
	group, err := client.Group(ctx, after.job(t, "then").ThenOf)
	expect.OK(t, err)
	cancelled := after["queue "+onelane.DefaultQueue].(onelane.QueueInfo).Counts[onelane.StateCancelled]
	if !group.Cancelled || group.Counts.Total != manyTies || cancelled != manyTies+1 {
		t.Errorf("%d jobs are cancelled, and the group is %+v", cancelled, group)
	}
	wantHealthy(t, client)
}
