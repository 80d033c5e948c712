package server

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/engine"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/wire"
)

// One call stops looking for jobs at the first of these.
const (
	maxChanged   = 50_000
	maxSelecting = 5 * time.Second
)

type changeRequest struct {
	Action onelane.Action `json:"action" enum:"retry,cancel,force_cancel,promote,delete"`
	State  onelane.State  `json:"state,omitempty"`
	Key    string         `json:"key,omitempty"`
	Kind   string         `json:"kind,omitempty"`
	All    bool           `json:"all,omitempty" doc:"Required if there is no state, key or kind."`
	DryRun bool           `json:"dry_run,omitempty" doc:"Counts the jobs, and changes none."`
	Limit  int            `json:"limit,omitempty" doc:"The most jobs that this call acts on." maximum:"50000"`
	Cursor string         `json:"cursor,omitempty" doc:"The next_cursor of the previous call."`
}

type changedJobs struct {
	wire.Changed
	NextCursor string `json:"next_cursor"`
}

// bulkAction is an action with the states that allow it. They are in the order
// of a job's life, so that one that moves on meanwhile is still met.
type bulkAction struct {
	action store.Action
	states []onelane.State
}

var (
	unfinished = []onelane.State{onelane.StateScheduled, onelane.StateWaiting, onelane.StateRunning, onelane.StateRetrying}
	finished   = []onelane.State{onelane.StateFailed, onelane.StateCancelled, onelane.StateDone}

	bulkActions = map[onelane.Action]bulkAction{
		onelane.ActionCancel:      {store.Cancel, unfinished},
		onelane.ActionForceCancel: {store.ForceCancel, unfinished},
		onelane.ActionRetry:       {store.Retry, finished},
		onelane.ActionPromote:     {store.Promote, []onelane.State{onelane.StateScheduled, onelane.StateRetrying}},
		onelane.ActionDelete:      {store.Delete, append([]onelane.State{onelane.StateScheduled, onelane.StateWaiting, onelane.StateRetrying}, finished...)},
	}
)

// plan checks the request, and narrows its action to its state.
func (c changeRequest) plan() (bulkAction, error) {
	action, err := limits.Word("action", string(c.Action), slices.Sorted(maps.Keys(bulkActions))...)
	if err = cmp.Or(err, limits.Between("limit", c.Limit, 0, maxChanged)); err != nil {
		return bulkAction{}, err
	}
	if c.State == "" && c.Key == "" && c.Kind == "" && !c.All {
		return bulkAction{}, limits.Invalid("all", "must be true if there is no state, key or kind")
	}
	plan := bulkActions[action]
	if c.State != "" {
		var state onelane.State
		state, err = onelane.ParseState(string(c.State))
		plan.states = slices.DeleteFunc(slices.Clone(plan.states), func(allowed onelane.State) bool { return allowed != state })
	}
	return plan, err
}

func (s *Server) changeJobs(r *request, change changeRequest) (changedJobs, error) {
	plan, err := change.plan()
	if err = cmp.Or(limits.Name("queue", r.queue()), err); err != nil {
		return changedJobs{}, err
	}
	selected, next, err := s.selectJobs(r.Context(), r.queue(), change, plan.states)
	if err != nil {
		return changedJobs{}, err
	}
	counts := changedJobs{NextCursor: next}
	for partition, ids := range selected {
		ids = inLaneOrder(plan.action, ids)
		if counts.Matched += len(ids); change.DryRun {
			continue
		}
		if err := s.apply(r.Context(), plan.action, partition, ids, &counts.Changed); err != nil {
			return changedJobs{}, err
		}
	}
	return counts, nil
}

// selectJobs lists one state after another. Its cursor is a state, and that listing's cursor.
func (s *Server) selectJobs(ctx context.Context, queue string, change changeRequest, states []onelane.State) (map[store.Partition][]store.ID, string, error) {
	state, cursor, _ := strings.Cut(change.Cursor, ".")
	if change.Cursor != "" {
		reached := slices.Index(states, onelane.State(state))
		if reached < 0 {
			return nil, "", limits.Invalid("cursor", "is not one that this action gave")
		}
		states = states[reached:]
	}
	selected := map[store.Partition][]store.ID{}
	room, deadline := cmp.Or(change.Limit, maxChanged), time.Now().Add(maxSelecting)
	for len(states) > 0 {
		if room <= 0 || time.Now().After(deadline) {
			return selected, string(states[0]) + "." + cursor, nil
		}
		filter := onelane.JobFilter{Queue: queue, State: states[0], Key: change.Key, Kind: change.Kind}
		page, err := s.client.ListJobs(ctx, filter, onelane.Page{Limit: room, Cursor: cursor})
		if err != nil {
			return nil, "", err
		}
		for _, job := range page.Jobs {
			ref, _ := engine.ParseID(job.ID) // the store has just given it
			selected[ref.Partition] = append(selected[ref.Partition], ref.ID)
		}
		if room, cursor = room-len(page.Jobs), page.NextCursor; cursor == "" {
			states = states[1:]
		}
	}
	return selected, "", nil
}

// inLaneOrder puts jobs back oldest first, and takes them away newest first.
func inLaneOrder(action store.Action, ids []store.ID) []store.ID {
	ids = slices.Compact(slices.SortedFunc(slices.Values(ids), store.ID.Compare))
	if action != store.Retry && action != store.Promote {
		slices.Reverse(ids)
	}
	return ids
}

func (s *Server) apply(ctx context.Context, action store.Action, partition store.Partition, ids []store.ID, counts *wire.Changed) error {
	for batch := range slices.Chunk(ids, store.MaxBatch) {
		answers, err := s.engine.Change(ctx, partition, action, batch)
		if err != nil {
			return err
		}
		for _, answer := range answers {
			if answer.Code == store.OK {
				counts.Changed++
			} else {
				counts.Refused++
			}
		}
	}
	return nil
}
