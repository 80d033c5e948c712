package steps

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/onelane-go/onelane/internal/engine/jobs"
	"github.com/onelane-go/onelane/internal/engine/ties"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// Start enqueues children with adopt, which returns the ids that they got. It may be called again after a crash.
type Start func(ctx context.Context, adopt Adopt) (ids []string, err error)

// Adopt enqueues entries as children, and answers each.
type Adopt func(ctx context.Context, entries []jobs.Entry) error

// brokenChild is how a child had ended when its parent went on. Later attempts see the same, even if it is retried.
type brokenChild struct {
	State store.State `json:"state"`
	ties.Cause
}

// AwaitChildren starts children once, and returns their outcomes when all have finished. It takes three
// steps: one has their ids, one waits, and the last, which has the name itself, has those that are not done.
func (j *Journal) AwaitChildren(ctx context.Context, name string, start Start) ([]ties.Outcome, error) {
	ended, over, err := j.Begin(name, 0)
	if err != nil {
		return nil, err
	}
	ids, err := j.startChildren(ctx, name, start)
	var children map[string]store.Tie
	switch {
	case err != nil:
	case over:
		children, err = j.earlierChildren(ctx)
	default:
		ended, children, err = j.waitForChildren(ctx, name, ids)
	}
	if err != nil {
		return nil, j.Halt(err)
	}
	var broken map[string]brokenChild
	if json.Unmarshal(ended.Value, &broken) != nil {
		return nil, j.Halt(errOtherKind(name))
	}
	outcomes := outcomesOf(ids, children)
	for i := range outcomes {
		if child, ok := broken[ids[i]]; ok {
			outcomes[i] = ties.Outcome{Job: ids[i], State: child.State, Cause: child.Cause}
		}
	}
	return outcomes, nil
}

func (j *Journal) startChildren(ctx context.Context, name string, start Start) (ids []string, err error) {
	started, ok := j.find(startedPrefix + name)
	if ok {
		if json.Unmarshal(started.Value, &ids) != nil {
			return nil, errOtherKind(started.Name)
		}
		return ids, nil
	}
	ids, err = start(ctx, func(ctx context.Context, entries []jobs.Entry) error { return j.adopt(ctx, name, entries) })
	if err != nil {
		return nil, err
	}
	list, _ := json.Marshal(ids) // strings are always JSON
	_, err = j.keep(j.steps.save(context.WithoutCancel(ctx), j.held, startedPrefix+name, list))
	return ids, err
}

// Children returns the ids of those that a step has started, if it has.
func (j *Journal) Children(name string) (ids []string) {
	started, _ := j.find(startedPrefix + name)
	_ = json.Unmarshal(started.Value, &ids) // AwaitChildren refuses any other value
	return ids
}

// waitForChildren also returns the children as it has read them. What another wait has read meanwhile may be older.
func (j *Journal) waitForChildren(ctx context.Context, name string, ids []string) (ended store.Tie, children map[string]store.Tie, err error) {
	for nth := 1; ; nth++ { // more than once if a child is retried just as its parent wakes
		wait := store.Move{Verb: store.Await, Name: childrenPrefix + strconv.Itoa(nth) + ":" + name, Wait: store.ForChildren, Delay: limits.MaxDuration}
		if _, err := j.keep(j.steps.move(ctx, j.held, wait)); err != nil {
			return ended, nil, err
		}
		if children, err = j.readChildren(ctx); err != nil {
			return ended, nil, err
		}
		outcomes := outcomesOf(ids, children)
		if slices.ContainsFunc(outcomes, func(o ties.Outcome) bool { return o.State == store.Waiting }) {
			continue
		}
		broken := map[string]brokenChild{}
		for _, o := range outcomes {
			if o.State != store.Done {
				o.Message = limits.CutMiddle(o.Message, store.MaxSavedBytes/MaxChildren/4)
				broken[o.Job] = brokenChild{o.State, o.Cause}
			}
		}
		value, _ := json.Marshal(broken) // strings and numbers are always JSON
		ended, err = j.keep(j.steps.save(ctx, j.held, name, value))
		return ended, children, err
	}
}

// earlierChildren reads them once for all the waits that were over before the handler was called.
func (j *Journal) earlierChildren(ctx context.Context) (children map[string]store.Tie, err error) {
	j.mu.Lock()
	children = j.children
	j.mu.Unlock()
	if children != nil {
		return children, nil
	}
	if children, err = j.readChildren(ctx); err != nil {
		return nil, err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.children = children
	return children, nil
}

func (j *Journal) readChildren(ctx context.Context) (map[string]store.Tie, error) {
	all, err := ties.All(ctx, j.steps.caller, j.held.Job, store.TieQuery{Kind: store.Child})
	children := make(map[string]store.Tie, len(all))
	for _, child := range all {
		children[child.Name] = child
	}
	return children, err
}

func outcomesOf(ids []string, children map[string]store.Tie) []ties.Outcome {
	outcomes := make([]ties.Outcome, len(ids))
	for i, id := range ids {
		outcomes[i] = ties.Unknown(id)
		if child, ok := children[id]; ok {
			outcomes[i] = ties.OutcomeOf(child)
		}
	}
	return outcomes
}
