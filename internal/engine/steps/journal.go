package steps

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/engine/ties"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// ErrSuspended is exported and described by the root package.
var ErrSuspended = errors.New("job is suspended")

// SuspendedError ends an attempt at a step that has to wait.
type SuspendedError struct{ Step string }

func (e *SuspendedError) Error() string {
	return fmt.Sprintf("%v at the step %s", ErrSuspended, limits.Quote(e.Step))
}

func (*SuspendedError) Unwrap() error { return ErrSuspended }

// Journal is the steps of a job, as one attempt sees them. It is safe for concurrent use.
type Journal struct {
	steps *Steps
	held  Held
	round int

	mu       sync.Mutex
	saved    map[string]store.Tie
	children map[string]store.Tie // nil until they are read
	used     map[string]bool
	signals  map[string]int   // how often each has been awaited
	spoiled  map[string]error // the steps that have had another inside them
	halt     error
}

// NewJournal returns an attempt's journal, given what Recall returned.
func (s *Steps) NewJournal(held Held, knot *store.Knot, recalled []store.Tie) *Journal {
	j := &Journal{steps: s, held: held, saved: map[string]store.Tie{}}
	if knot != nil {
		j.round = knot.Round
	}
	for _, step := range ties.OfKind(recalled, store.SavedStep) {
		j.saved[step.Name] = step
	}
	j.StartOver()
	return j
}

// ReadJournal returns the journal of an attempt in another process.
func (s *Steps) ReadJournal(ctx context.Context, held Held) (*Journal, error) {
	job, err := s.jobs.Find(ctx, held.Job)
	if err == nil && (job == nil || job.State != store.Running || job.Fence != held.Fence) {
		err = held.lost()
	}
	if err != nil {
		return nil, err
	}
	saved, err := s.List(ctx, held.Job, store.SavedStep)
	return s.NewJournal(held, job.Knot, saved), err
}

// StartOver lets a handler that is called again use the same names.
func (j *Journal) StartOver() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.used, j.signals, j.spoiled, j.halt = map[string]bool{}, map[string]int{}, map[string]error{}, nil
	j.children = nil
}

// Halted returns the error that the attempt ends with, whatever its handler returns: a
// suspension, or a step that could not be kept. A handler that went on would take a wrong turn.
func (j *Journal) Halted() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.halt
}

// Halt makes err what Halted returns, unless it is nil or there is one. It returns err.
func (j *Journal) Halt(err error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.halt == nil {
		j.halt = err
	}
	return err
}

// Begin uses a name up, and returns its step if that is over.
func (j *Journal) Begin(name string, wait store.Wait) (step store.Tie, over bool, err error) {
	if err := j.Halt(checkName(name)); err != nil {
		return step, false, err
	}
	return j.begin(name, wait)
}

func (j *Journal) begin(name string, wait store.Wait) (step store.Tie, over bool, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	step, known := j.saved[name]
	switch {
	case j.halt != nil:
	case j.used[name]:
		j.halt = limits.Invalid("name", "%s is used for two steps in one attempt", limits.Quote(name))
	case known && step.Wait != wait:
		j.halt = errOtherKind(name)
	}
	j.used[name] = true
	return step, known && step.State != store.Waiting, j.halt
}

// RefuseInside halts the attempt, and keeps the outer step from being saved. Once that
// was saved, later attempts would skip the waits inside it, and take their signals again.
func (j *Journal) RefuseInside(outer string) error {
	err := limits.Invalid("ctx", "is that of the step %s, inside which no other step or wait can begin", limits.Quote(outer))
	j.mu.Lock()
	j.spoiled[outer] = err
	j.mu.Unlock()
	return j.Halt(err)
}

// Save ends a step that has begun. Its work is done, so the end of ctx does not stop this.
func (j *Journal) Save(ctx context.Context, name string, result []byte) (store.Tie, error) {
	j.mu.Lock()
	spoiled := j.spoiled[name]
	j.mu.Unlock()
	if spoiled != nil {
		return store.Tie{}, spoiled
	}
	return j.keep(j.steps.Save(context.WithoutCancel(ctx), j.held, name, result))
}

// Sleep returns nil once so long has passed since the first attempt that came here.
func (j *Journal) Sleep(ctx context.Context, name string, d time.Duration) error {
	_, over, err := j.Begin(name, store.ForTime)
	if err == nil && !over {
		_, err = j.keep(j.steps.Await(ctx, j.held, name, "", d))
	}
	return err
}

// AwaitSignal returns the step that has taken the next signal of that name, or has timed out.
func (j *Journal) AwaitSignal(ctx context.Context, signal string, timeout time.Duration) (store.Tie, error) {
	j.mu.Lock()
	j.signals[signal]++
	name := signalPrefix + strconv.Itoa(j.signals[signal]) + ":" + signal
	j.mu.Unlock()
	if err := j.Halt(checkSignal("name", signal)); err != nil {
		return store.Tie{}, err
	}
	step, over, err := j.begin(name, store.ForSignal)
	if err != nil || over {
		return step, err
	}
	return j.keep(j.steps.Await(ctx, j.held, name, signal, timeout))
}

// keep notes the store's answer, and halts the attempt unless the step is over.
func (j *Journal) keep(step store.Tie, err error) (store.Tie, error) {
	if err == nil && step.State == store.Waiting {
		err = &SuspendedError{step.Name}
	}
	if err != nil {
		return step, j.Halt(err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.saved[step.Name] = step
	return step, nil
}

func (j *Journal) find(name string) (store.Tie, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	step, ok := j.saved[name]
	return step, ok
}
