package onelane_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
)

func node(name string, options ...onelane.Option) onelane.GraphJob {
	spec, _ := task.Spec(name, options...)
	return onelane.GraphJob{Name: name, JobSpec: spec}
}

func graphOf(jobs ...onelane.GraphJob) onelane.Graph { return onelane.Graph{Jobs: jobs} }

func diamond(requestID string) onelane.Graph {
	return onelane.Graph{RequestID: requestID, Jobs: []onelane.GraphJob{
		node("last", onelane.WithAfter("left", "right")),
		node("left", onelane.WithAfter("first"), onelane.WithQueue("other")),
		node("right", onelane.WithAfter("first")),
		node("first", onelane.WithQueue("other")),
	}}
}

func TestAGraphRunsInOrderAndIsSafeToResend(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		r.retainNothing("other")
		var ran trace
		r.work(twoQueues, ran.record)
		results, errs := make([]onelane.GraphResult, 4), make([]error, 4)
		var sending sync.WaitGroup
		for i := range results {
			sending.Go(func() { results[i], errs[i] = r.EnqueueGraph(r.ctx, diamond("d")) })
		}
		sending.Wait()
		r.ok(errors.Join(errs...))
		r.finishes(results[0].IDs["last"], onelane.StateDone)
		again, err := r.EnqueueGraph(r.ctx, diamond("d"))
		r.ok(err)
		expect.Equal(t, "outcome", again.Outcome, onelane.Duplicate)
		for _, result := range results {
			expect.Equal(t, "ids", result.IDs, again.IDs)
		}
		order := ran.list()
		expect.Equal(t, "order", []any{len(order), order[0], order[3]}, []any{4, "first", "last"})
		_, err = r.EnqueueGraph(r.ctx, onelane.Graph{RequestID: "d", Jobs: []onelane.GraphJob{node("another")}})
		r.is(err, onelane.ErrRequestIDReused)
	})
}

func TestARefusedGraphLeavesNothing(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		gone, sealed := r.add("gone"), r.newGroup(onelane.WithQueue("other"))
		r.ok(errors.Join(r.Delete(r.ctx, gone), r.SealGroup(r.ctx, sealed.ID)))
		busy := r.add("busy", onelane.WithKey("k"), onelane.WithDedup(onelane.Dedup{ID: "u"}))
		for _, c := range []struct {
			option onelane.Option
			want   error
			names  string
		}{
			{onelane.WithAfter("b"), onelane.ErrInvalid, "b comes after c comes after b"},
			{onelane.WithAfter("nobody"), onelane.ErrInvalid, "nobody"},
			{onelane.WithAfter(gone), onelane.ErrNotFound, gone},
			{onelane.WithGroup(sealed.ID), onelane.ErrWrongState, sealed.ID},
			{onelane.WithExclusive(), onelane.ErrKeyBusy, busy},
			{onelane.WithDedup(onelane.Dedup{ID: "u"}), onelane.ErrDuplicate, busy},
		} {
			graph := graphOf(node("a"), node("b", onelane.WithAfter("c")), node("c", onelane.WithAfter("a"), onelane.WithKey("k"), c.option))
			graph.RequestID = "the same for all"
			_, err := r.EnqueueGraph(r.ctx, graph)
			r.is(err, c.want)
			if !strings.Contains(err.Error(), c.names) {
				t.Errorf("%v does not name %s", err, c.names)
			}
			expect.Equal(t, "jobs", r.total(), 2)
		}
	})
}

func TestAGraphWhoseProducerDiesExistsWholeOrNotAtAll(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		var ran trace
		for calls := 0; ; calls++ {
			graph := diamond("")
			for i := range graph.Jobs {
				graph.Jobs[i].Metadata = map[string]string{"calls": strconv.Itoa(calls)}
			}
			producer, _ := r.mortalPeer(calls)
			_, err := producer.EnqueueGraph(r.ctx, graph)
			r.ok(producer.Close())
			if err == nil {
				break
			}
			r.is(err, errDied)
		}
		r.work(twoQueues, func(_ context.Context, job *taskJob) error {
			ran.add(job.ID + " " + job.Metadata["calls"])
			return nil
		})
		r.hurries("no job to be left", func() bool {
			other, err := r.Queue(r.ctx, "other")
			return err == nil && r.counts()[onelane.StateDone]+other.Counts[onelane.StateDone] == r.total()
		})
		graphs := map[string]map[string]bool{}
		for _, entry := range ran.list() {
			id, calls, _ := strings.Cut(entry, " ")
			if graphs[calls] == nil {
				graphs[calls] = map[string]bool{}
			}
			graphs[calls][id] = true
		}
		for calls, jobs := range graphs {
			expect.Equal(t, "jobs after "+calls+" calls", len(jobs), 4)
		}
		if len(graphs) < 2 || r.total() != int64(4*len(graphs)) {
			t.Fatalf("%d graphs ran, and %d jobs exist", len(graphs), r.total())
		}
	})
}

