package otelonelane_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/otelonelane"
	"github.com/onelane-go/onelane/sqlitestore"
)

func Example() {
	dir, _ := os.MkdirTemp("", "onelane")
	defer os.RemoveAll(dir)
	store, err := sqlitestore.Open(context.Background(), filepath.Join(dir, "onelane.db"))
	if err != nil {
		log.Fatal(err)
	}

	tracing := otelonelane.Tracing{Provider: sdk.NewTracerProvider()}
	client, _ := onelane.New(store, onelane.Config{
		EnqueueMiddleware: []onelane.EnqueueMiddleware{tracing.Enqueue},
		HandleMiddleware:  []onelane.HandleMiddleware{tracing.Handle},
	})
	defer client.Close()

	ctx, request := tracing.Provider.Tracer("shop").Start(context.Background(), "POST /orders")
	if _, err := client.Enqueue(ctx, onelane.JobSpec{Kind: "ship"}); err != nil {
		log.Fatal(err)
	}
	request.End()

	worker, _ := client.NewWorker(onelane.WorkerConfig{Drain: true})
	worker.Handle("ship", func(ctx context.Context, _ *onelane.RawJob) error {
		fmt.Println("same trace:", trace.SpanContextFromContext(ctx).TraceID() == request.SpanContext().TraceID())
		return nil
	})
	if err := worker.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: same trace: true
}
