package workers

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/wake"
)

// A remote worker's seat is a baton, so that all servers share it. The cursor names the last suspect that it was given.
const (
	// remoteSeats bounds the batons, which are never removed. Workers whose names hash alike share one.
	remoteSeats = 4096
	seatHold    = 10 * time.Second
	// seatRecheck is how soon a waiting claim sees that its worker's suspect has ended elsewhere, or passed probation.
	seatRecheck = time.Second
	// askedForSuspects bounds the partitions that one round asks for a suspect.
	askedForSuspects = 8
)

// remoteSuspects is what a server knows of the suspects that remote workers may claim.
type remoteSuspects struct {
	mu       sync.Mutex
	setAside map[store.Partition]bool
	ended    chan struct{} // closed when a suspect's attempt ends here
}

func (rs *remoteSuspects) note(p store.Partition, setAside bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if !setAside {
		delete(rs.setAside, p)
		return
	}
	if rs.setAside == nil {
		rs.setAside = map[store.Partition]bool{}
	}
	rs.setAside[p] = true
}

// within returns a few of the partitions of a scope that have suspects set aside.
func (rs *remoteSuspects) within(s scope) (some []store.Partition) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for p := range rs.setAside {
		if s.has(p) && len(some) < askedForSuspects {
			some = append(some, p)
		}
	}
	return some
}

func (rs *remoteSuspects) nextEnd() <-chan struct{} {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.ended == nil {
		rs.ended = make(chan struct{})
	}
	return rs.ended
}

func (rs *remoteSuspects) noteEnd() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.ended != nil {
		close(rs.ended)
		rs.ended = nil
	}
}

// askForSuspect claims from partitions that have some set aside, if the worker's seat is free.
func (c *remoteClaim) askForSuspect(ctx context.Context, partitions []store.Partition) (wait time.Duration, err error) {
	baton := fmt.Sprint("suspect/", crc32.ChecksumIEEE([]byte(c.want.Worker))%remoteSeats)
	var seated string
	var ours bool
	err = c.caller.Resend(ctx, func(ctx context.Context) (err error) {
		seated, ours, err = c.caller.Full.TakeBaton(ctx, baton, seatHold)
		return err
	})
	if err != nil || !ours {
		return seatRecheck, err
	}
	defer func() {
		life := c.caller.Life()
		err := c.caller.Try(life, func(ctx context.Context) error { return c.caller.Full.PassBaton(ctx, baton, seated, 0) })
		c.caller.Warn(life, "cannot note a worker's suspect", err, "worker", c.want.Worker)
	}()
	if taken, err := c.isSeated(ctx, seated); taken || err != nil {
		return seatRecheck, err
	}
	wait, seated = wake.Fallback, ""
	for _, p := range partitions {
		want := c.want
		want.Suspects = 1
		reply, err := c.ask(ctx, p, want)
		if i := slices.IndexFunc(c.got, (*RemoteJob).IsSuspect); i >= 0 {
			seated = fmt.Sprint(c.got[i].Ref(), " ", c.got[i].Fence, " ", mayPassProbation(&c.got[i].Claimed))
		}
		if err != nil || len(reply.Claimed) > 0 {
			return 0, err
		}
		wait = min(wait, untilNext(reply))
	}
	return wait, nil
}

// isSeated reports whether the attempt that a cursor names still keeps other suspects away.
func (c *remoteClaim) isSeated(ctx context.Context, cursor string) (bool, error) {
	var id string
	var fence int64
	var mayPass bool
	_, _ = fmt.Sscan(cursor, &id, &fence, &mayPass) // an empty one names no job
	ref, ok := store.ParseRef(id)
	if !ok {
		return false, nil
	}
	job, err := calls.Read(ctx, c.caller, func(ctx context.Context, s store.Store) (*store.Job, error) { return s.Job(ctx, ref.Partition, ref.ID) })
	if job == nil || job.State != store.Running || job.Fence != fence {
		return false, err
	}
	now, err := c.caller.Now(ctx)
	return now.Before(job.LeaseUntil) && (!mayPass || now.Sub(job.StartedAt) < probation), err
}
