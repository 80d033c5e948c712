package pgstore

import (
	"slices"
	"sync"

	"github.com/onelane-go/onelane/internal/rules"
)

const (
	// maxKeptRows bounds the memory of a store's kept rows to about thirty megabytes.
	maxKeptRows = 16384
	// maxKeptRecord is the size of the largest record of a job that is kept.
	maxKeptRecord = 1024
)

// keptRows are rows of a partition as of one stamp. They spare a process that has the partition to itself most reads.
type keptRows struct {
	lanes   map[string]laneRow
	running map[int64]jobRow
}

func newKeptRows() *keptRows { return &keptRows{map[string]laneRow{}, map[int64]jobRow{}} }

func (k *keptRows) size() int { return len(k.lanes) + len(k.running) }

// runningJob returns a copy, since callers are given a job's body, or nil.
func (k *keptRows) runningJob(seq int64) *jobRow {
	r, ok := k.running[seq]
	if !ok {
		return nil
	}
	r.record = slices.Clone(r.record)
	return &r
}

func (k *keptRows) keepIfRunning(j *rules.Job, record []byte, at location) {
	if j.Shelf == rules.Running && len(record) <= maxKeptRecord {
		k.running[j.Seq()] = jobRow{location: at, seq: j.Seq(), shelf: rules.Running, at: j.Deadline, record: slices.Clone(record)}
	} else if j.StoredShelf == rules.Running {
		delete(k.running, j.Seq())
	}
}

// keptScopes hand the rows of one Write on to the next. They are put here before
// the commit, under a stamp that the scope's row has only if that succeeds.
type keptScopes struct {
	mu     sync.Mutex
	scopes map[string]keptScope
	size   int
}

type keptScope struct {
	rows   *keptRows // nil while a call has them
	stamp  int64
	served bool // the last call found its stamp
}

// take returns the scope's rows if they are as of a stamp, and else none.
func (k *keptScopes) take(name string, stamp int64) *keptRows {
	k.mu.Lock()
	defer k.mu.Unlock()
	s, ok := k.scopes[name]
	if !ok || s.rows == nil {
		return newKeptRows()
	}
	k.size -= s.rows.size()
	k.scopes[name] = keptScope{served: s.stamp == stamp}
	if s.stamp != stamp {
		return newKeptRows()
	}
	return s.rows
}

func (k *keptScopes) put(name string, stamp int64, rows *keptRows) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.scopes == nil || k.size+len(k.scopes)+rows.size() > maxKeptRows {
		k.scopes, k.size = map[string]keptScope{}, 0
	}
	old := k.scopes[name]
	if old.rows != nil {
		k.size -= old.rows.size()
	}
	delete(k.scopes, name)
	if rows.size() > 0 && rows.size() <= maxKeptRows {
		k.scopes[name], k.size = keptScope{rows, stamp, old.served}, k.size+rows.size()
	}
}

func (k *keptScopes) servedLastCall(name string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.scopes[name].served
}
