package storetest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// jobStore is the part of a store that the property test plays.
type jobStore interface {
	store.Base
	store.Jobs
	store.Reader
	store.Policies
	store.Upkeep
	store.Records
}

// player makes calls to one store in terms that all stores share: a job's id is
// its number in order of enqueue, and a fence is the number of its attempt.
type player struct {
	ctx      context.Context
	store    jobStore
	p        store.Partition
	ids      []store.ID           // the store's own, in order of enqueue
	fences   map[store.ID][]int64 // the store's own, by shared id and attempt
	keyFence map[string]int64
	versions map[string][]int64 // of each record, as they were read
	next     time.Time          // from the latest exchange
}

func newPlayer(ctx context.Context, s jobStore, p store.Partition) *player {
	return &player{
		ctx: ctx, store: s, p: p,
		fences: map[store.ID][]int64{}, keyFence: map[string]int64{}, versions: map[string][]int64{},
	}
}

func sharedID(number int) store.ID { return store.NewID(int64(number), store.Salt{}) }

// own turns a shared id into the store's. One past the last names no job.
func (p *player) own(id store.ID) store.ID {
	if number := int(id.Seq()); number <= len(p.ids) {
		return p.ids[number-1]
	}
	return id
}

func (p *player) ownAll(ids []store.ID) (own []store.ID) {
	for _, id := range ids {
		own = append(own, p.own(id))
	}
	return own
}

// shared turns the store's id into a shared one. Any other stays as it is.
func (p *player) shared(id store.ID) store.ID {
	if i := slices.Index(p.ids, id); i >= 0 {
		return sharedID(i + 1)
	}
	return id
}

func (p *player) sharedAnswers(answers []store.Answer) (shared []store.Answer) {
	for _, answer := range answers {
		shared = append(shared, store.Answer{Code: answer.Code, ID: p.shared(answer.ID)})
	}
	return shared
}

func (p *player) sharedJob(j store.Job) store.Job {
	j.ID = p.shared(j.ID)
	if i := slices.Index(p.fences[j.ID], j.Fence); i >= 0 {
		j.Fence = int64(i + 1)
	}
	inUTC(&j.StartedAt, &j.LeaseUntil, &j.CreatedAt, &j.DueAt, &j.ExpiresAt, &j.FinishedAt)
	j.Errors = append([]store.AttemptError(nil), j.Errors...)
	for i := range j.Errors {
		inUTC(&j.Errors[i].At)
	}
	return j
}

func (p *player) sharedKey(status store.KeyStatus) store.KeyStatus {
	status.Head, status.HaltedBy = p.shared(status.Head), p.shared(status.HaltedBy)
	status.Fields = status.Fields.Patched(nil)
	inUTC(&status.Since, &status.Pace.Until)
	return status
}

// inUTC makes equal times identical, so that want can take its quick way.
func inUTC(times ...*time.Time) {
	for _, t := range times {
		*t = t.UTC()
	}
}

func (p *player) enqueue(call store.Call, batch []store.NewJob, window time.Duration) (any, error) {
	answers, err := p.store.Enqueue(p.ctx, call, p.p, batch, window)
	for _, answer := range answers {
		if answer.Code == store.OK && !slices.Contains(p.ids, answer.ID) {
			p.ids = append(p.ids, answer.ID)
		}
	}
	if !slices.IsSortedFunc(p.ids, store.ID.Compare) {
		return nil, fmt.Errorf("ids are not in order of enqueue: %x", p.ids)
	}
	return p.sharedAnswers(answers), err
}

