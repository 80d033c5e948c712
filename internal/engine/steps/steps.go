// Package steps saves what a job has done so far, and lets it wait for a time,
// a signal or its children without holding a worker.
package steps

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/engine/flows"
	"github.com/onelane-go/onelane/internal/engine/jobs"
	"github.com/onelane-go/onelane/internal/engine/leases"
	"github.com/onelane-go/onelane/internal/engine/ties"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// Bounds on one job.
const (
	MaxSteps    = 2000
	MaxSignals  = 2000
	MaxChildren = 10_000
)

// Steps is one client's access to the steps of jobs.
type Steps struct {
	caller *calls.Caller
	jobs   *jobs.Jobs
	flows  *flows.Flows
}

// New returns a client's access to steps.
func New(caller *calls.Caller, stored *jobs.Jobs, flowing *flows.Flows) *Steps {
	return &Steps{caller, stored, flowing}
}

// Held names an attempt.
type Held struct {
	Job   store.Ref
	Fence int64
}

// Save keeps a step's result, and returns the step as it was first saved.
func (s *Steps) Save(ctx context.Context, held Held, name string, result []byte) (store.Tie, error) {
	if err := cmp.Or(checkName(name), limits.JSON("result", result, s.caller.MaxPayload)); err != nil {
		return store.Tie{}, err
	}
	return s.save(ctx, held, name, result)
}

func (s *Steps) save(ctx context.Context, held Held, name string, result []byte) (store.Tie, error) {
	return s.move(ctx, held, store.Move{Verb: store.Save, Name: name, Value: result})
}

// Await begins a wait for a time, or for a signal if one is named, or says how that wait stands.
func (s *Steps) Await(ctx context.Context, held Held, name, signal string, d time.Duration) (store.Tie, error) {
	d = d.Truncate(time.Microsecond) // what is left until some time may be less, and must not fail the job
	move := store.Move{Verb: store.Await, Name: name, Wait: store.ForTime, Signal: signal, Delay: d}
	err := checkName(name)
	if signal != "" {
		move.Wait, err = store.ForSignal, cmp.Or(limits.Key("name", name), checkSignal("signal", signal))
	}
	if err := cmp.Or(err, limits.Duration("duration", d)); err != nil {
		return store.Tie{}, err
	}
	return s.move(ctx, held, move)
}

func (s *Steps) move(ctx context.Context, held Held, move store.Move) (store.Tie, error) {
	move.Fence, move.Limit = held.Fence, MaxSteps
	moved, err := ties.MoveOne(ctx, s.caller, held.Job, move)
	switch {
	case err != nil:
		return store.Tie{}, err
	case moved.Code == store.Full:
		return store.Tie{}, tooMany("name", MaxSteps, "steps")
	case moved.Code != store.OK:
		return store.Tie{}, held.lost()
	case moved.Step.Wait != move.Wait || moved.Step.Signal != move.Signal:
		return store.Tie{}, errOtherKind(move.Name)
	}
	return moved.Step, nil
}

func (h Held) lost() error { return fmt.Errorf("job %s, fence %d: %w", h.Job, h.Fence, leases.ErrLost) }

func errOtherKind(name string) error {
	return limits.Invalid("name", "%s was another kind of step in an earlier attempt", limits.Quote(name))
}

func tooMany(field string, limit int, what string) error {
	problem := fmt.Sprintf("a job can have %d %s, and %d MiB in its steps and signals together", limit, what, store.MaxSavedBytes>>20)
	return &limits.Error{Field: field, Problem: problem, TooLarge: true}
}

// Send gives a job a signal. The code is OK, Duplicate, NotFound or WrongState.
func (s *Steps) Send(ctx context.Context, job store.Ref, signal string, payload []byte, requestID string) (store.Code, error) {
	err := cmp.Or(checkSignal("name", signal), limits.JSON("payload", payload, s.caller.MaxPayload), limits.OptionalKey("request_id", requestID))
	if err != nil {
		return 0, err
	}
	move := store.Move{Verb: store.Send, Name: cmp.Or(requestID, rand.Text()), Signal: signal, Value: payload, Limit: MaxSignals}
	moved, err := ties.MoveOne(ctx, s.caller, job, move)
	switch {
	case moved.Code == store.Full:
		return 0, tooMany("name", MaxSignals, "signals")
	case moved.Code == store.Duplicate && requestID == "": // it was resent
		return store.OK, nil
	}
	return moved.Code, err
}

// List returns a job's steps, or its signals, in the order in which they came.
func (s *Steps) List(ctx context.Context, job store.Ref, kind store.TieKind) ([]store.Tie, error) {
	all, err := ties.All(ctx, s.caller, job, store.TieQuery{Kind: kind})
	slices.SortFunc(all, func(a, b store.Tie) int { return cmp.Compare(a.Serial, b.Serial) })
	return all, err
}

// Recall returns all the dependencies and steps of a claimed job.
func (s *Steps) Recall(ctx context.Context, job store.Ref, knot *store.Knot, few []store.Tie) (all []store.Tie, err error) {
	if knot == nil || len(few) > 0 {
		return few, nil
	}
	if knot.Dependencies.Total() > 0 {
		all, err = ties.All(ctx, s.caller, job, store.TieQuery{Kind: store.Dependency})
	}
	if knot.Steps == 0 || err != nil {
		return all, err
	}
	saved, err := ties.All(ctx, s.caller, job, store.TieQuery{Kind: store.SavedStep})
	return append(all, saved...), err
}
