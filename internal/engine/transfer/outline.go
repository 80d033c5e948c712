package transfer

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/onelane-go/onelane/internal/engine/exportfile"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

var errOutOfPlace = errors.New("the line is out of place")

// outline reads the lines of a file in turn, and refuses one that no export would have in its place.
type outline struct {
	*exportfile.Reader
	queues map[string]bool // so far
	section
}

// section is a queue, a gate, or a line that has no others under it.
type section struct {
	isGate     bool
	queue      exportfile.Queue // zero unless it is one
	partitions int              // so far
	// partition is the latest. It has had so many of the jobs that its line promised.
	partition      store.Partition
	jobs, promised int64
}

func newOutline(lines *exportfile.Reader) *outline {
	return &outline{Reader: lines, queues: map[string]bool{}}
}

// read takes the latest line's text. The item is nil if the line begins a section or a partition.
func (o *outline) read(text []byte) (exportfile.Line, store.Item, error) {
	line, err := o.Decode(text)
	if err != nil {
		return line, nil, err
	}
	item, err := line.Item(o.partition)
	switch {
	case err != nil:
	case item != nil:
		err = o.addItem(line)
	case line.Partition != nil:
		err = o.beginPartition(line.Partition)
	default:
		err = cmp.Or(o.endSection(), o.beginSection(line))
	}
	if err != nil {
		return line, nil, o.Damaged(err)
	}
	return line, item, nil
}

// end follows the last line.
func (o *outline) end() error {
	if err := o.endSection(); err != nil {
		return o.Damaged(err)
	}
	return nil
}

func (o *outline) beginSection(line exportfile.Line) error {
	o.section = section{isGate: line.Gate != nil}
	switch {
	case line.Queue != nil:
		return o.beginQueue(*line.Queue)
	case line.Gate != nil:
		return limits.Name("name", line.Gate.Name)
	case line.Answer != nil:
		_, err := line.Answer.Lasting()
		return err
	case line.Locks != nil:
		return limits.Between("shard", line.Locks.Shard, 0, store.LockShards-1)
	case line.Record == nil || line.Record.Name == "" || !isExported(line.Record.Name):
		return errors.New("it names nothing that can be imported")
	}
	return nil
}

func (o *outline) beginQueue(q exportfile.Queue) error {
	if o.queues[q.Name] {
		return fmt.Errorf("queue %s comes for the second time", q.Name)
	}
	o.queue, o.queues[q.Name] = q, true
	return cmp.Or(limits.Name("name", q.Name), limits.Between("partitions", q.Partitions, 1, store.MaxPartitions))
}

func (s *section) beginPartition(line *exportfile.Partition) error {
	if line.Index != s.partitions || line.Index >= s.queue.Partitions {
		return errOutOfPlace
	}
	err := s.endPartition()
	s.partition, s.jobs, s.promised = store.Partition{Queue: s.queue.Name, Index: line.Index}, 0, line.Jobs
	s.partitions++
	return err
}

func (s *section) addItem(line exportfile.Line) error {
	if line.Job != nil {
		s.jobs++
	}
	suitsGate := line.Policy != nil || line.Pace != nil || line.GateKey != nil
	if s.isGate && suitsGate || s.partitions > 0 && line.GateKey == nil {
		return nil
	}
	return errOutOfPlace
}

func (s *section) endPartition() error {
	if s.jobs != s.promised {
		return fmt.Errorf("partition %d of queue %s counts %d jobs, and has lines for %d", s.partition.Index, s.queue.Name, s.promised, s.jobs)
	}
	return nil
}

func (s *section) endSection() error {
	if s.partitions != s.queue.Partitions {
		return fmt.Errorf("queue %s counts %d partitions, and has lines for %d", s.queue.Name, s.queue.Partitions, s.partitions)
	}
	return s.endPartition()
}