func TestAGraphRunsOnceThoughItsRepeatOutlastsTheRequestIDsOfItsJobs(t *testing.T) {
	t.Parallel()
	first := onSQLite(t, onelane.Config{RequestIDWindow: time.Second})
	first.store.on("Enqueue", func(c call) error { return errors.Join(c.make(), errDied) })
	graph := onelane.Graph{RequestID: "g", Jobs: []onelane.GraphJob{node("only")}}
	first.is(expect.ErrorOf(first.EnqueueGraph(first.ctx, graph)), errDied)
	r := first.peer()
	r.advance(2 * time.Second)
	r.ok(expect.ErrorOf(r.EnqueueGraph(r.ctx, graph)))
	r.work(onelane.WorkerConfig{}, succeed)
	r.hurries("no job to be left", func() bool { return r.counts()[onelane.StateDone] == r.total() })
	expect.Equal(t, "jobs", r.total(), 1)
}

func TestMiddlewareSeesGroupsAndGraphs(t *testing.T) {
	stamp := func(next onelane.EnqueueFunc) onelane.EnqueueFunc {
		return func(ctx context.Context, jobs []onelane.JobSpec) ([]onelane.EnqueueResult, error) {
			for _, job := range jobs {
				job.Metadata["seen"] = "yes"
			}
			if jobs[0].Key == "drops the context" {
				ctx = context.Background()
			}
			return next(ctx, jobs)
		}
	}
	r := onSQLite(t, onelane.Config{EnqueueMiddleware: []onelane.EnqueueMiddleware{stamp}})
	graph, err := r.EnqueueGraph(r.ctx, diamond(""))
	r.ok(err)
	expect.Equal(t, "metadata", []string{r.job(graph.IDs["left"]).Metadata["seen"], r.job(r.newGroup().ThenID).Metadata["seen"]}, []string{"yes", "yes"})
	if _, err := r.CreateGroup(r.ctx, onelane.JobSpec{Kind: "task", Key: "drops the context"}); err == nil {
		t.Fatal("a group's job was enqueued as a plain one")
	}
}

// slowPeer is a process whose first enqueue comes only after something else has happened.
func (r *rig) slowPeer(meanwhile func()) *rig {
	peer, happen := r.peer(), sync.OnceFunc(meanwhile)
	peer.store.on("Enqueue", func(c call) error {
		happen()
		return c.make()
	})
	return peer
}

func TestAGraphThatItsRepeatHasOvertakenGetsTheSameIDs(t *testing.T) {
	t.Parallel()
	for _, hasRun := range []bool{false, true} {
		r := onSQLite(t, onelane.Config{})
		r.retainNothing("other")
		var quick onelane.GraphResult
		slow, err := r.slowPeer(func() {
			var err error
			quick, err = r.EnqueueGraph(r.ctx, diamond("d"))
			r.ok(err)
			if hasRun {
				r.drain(twoQueues, succeed)
			}
		}).EnqueueGraph(r.ctx, diamond("d"))
		r.ok(err)
		expect.Equal(t, "the answer", slow, onelane.GraphResult{IDs: quick.IDs, Outcome: onelane.Duplicate})
	}
}

func TestAGraphSaysIfAMembersGroupWasCancelledMeanwhile(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	group := r.newGroup()
	producer := r.slowPeer(func() { r.ok(r.CancelGroup(r.ctx, group.ID)) })
	_, err := producer.EnqueueGraph(r.ctx, graphOf(node("member", onelane.WithGroup(group.ID))))
	r.is(err, onelane.ErrWrongState)
	expect.Equal(t, "cancelled jobs", r.counts()[onelane.StateCancelled], 2)
}
