package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/engine"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/wire"
)

type claimRequest struct {
	Max       int           `json:"max,omitempty" default:"1" maximum:"500"`
	Wait      wire.Duration `json:"wait,omitempty" doc:"How long to wait for a job: 5m at most."`
	Lease     wire.Duration `json:"lease,omitempty" doc:"30s by default."`
	RequestID string        `json:"request_id,omitempty" doc:"A repeat gets the same jobs."`
	Worker    string        `json:"worker,omitempty" doc:"A name for people; the caller's address by default."`
}

type claimedJobs struct {
	Jobs []wire.Job `json:"jobs"`
}

type renewal struct {
	Fence    int64           `json:"fence"`
	Progress json.RawMessage `json:"progress,omitempty"`
}

type renewed struct {
	CancelRequested bool `json:"cancel_requested"`
}

type completion struct {
	Fence  int64           `json:"fence"`
	Result json.RawMessage `json:"result,omitempty"`
}

type failure struct {
	Fence     int64          `json:"fence"`
	Error     errorText      `json:"error,omitempty"`
	Code      string         `json:"code,omitempty"`
	RetryIn   *wire.Duration `json:"retry_in,omitempty" doc:"Replaces the job's backoff."`
	Permanent bool           `json:"permanent,omitempty" doc:"Fails the job at once."`
}

// errorText is no plain string, which is refused if it has half a character: a message that was cut short still ends its attempt.
type errorText string

type snooze struct {
	Fence int64         `json:"fence"`
	Delay wire.Duration `json:"delay,omitempty"`
}

// settled is the state that a job took when its attempt ended.
type settled struct {
	State onelane.State `json:"state"`
}

var stateNames = map[store.State]onelane.State{
	store.Scheduled: onelane.StateScheduled, store.Waiting: onelane.StateWaiting, store.Retrying: onelane.StateRetrying,
	store.Done: onelane.StateDone, store.Failed: onelane.StateFailed, store.Cancelled: onelane.StateCancelled,
}

func settledOf(state store.State, err error) (settled, error) { return settled{stateNames[state]}, err }

func (s *Server) workerRoutes() {
	handle(s, route{pattern: "POST /v1/queues/{queue}/claim", id: "claim", summary: "Take jobs to run, under a lease"}, s.claim)
	handle(s, route{pattern: "POST /v1/jobs/{id}/renew", id: "renewJob", summary: "Extend a job's lease, and report progress"}, s.renew)
	handle(s, route{pattern: "POST /v1/jobs/{id}/complete", id: "completeJob", summary: "End an attempt with success"},
		func(r *request, done completion) (settled, error) {
			return settledOf(s.engine.Complete(r.Context(), r.id(), done.Fence, done.Result))
		})
	handle(s, route{pattern: "POST /v1/jobs/{id}/fail", id: "failJob", summary: "End an attempt with an error"},
		func(r *request, f failure) (settled, error) {
			failed := engine.Failure{Message: string(f.Error), Code: f.Code, Permanent: f.Permanent, RetryIn: (*time.Duration)(f.RetryIn)}
			return settledOf(s.engine.Fail(r.Context(), r.id(), f.Fence, failed))
		})
	handle(s, route{pattern: "POST /v1/jobs/{id}/snooze", id: "snoozeJob", summary: "End an attempt, and run the job again later"},
		func(r *request, later snooze) (settled, error) {
			return settledOf(s.engine.Snooze(r.Context(), r.id(), later.Fence, time.Duration(later.Delay)))
		})
}

func (s *Server) claim(r *request, wanted claimRequest) (claimedJobs, error) {
	ctx, stop := s.untilStopped(r.Context())
	defer stop()
	claims, err := s.engine.Claim(ctx, engine.ClaimRequest{
		Queue: r.queue(), Max: wanted.Max, Wait: time.Duration(wanted.Wait), Lease: time.Duration(wanted.Lease),
		RequestID: wanted.RequestID, Worker: cmp.Or(wanted.Worker, r.caller()),
	})
	if errors.Is(err, context.Canceled) && !errors.Is(err, onelane.ErrUnavailable) { // the wait was cut short
		err = nil
	}
	return claimedJobs{each(claims, func(claim *engine.Claim) wire.Job { return wire.JobOf(engine.JobInfo(claim).(onelane.JobInfo)) })}, err
}

func (s *Server) renew(r *request, lease renewal) (renewed, error) {
	if slices.Equal(lease.Progress, []byte("null")) { // as everywhere, the same as leaving it out
		lease.Progress = nil
	}
	cancelRequested, err := s.engine.Renew(r.Context(), r.id(), lease.Fence, lease.Progress)
	return renewed{cancelRequested}, err
}
