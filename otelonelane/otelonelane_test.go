package otelonelane_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/onelanetest"
	"github.com/onelane-go/onelane/otelonelane"
)

type rig struct {
	*onelanetest.Env
	t       *testing.T
	spans   *tracetest.SpanRecorder
	request context.Context // with the span of a producer's request
}

func newRig(t *testing.T, tracing otelonelane.Tracing) rig {
	spans := tracetest.NewSpanRecorder()
	tracing.Provider = sdk.NewTracerProvider(sdk.WithSpanProcessor(spans))
	request, _ := tracing.Provider.Tracer("test").Start(t.Context(), "request")
	return rig{onelanetest.New(t, onelane.Config{
		EnqueueMiddleware: []onelane.EnqueueMiddleware{tracing.Enqueue},
		HandleMiddleware:  []onelane.HandleMiddleware{tracing.Handle},
	}), t, spans, request}
}

func (r rig) run(handle onelane.Handler, jobs ...onelane.JobSpec) {
	if _, err := r.Client.EnqueueMany(r.request, jobs); err != nil {
		r.t.Fatal(err)
	}
	r.Work(func(w *onelane.Worker) { w.HandleAny(handle) })
}

func (r rig) span(name string) sdk.ReadOnlySpan {
	r.t.Helper()
	ended := r.spans.Ended()
	i := slices.IndexFunc(ended, func(s sdk.ReadOnlySpan) bool { return s.Name() == name })
	if i < 0 {
		r.t.Fatalf("no span %q has ended", name)
	}
	return ended[i]
}

func (r rig) equal(what string, got, want any) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func attributeOf(span sdk.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	value, _ := set.Value(key)
	return fmt.Sprint(value.AsInterface())
}

func succeed(context.Context, *onelane.RawJob) error { return nil }

func TestATraceGoesFromEnqueueToHandler(t *testing.T) {
	r := newRig(t, otelonelane.Tracing{})
	var inHandler trace.SpanID
	var id string
	metadata := map[string]string{"tenant": "7"}
	r.run(func(ctx context.Context, job *onelane.RawJob) error {
		inHandler, id = trace.SpanContextFromContext(ctx).SpanID(), job.ID
		return nil
	}, onelane.JobSpec{Kind: "send", Key: "k", Metadata: metadata})

	request, enqueue, process := trace.SpanContextFromContext(r.request), r.span("enqueue send"), r.span("process send")
	r.equal("the trace", process.SpanContext().TraceID(), request.TraceID())
	r.equal("the chain", []trace.SpanID{enqueue.Parent().SpanID(), process.Parent().SpanID(), inHandler},
		[]trace.SpanID{request.SpanID(), enqueue.SpanContext().SpanID(), process.SpanContext().SpanID()})
	r.equal("the kinds", []trace.SpanKind{enqueue.SpanKind(), process.SpanKind()}, []trace.SpanKind{trace.SpanKindProducer, trace.SpanKindConsumer})
	r.equal("the ids", []string{attributeOf(enqueue, "messaging.message.id"), attributeOf(process, "messaging.message.id")}, []string{id, id})
	r.equal("the caller's metadata", metadata, map[string]string{"tenant": "7"})
	r.equal("the job's tenant", r.Job(id).Metadata["tenant"], "7")
}

func TestAJobKeepsATraceOfItsOwn(t *testing.T) {
	const foreign = "0af7651916cd43dd8448eb211c80319c"
	r := newRig(t, otelonelane.Tracing{})
	r.run(succeed,
		onelane.JobSpec{Kind: "own", Metadata: map[string]string{"traceparent": "00-" + foreign + "-b7ad6b7169203331-01"}},
		onelane.JobSpec{Kind: "broken", Key: "k", Metadata: map[string]string{"traceparent": "nonsense"}},
		onelane.JobSpec{Kind: "refused", Key: "k", Exclusive: true})
	r.equal("its trace", r.span("process own").SpanContext().TraceID().String(), foreign)
	r.equal("the other's parent", r.span("process broken").Parent().SpanID(), r.span("enqueue").SpanContext().SpanID())
	r.equal("refused", attributeOf(r.span("enqueue"), "onelane.refused"), "1")
}

func TestNewRootLinksToTheEnqueue(t *testing.T) {
	r := newRig(t, otelonelane.Tracing{NewRoot: true})
	r.run(succeed, onelane.JobSpec{Kind: "send"})
	process := r.span("process send")
	r.equal("it has a parent", process.Parent().IsValid(), false)
	r.equal("its link", process.Links()[0].SpanContext.SpanID(), r.span("enqueue send").SpanContext().SpanID())
}

func TestStatusFollowsTheEnding(t *testing.T) {
	r := newRig(t, otelonelane.Tracing{})
	r.run(func(_ context.Context, job *onelane.RawJob) error {
		switch job.Kind {
		case "fails":
			return errors.New("no paper")
		case "snoozes":
			return onelane.Snooze(time.Hour)
		}
		panic("jammed")
	}, onelane.JobSpec{Kind: "fails"}, onelane.JobSpec{Kind: "snoozes", Key: "k"}, onelane.JobSpec{Kind: "panics"})
	_, err := r.Client.Enqueue(r.request, onelane.JobSpec{Kind: "late", Key: "k", Exclusive: true})
	for name, want := range map[string]string{
		"process fails": "no paper", "process snoozes": "", "process panics": "the handler panicked", "enqueue late": err.Error(),
	} {
		r.equal(name, r.span(name).Status().Description, want)
	}
}
