package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// MaxClaimWait is the longest that a remote claim may wait.
const MaxClaimWait = 5 * time.Minute

// ClaimRequest asks for jobs on behalf of a worker in another process, which
// keeps its own leases with Renew, and ends each with Complete, Fail or Snooze.
type ClaimRequest struct {
	Queue string
	Max   int // 1 if zero
	Wait  time.Duration
	Lease time.Duration // DefaultLease if zero
	// RequestID, if repeated, gets the same jobs while their leases last.
	RequestID string
	Worker    string // this process if empty
}

// Claim returns jobs, or none if the wait has run out. They come from one partition.
func (e *Engine) Claim(ctx context.Context, request ClaimRequest) ([]*Claim, error) {
	want := store.Want{Max: cmp.Or(request.Max, 1), Lease: cmp.Or(request.Lease, DefaultLease), Worker: cmp.Or(request.Worker, e.Holder)}
	err := cmp.Or(
		limits.Name("queue", request.Queue), limits.Between("max", want.Max, 1, store.MaxBatch), CheckLease(want.Lease),
		limits.DurationBetween("wait", request.Wait, 0, MaxClaimWait),
		limits.OptionalKey("request_id", request.RequestID), limits.OptionalKey("worker", request.Worker),
	)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(request.Wait)
	queue, err := e.Register(ctx, request.Queue)
	if err != nil {
		return nil, err
	}
	if request.RequestID != "" && queue.Partitions > 1 {
		// A repeat must find its jobs before it can claim others in another partition.
		if claims, _, err := e.claimRound(ctx, queue, request.RequestID, store.Want{Lease: want.Lease, Worker: want.Worker}); err != nil || claims != nil {
			return claims, err
		}
	}
	return e.claimUntil(ctx, queue, request.RequestID, want, deadline)
}

func (e *Engine) claimUntil(ctx context.Context, queue Queue, requestID string, want store.Want, deadline time.Time) ([]*Claim, error) {
	var hints <-chan struct{}
	for rest := time.Millisecond; ; rest = min(2*rest, 100*time.Millisecond) {
		claims, wait, err := e.claimRound(ctx, queue, requestID, want)
		if err != nil || claims != nil || wait > 0 && !time.Now().Before(deadline) || time.Since(deadline) > time.Second {
			return claims, err
		}
		if hints == nil {
			var stop func()
			hints, stop = e.watchReady(queue)
			defer stop()
		}
		select {
		case <-hints:
		case <-time.After(max(min(wait, time.Until(deadline)), rest)):
		case <-ctx.Done():
		case <-e.life.Done():
		}
	}
}

// watchReady merges the hints of a queue's partitions.
func (e *Engine) watchReady(queue Queue) (<-chan struct{}, func()) {
	if queue.Partitions == 1 {
		return e.store.Watch(queue.partition(0).ReadyTopic())
	}
	merged, done := make(chan struct{}, 1), make(chan struct{})
	var watching sync.WaitGroup
	for _, p := range queue.partitions() {
		watching.Go(func() {
			hints, stop := e.store.Watch(p.ReadyTopic())
			defer stop()
			for {
				select {
				case <-hints:
					Poke(merged)
				case <-done:
					return
				}
			}
		})
	}
	return merged, func() {
		close(done)
		watching.Wait()
	}
}

// claimRound asks each partition until one has jobs. With none, it says how long to wait.
func (e *Engine) claimRound(ctx context.Context, queue Queue, requestID string, want store.Want) ([]*Claim, time.Duration, error) {
	wait, first := fallbackWait, rand.IntN(queue.Partitions)
	for i := range queue.Partitions {
		if err := e.ended(ctx); err != nil {
			return nil, 0, err
		}
		p := queue.partition((first + i) % queue.Partitions)
		want.Seed = rand.Uint32() | 1
		reply, err := e.claimFrom(ctx, p, requestID, want)
		if err != nil {
			return nil, 0, err
		}
		if claims := e.deliverable(ctx, p, requestID != "", want, reply); claims != nil {
			return claims, 0, nil
		}
		if wait = min(wait, untilNext(reply)); len(reply.Claimed) > 0 {
			wait = 0
		}
	}
	return nil, wait, ctx.Err()
}

// claimFrom sees a try through even if the caller leaves, so that its jobs can be handed back.
func (e *Engine) claimFrom(ctx context.Context, p store.Partition, requestID string, want store.Want) (reply store.Exchanged, err error) {
	deadline := time.Now().Add(e.OutageWindow)
	err = e.sendUntil(context.WithoutCancel(ctx), deadline, ctx.Done(), func(ctx context.Context, call store.Call) (err error) {
		if requestID != "" {
			call = DerivedCall("claim", requestID)
		}
		reply, err = e.store.Exchange(ctx, call, p, nil, want)
		return err
	})
	return reply, err
}

// deliverable returns the jobs that the caller can be given, and settles the rest.
func (e *Engine) deliverable(ctx context.Context, p store.Partition, repeatable bool, want store.Want, reply store.Exchanged) []*Claim {
	var claims []*Claim
	var outcomes []store.Outcome
	callerLeft := ctx.Err() != nil && !repeatable
	for i := range reply.Claimed {
		claim, outcome := new(Claim), store.Outcome{Verdict: store.HandBack}
		if err := claim.fill(p, &reply.Claimed[i], want, grantedAt(reply.Claimed[i].Fence, reply.Now)); err != nil {
			outcome = e.cannotRun(claim, err)
		} else if !callerLeft {
			e.reportStart(claim)
			claims = append(claims, claim)
			continue
		}
		outcome.ID, outcome.Fence = claim.ID, claim.Fence
		outcomes = append(outcomes, outcome)
	}
	if outcomes != nil {
		_, err := Write(e.life, e, func(ctx context.Context, s store.Store, call store.Call) (store.Exchanged, error) {
			return s.Exchange(ctx, call, p, outcomes, store.Want{})
		})
		e.warn(e.life, "cannot hand jobs back", err, "queue", p.Queue)
	}
	return claims
}

