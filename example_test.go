package onelane_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/sqlitestore"
)

type Scan struct {
	Order string
	Units int
}

// Deriving the key here means that no producer can forget it.
var Consume = onelane.Kind[Scan]{Name: "consume", Key: func(s Scan) string { return s.Order }}

func Example() {
	ctx := context.Background()
	client, cleanUp := temporaryClient(ctx)
	defer cleanUp()

	for i, scanID := range []string{"scan-1", "scan-2", "scan-3"} {
		for range 2 { // a scanner that sends everything twice
			_, err := Consume.Enqueue(ctx, client, Scan{"order:7", 10 * (i + 1)}, onelane.WithRequestID(scanID))
			check(err)
		}
	}

	worker, err := client.NewWorker(onelane.WorkerConfig{Concurrency: 100, Drain: true})
	check(err)
	Consume.Handle(worker, func(_ context.Context, job *onelane.Job[Scan]) error {
		fmt.Println(job.Key, job.Payload.Units) // one at a time, in order
		return nil
	})
	check(worker.Run(ctx))
	// Output:
	// order:7 10
	// order:7 20
	// order:7 30
}

func ExampleWithExclusive() {
	ctx := context.Background()
	client, cleanUp := temporaryClient(ctx)
	defer cleanUp()

	convert := onelane.Kind[string]{Name: "convert", Options: []onelane.Option{onelane.WithExclusive()}}
	first, err := convert.Enqueue(ctx, client, "a.pdf", onelane.WithKey("user:1"))
	check(err)
	_, err = convert.Enqueue(ctx, client, "b.pdf", onelane.WithKey("user:1"))
	if busy, ok := errors.AsType[*onelane.KeyBusyError](err); ok {
		fmt.Println(onelane.ErrorCode(err), busy.ActiveJobID == first.ID)
	}
	// Output: key_busy true
}

func ExampleClient_Wait() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client, cleanUp := temporaryClient(ctx)
	defer cleanUp()

	square := onelane.Kind[int]{Name: "square"}
	worker, err := client.NewWorker(onelane.WorkerConfig{})
	check(err)
	square.Handle(worker, func(_ context.Context, job *onelane.Job[int]) error { return job.SetResult(job.Payload * job.Payload) })
	stopped := make(chan error)
	go func() { stopped <- worker.Run(ctx) }()

	enqueued, err := square.Enqueue(ctx, client, 12)
	check(err)
	job, err := client.Wait(ctx, enqueued.ID)
	check(err)
	fmt.Println(job.State, string(job.Result))

	stop()
	check(<-stopped)
	// Output: done 144
}

func ExampleClient_UpdateKeys() {
	ctx := context.Background()
	client, cleanUp := temporaryClient(ctx)
	defer cleanUp()

	check(client.UpdateKeys(ctx, "default", []string{"account:1"}, onelane.PolicyPatch{
		Rate:     onelane.Set(onelane.Rate{Count: 60, Window: time.Minute}),
		MinDelay: onelane.Reset[time.Duration](), // follow the queue again
	}))
	key, err := client.Key(ctx, "default", "account:1")
	check(err)
	fmt.Println(key.Status, key.Policy.Rate)
	// Output: idle 60/1m
}

func temporaryClient(ctx context.Context) (client *onelane.Client, cleanUp func()) {
	dir, err := os.MkdirTemp("", "onelane")
	check(err)
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "onelane.db"))
	check(err)
	client, err = onelane.New(store, onelane.Config{})
	check(err)
	return client, func() { check(errors.Join(client.Close(), os.RemoveAll(dir))) }
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
