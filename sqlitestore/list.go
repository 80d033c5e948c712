package sqlitestore

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/onelane-go/onelane/internal/store"
)

// scanBudget is how many finished jobs one page may pass over in search of a key's.
const scanBudget = 4 * batchSize

// mark is a place on a shelf.
type mark struct{ at, seq int64 }

func markOf(j *job) mark { return mark{j.at(), j.seq()} }

// listing is one call to List.
type listing struct {
	*partition
	store.Query
	jobs  []store.Job
	bytes int

	// The cursor: the last job listed from a shelf, and the last from a lane.
	mark mark
	turn int64
}

func (l *listing) fields(c *codec) { number(c, &l.mark.at, &l.mark.seq, &l.turn) }

func (db *database) List(ctx context.Context, ref store.Partition, query store.Query) (store.Page, error) {
	return read(ctx, db, func(t *tx) store.Page {
		l := &listing{partition: t.openPartition(ref), Query: query, turn: firstTurn}
		list, kind := l.listState, fmt.Sprint("state", query.State)
		if query.Finished {
			list, kind, l.mark = l.listFinished, "finished", mark{never, never}
		} else if query.Key != "" {
			list, kind = l.listKey, "key"
		}
		unpackCursor(query.Cursor, kind, l.fields)
		if complete := list(); complete {
			return store.Page{Jobs: l.jobs}
		}
		return store.Page{Jobs: l.jobs, Next: packCursor(kind, l.fields)}
	})
}

// add puts a job on the page, unless that is full.
func (l *listing) add(j *job) bool {
	if len(l.jobs) >= l.Limit || l.bytes >= store.MaxBatchBytes {
		return false
	}
	l.jobs = append(l.jobs, l.describe(j))
	l.bytes += j.body.size + j.progress.size + j.result.size
	return true
}

// addAll reports whether the page had room for all the jobs.
func (l *listing) addAll(jobs []*job) bool {
	for _, j := range jobs {
		if !l.add(j) {
			return false
		}
		l.mark = markOf(j)
	}
	return true
}

func (l *listing) listState() bool {
	return l.addAll(l.shelved("", l.State, l.mark, l.Limit+1))
}

// listKey returns to the lane on every page, to meet the jobs that were scheduled and have joined it since.
func (l *listing) listKey() bool {
	entries := l.firstEntries(l.lane(l.Key), l.turn, l.Limit+1)
	for _, e := range entries {
		if j := l.jobAt(e.seq); j != nil && !l.add(j) {
			return false
		}
		l.turn = e.turn
	}
	return len(entries) <= l.Limit && l.addAll(l.shelved(l.Key, store.Scheduled, l.mark, l.Limit+1))
}

func (l *listing) listFinished() bool {
	key, limit := l.Key, l.Limit+1
	if key != "" && l.unindexed > 0 {
		key, limit = "", scanBudget
	}
	var jobs []*job
	for shelf := store.Done; shelf <= halting; shelf++ {
		if l.State == 0 || l.State == shelf || l.State == store.Failed && shelf == halting {
			jobs = append(jobs, l.shelved(key, shelf, l.mark, limit)...)
		}
	}
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Or(cmp.Compare(b.finished, a.finished), b.id.Compare(a.id)) })
	for _, j := range jobs[:min(limit, len(jobs))] {
		if (l.Key == "" || j.spec.Key == l.Key) && !l.add(j) {
			return false
		}
		l.mark = markOf(j)
	}
	return len(jobs) < limit
}

// shelved returns up to limit jobs that follow a mark on a shelf: newest first
// if they are finished. With a key, it sees only the jobs indexed by key.
func (p *partition) shelved(key string, shelf store.State, from mark, limit int) []*job {
	where, args := "INDEXED BY jobs_by_shelf WHERE part = ? AND shelf = ?", []any{p.id, int(shelf)}
	if key != "" {
		where, args = "INDEXED BY jobs_by_key WHERE part = ? AND shelf = ? AND key = ?", append(args, key)
	}
	// SQLite seeks by the first column of (at, seq) > (?, ?) alone, and many jobs may share a time.
	sameTime, otherTimes := " AND at = ? AND seq > ? ORDER BY seq", " AND at > ? ORDER BY at, seq"
	if shelf.Finished() {
		sameTime, otherTimes = " AND at = ? AND seq < ? ORDER BY seq DESC", " AND at < ? ORDER BY at DESC, seq DESC"
	}
	jobs := p.findJobs(limit, selectJobs+where+sameTime, append(args, from.at, from.seq)...)
	if len(jobs) < limit {
		jobs = append(jobs, p.findJobs(limit-len(jobs), selectJobs+where+otherTimes, append(args, from.at)...)...)
	}
	return jobs
}