// grantedAt dates a lease, which a repeated claim does not extend. A fence is never below the time of its grant.
func grantedAt(fence int64, now time.Time) time.Time {
	return now.Add(time.Duration(min(fence-now.UnixMicro(), 0)) * time.Microsecond)
}

// DerivedCall is the same Call for the same parts in any process, so that a
// caller's own repeat is answered as its first request was.
func DerivedCall(parts ...string) store.Call {
	var content []byte
	for _, part := range parts {
		content = appendText(content, part)
	}
	sum := sha256.Sum256(content)
	return store.Call{Sender: base64.RawURLEncoding.EncodeToString(sum[:16]), Seq: 1}
}

// Renew extends a remote worker's lease, and records progress unless that is nil.
func (e *Engine) Renew(ctx context.Context, id string, fence int64, progress []byte) (cancelRequested bool, err error) {
	if err := limits.JSON("progress", progress, maxProgress); err != nil {
		return false, err
	}
	claim, err := e.recall(ctx, id, fence)
	if err != nil {
		return false, err
	}
	renewal := claim.renewal()
	renewal.Progress = progress
	answers, err := Read(ctx, e, func(ctx context.Context, s store.Store) ([]store.Renewed, error) {
		return s.Renew(ctx, claim.Partition, []store.Renewal{renewal})
	})
	held := err == nil && answers[0].Held
	e.report(claim, renewalEvent(held, err))
	if !held {
		return false, cmp.Or(err, leaseLost(claim))
	}
	return answers[0].CancelRequested, nil
}

// Complete ends a remote worker's attempt with a result, which may be nil. Like
// Fail and Snooze it returns the state that the job took, or ErrLeaseLost; and
// repeating a call that succeeded succeeds.
func (e *Engine) Complete(ctx context.Context, id string, fence int64, result []byte) (store.State, error) {
	if err := limits.JSON("result", result, e.MaxPayload); err != nil {
		return 0, err
	}
	return e.settle(ctx, id, fence, "complete", func(*Claim) store.Outcome { return store.Outcome{Verdict: store.Complete, Result: result} })
}

// Fail ends a remote worker's attempt with an error.
func (e *Engine) Fail(ctx context.Context, id string, fence int64, failure Failure) (store.State, error) {
	if failure.RetryIn != nil {
		if err := limits.Duration("retry_in", *failure.RetryIn); err != nil {
			return 0, err
		}
	}
	return e.settle(ctx, id, fence, "fail", func(c *Claim) store.Outcome { return failure.outcome(&c.Body, c.Failures) })
}

// Snooze ends a remote worker's attempt, and runs the job again after delay.
func (e *Engine) Snooze(ctx context.Context, id string, fence int64, delay time.Duration) (store.State, error) {
	if err := limits.Duration("delay", delay); err != nil {
		return 0, err
	}
	return e.settle(ctx, id, fence, "snooze", func(*Claim) store.Outcome { return store.Outcome{Verdict: store.Snooze, Delay: delay} })
}

func (e *Engine) settle(ctx context.Context, id string, fence int64, verb string, decide func(*Claim) store.Outcome) (store.State, error) {
	claim, err := e.recall(ctx, id, fence)
	if err != nil {
		return 0, err
	}
	outcome := decide(claim)
	outcome.ID, outcome.Fence = claim.ID, fence
	call := DerivedCall(verb, id, fmt.Sprint(fence))
	reply, err := Read(ctx, e, func(ctx context.Context, s store.Store) (store.Exchanged, error) {
		return s.Exchange(ctx, call, claim.Partition, []store.Outcome{outcome}, store.Want{})
	})
	if err != nil {
		return 0, err
	}
	state := reply.Settled[0]
	if state == 0 {
		return 0, leaseLost(claim)
	}
	if isRepeat := claim.StartedAt.IsZero(); !isRepeat {
		if outcome.Verdict == store.Backoff || outcome.Verdict == store.Fail {
			err = errors.New(outcome.ErrorMessage)
		}
		e.reportEnd(claim, outcome.Verdict, state, reply.Now.Sub(claim.StartedAt), err)
	}
	return state, nil
}

// recall rebuilds a remote worker's claim. StartedAt is zero unless the job is
// running under that fence, but the store has the last word: this may be a repeat.
func (e *Engine) recall(ctx context.Context, id string, fence int64) (*Claim, error) {
	ref, err := ParseID(id)
	if err = cmp.Or(err, limits.Between("fence", fence, 1, 1<<53-1)); err != nil {
		return nil, err
	}
	job, err := e.findJob(ctx, ref)
	claim := &Claim{Partition: ref.Partition, Claimed: store.Claimed{ID: ref.ID, Fence: fence}}
	if err != nil || job == nil || job.State != store.Running || job.Fence != fence {
		claim.Body.fillDefaults()
		return claim, err
	}
	claim.Spec, claim.Attempt, claim.Failures, claim.StartedAt = job.Spec, job.Attempt, job.Failures, job.StartedAt
	return claim, claim.Body.Decode(job.Body)
}

func leaseLost(claim *Claim) error {
	return fmt.Errorf("job %s, fence %d: %w", claim.Ref(), claim.Fence, ErrLeaseLost)
}