func (p *player) exchange(call store.Call, outcomes []store.Outcome, w store.Want) (any, error) {
	outcomes = slices.Clone(outcomes)
	for i, o := range outcomes {
		outcomes[i].ID, outcomes[i].Fence = p.own(o.ID), p.fences[o.ID][o.Fence-1]
	}
	x, err := p.store.Exchange(p.ctx, call, p.p, outcomes, w)
	if err != nil {
		return nil, err
	}
	p.next, x.Next = x.Next, time.Time{}
	for i := range x.Claimed {
		if err := p.noteClaim(&x.Claimed[i], x.Now); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// noteClaim checks a fence, and puts the claim in shared terms.
func (p *player) noteClaim(c *store.Claimed, now time.Time) error {
	c.ID = p.shared(c.ID)
	earlier := p.fences[c.ID]
	if c.Attempt > len(earlier) {
		if last := slices.Max(append(slices.Clone(earlier), p.keyFence[c.Key], now.UnixMicro()-1)); c.Fence <= last {
			return fmt.Errorf("fence %d of job %d is not above %d", c.Fence, c.ID.Seq(), last)
		}
		p.fences[c.ID] = append(earlier, c.Fence)
		if c.Key != "" {
			p.keyFence[c.Key] = c.Fence
		}
	}
	c.Fence = int64(slices.Index(p.fences[c.ID], c.Fence) + 1)
	return nil
}

func (p *player) renew(renewals []store.Renewal) (any, error) {
	renewals = slices.Clone(renewals)
	for i, r := range renewals {
		renewals[i].ID, renewals[i].Fence = p.own(r.ID), p.fences[r.ID][r.Fence-1]
	}
	return p.store.Renew(p.ctx, p.p, renewals)
}

func (p *player) change(call store.Call, action store.Action, ids []store.ID) (any, error) {
	answers, err := p.store.Change(p.ctx, call, p.p, action, p.ownAll(ids))
	return p.sharedAnswers(answers), err
}

// swap reads a record, and swaps it at the version read that many reads ago.
func (p *player) swap(call store.Call, name string, readsAgo int, value []byte) (any, error) {
	record, err := p.store.Record(p.ctx, name)
	if err != nil {
		return nil, err
	}
	read := append(p.versions[name], record.Version)
	p.versions[name] = read
	swapped, err := p.store.SwapRecord(p.ctx, call, store.Record{Name: name, Version: read[max(len(read)-1-readsAgo, 0)], Value: value})
	return []any{record.Value, swapped}, err
}

func (p *player) job(id store.ID) (any, error) {
	j, err := p.store.Job(p.ctx, p.p, p.own(id))
	if j == nil {
		return nil, err
	}
	return p.sharedJob(*j), err
}

func (p *player) finished(ids []store.ID) (any, error) {
	finished, err := p.store.Finished(p.ctx, p.p, p.ownAll(ids))
	for i, id := range finished {
		finished[i] = p.shared(id)
	}
	slices.SortFunc(finished, store.ID.Compare)
	return finished, err
}

func (p *player) list(query store.Query) ([]store.Job, error) {
	listed, err := listAll(p.ctx, p.store, p.p, query)
	for i, j := range listed {
		listed[i] = p.sharedJob(j)
	}
	if query.State == store.Running || query.State == store.Waiting {
		listed = inIDOrder(listed)
	}
	return listed, err
}

// view is all that can be seen of a partition.
type view struct {
	Stats store.Stats
	Jobs  []store.Job // by state, as each is listed
	keysView
}

type keysView struct {
	Lanes  map[string][]store.ID
	Keys   map[string]store.KeyStatus
	Listed map[string]store.KeyStatus
}

var stateListings = []store.Query{
	{State: store.Scheduled}, {State: store.Waiting}, {State: store.Running}, {State: store.Retrying}, {Finished: true},
}

func (p *player) view() (v view, err error) {
	if v.Stats, err = p.store.Stats(p.ctx, p.p); err != nil {
		return v, err
	}
	inUTC(&v.Stats.Now, &v.Stats.OldestDue)
	v.Stats.Fields = v.Stats.Fields.Patched(nil)
	for _, query := range stateListings {
		query.Limit = store.MaxBatch
		listed, err := p.list(query)
		if err != nil {
			return v, err
		}
		v.Jobs = append(v.Jobs, listed...)
	}
	v.Lanes, v.Keys = map[string][]store.ID{}, map[string]store.KeyStatus{}
	for _, key := range playedKeys {
		if err := p.viewKey(&v, key); err != nil {
			return v, err
		}
	}
	v.Listed, err = allKeys(p.ctx, p.store, p.p, store.MaxBatch)
	for key, status := range v.Listed {
		v.Listed[key] = p.sharedKey(status)
	}
	return v, err
}

func (p *player) viewKey(v *view, key string) error {
	lane, err := p.list(store.Query{Key: key, Limit: store.MaxBatch})
	if err != nil {
		return err
	}
	for _, j := range lane {
		v.Lanes[key] = append(v.Lanes[key], j.ID)
	}
	status, err := p.store.Key(p.ctx, p.p, key)
	v.Keys[key] = p.sharedKey(status)
	return err
}
