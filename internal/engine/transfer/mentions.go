package transfer

import (
	"encoding/binary"

	"github.com/onelane-go/onelane/internal/disksort"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// mentions are the lines of one partition that are about a job. Sorted by job, they show one
// that a store would load twice, and a tie or a log that it would drop for lack of its job.
type mentions struct {
	partition store.Partition
	sorter    *disksort.Sorter // nil while there are none
	count     uint64
}

// The ways in which a line mentions a job.
const (
	isJob byte = iota + 1
	isTiedJob
	isTie
	isLog
)

func (m *mentions) add(p store.Partition, item store.Item) error {
	switch item := item.(type) {
	case *store.DumpedJob:
		if item.Tied != nil {
			return m.note(p, item.ID, isTiedJob)
		}
		return m.note(p, item.ID, isJob)
	case store.DumpedTie:
		return m.note(p, item.Job, isTie)
	case store.DumpedLog:
		return m.note(p, item.Job, isLog)
	}
	return nil
}

func (m *mentions) note(p store.Partition, job store.ID, way byte) error {
	if p != m.partition {
		if err := m.check(); err != nil {
			return err
		}
		*m = mentions{partition: p, sorter: disksort.New(sortBytes)}
	}
	m.count++
	return m.sorter.Add(string(binary.BigEndian.AppendUint64(job[:], m.count)), append(job[:], way))
}

// check goes through the mentions so far, and forgets them.
func (m *mentions) check() error {
	if m.sorter == nil {
		return nil
	}
	defer m.close()
	var latest store.ID
	var first byte // the first mention of the latest job
	return m.sorter.Each(func(mention []byte) error {
		job, way := store.ID(mention), mention[len(latest)]
		if job != latest {
			latest, first = job, 0
		}
		switch {
		case way == isTie && first != isTiedJob:
			return m.fault(job, "has a tie, but no line before that which gives it ties")
		case way == isLog && first == 0:
			return m.fault(job, "has a log, but no line before that")
		case way == isTie || way == isLog:
		case first != 0:
			return m.fault(job, "has two lines")
		default:
			first = way
		}
		return nil
	})
}

func (m *mentions) fault(job store.ID, problem string) error {
	return limits.Invalid("file", "is damaged or was edited: job %s %s", store.Ref{Partition: m.partition, ID: job}, problem)
}

func (m *mentions) close() {
	if m.sorter != nil {
		m.sorter.Close()
	}
	*m = mentions{}
}
