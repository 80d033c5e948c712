package flows

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/store"
)

// GraphPrefix starts the name of a graph's record, and of its entry in the book store.Lifetimes.
const GraphPrefix = "graph/"

// stagingLasts is how long the jobs of a graph outlast a producer that has died before it committed them.
const stagingLasts = 20 * time.Second

// graphRecord decides whether a graph exists. Its jobs are staged under a try, one partition at
// a time. Writing their ids here commits them all, and deleting the record before that voids them.
type graphRecord struct {
	name    string
	version int64

	Try string `json:"try"`
	// Digest tells a repeat of a request from another with its id.
	Digest []byte `json:"digest"`
	// Until is when anyone may delete the record.
	Until time.Time `json:"until"`
	Jobs  []string  `json:"jobs,omitempty"`
}

func (r graphRecord) exists() bool      { return r.version != 0 }
func (r graphRecord) isCommitted() bool { return r.Jobs != nil }

// stage is the Wiring.Graph of the try's jobs.
func (r graphRecord) stage() string { return r.name + " " + r.Try }

func (f *Flows) readGraph(ctx context.Context, name string) (graphRecord, error) {
	stored, err := f.caller.Record(ctx, name)
	r := graphRecord{name: name, version: stored.Version}
	if err == nil && r.exists() && json.Unmarshal(stored.Value, &r) != nil {
		err = fmt.Errorf("%s: %w", name, calls.ErrDamaged)
	}
	return r, err
}

func (f *Flows) swapGraph(ctx context.Context, r graphRecord) (swapped bool, err error) {
	value, _ := json.Marshal(r) // its time is one of the store's
	return f.caller.SwapRecord(ctx, store.Record{Name: r.name, Version: r.version, Value: value})
}

func (f *Flows) deleteGraph(ctx context.Context, r graphRecord) (deleted bool, err error) {
	return f.caller.SwapRecord(ctx, store.Record{Name: r.name, Version: r.version})
}

// resolveStaged confirms or voids the jobs that a producer has left staged. Those that it leaves come again.
func (f *Flows) resolveStaged(ctx context.Context, staged []errand) error {
	var resolving post
	fates := map[string]fate{}
	for i := range staged {
		e := &staged[i]
		fate, known := fates[e.Knot.Graph]
		if !known {
			var err error
			if fate, err = f.fateOf(ctx, e.Knot.Graph, e.taken); err != nil {
				return err
			}
			fates[e.Knot.Graph] = fate
		}
		switch {
		case slices.Contains(fate.committed, e.job.String()):
			resolving.add(e.job, store.Move{Verb: store.Confirm})
		case fate.isDecided:
			resolving.add(e.job, store.Move{Verb: store.Void})
		}
	}
	_, err := f.send(ctx, &resolving)
	return err
}

// fate is what has become of a stage. A committed one may have other jobs too: a repeat
// stages a job anew once the store has forgotten its request id.
type fate struct {
	isDecided bool // or else its producer has time
	committed []string
}

func (f *Flows) fateOf(ctx context.Context, stage string, now time.Time) (fate, error) {
	name, _, _ := strings.Cut(stage, " ")
	r, err := f.readGraph(ctx, name)
	switch {
	case err != nil:
		return fate{}, err
	case r.stage() != stage:
		return fate{isDecided: true}, nil
	case r.isCommitted():
		return fate{isDecided: true, committed: r.Jobs}, nil
	case now.Before(r.Until):
		return fate{}, nil
	}
	deleted, err := f.deleteGraph(ctx, r)
	return fate{isDecided: deleted}, err
}

// TendGraph deletes a record that has run out, and else says when it will.
func (f *Flows) TendGraph(ctx context.Context, name string, now time.Time) (next time.Time, err error) {
	r, err := f.readGraph(ctx, name)
	if err != nil || !r.exists() || now.Before(r.Until) {
		return r.Until, err
	}
	if err := f.moveAll(ctx, r.Jobs, store.Confirm); err != nil { // since one that is still staged would be voided
		return time.Time{}, err
	}
	if deleted, err := f.deleteGraph(ctx, r); err != nil || deleted {
		return time.Time{}, err
	}
	return now, nil
}

// GraphEntries says when each of some records is to be tended.
func GraphEntries(_ context.Context, records []store.Record, now time.Time) ([]store.Entry, error) {
	entries := make([]store.Entry, len(records))
	for i, stored := range records {
		r := graphRecord{Until: now}
		_ = json.Unmarshal(stored.Value, &r) // tending it reports the damage
		entries[i] = store.Entry{Name: stored.Name, At: r.Until}
	}
	return entries, nil
}

func (f *Flows) moveAll(ctx context.Context, ids []string, verb store.Verb) error {
	var moving post
	for _, id := range ids {
		moving.add(refOf(id), store.Move{Verb: verb})
	}
	_, err := f.send(ctx, &moving)
	return err
}
