package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/engine/exportfile"
	"github.com/onelane-go/onelane/internal/engine/queues"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// loader puts the lines of a file into the store, and leaves its queues shut.
type loader struct {
	*Transfers
	file  *checked
	lines *outline
	meter *meter

	// items go to the latest partition or gate.
	items   batch[store.Item]
	records batch[store.Record]
	kept    int  // records of history that the store had already
	marked  bool // as begun

	queue *queues.Import // nil unless one is being loaded, which one that an earlier run left whole is not
	jobs  []int64        // that each partition of the queue should have
}

func (t *Transfers) load(ctx context.Context, file *checked, from io.Reader, m *meter) error {
	lines, err := exportfile.NewReader(from)
	if err != nil {
		return err
	}
	l := &loader{Transfers: t, file: file, lines: newOutline(lines), meter: m}
	l.records.send = func(records []store.Record) error { return l.addRecords(ctx, records) }
	if err := eachLine(ctx, lines, func(text []byte) error { return l.take(ctx, text) }); err != nil {
		return err
	}
	if l.lines.End.SHA256 != file.Checksum {
		return limits.Invalid("file", "has changed since it was checked")
	}
	if err := l.endSection(ctx); err != nil {
		return err
	}
	err = l.records.flush()
	if l.kept > 0 {
		t.caller.Logger.Info("kept the store's own history where it had some for the same time", "count", l.kept)
	}
	return err
}

func (l *loader) take(ctx context.Context, text []byte) error {
	line, item, err := l.lines.read(text)
	switch {
	case err != nil:
		return err
	case line.Partition != nil:
		return l.beginPartition(ctx, line.Partition)
	case item == nil:
		if err := l.endSection(ctx); err != nil {
			return err
		}
		return l.beginSection(ctx, line, len(text))
	case line.Job != nil:
		l.meter.count()
	}
	return l.items.add(item, len(text))
}

// beginSection takes a line that belongs to none before it.
func (l *loader) beginSection(ctx context.Context, line exportfile.Line, size int) (err error) {
	if !l.marked && (line.Gate != nil || line.Record != nil) {
		l.marked = true
		if err := l.setMark(ctx, l.file, begun); err != nil {
			return err
		}
	}
	switch {
	case line.Queue != nil:
		l.queue, err = l.queues.BeginImport(ctx, definitionOf(line.Queue), l.file.Checksum)
		return err
	case line.Gate != nil:
		l.items.send = func(items []store.Item) error {
			return l.caller.Resend(ctx, func(ctx context.Context) error { return l.caller.Full.LoadGate(ctx, line.Gate.Name, items) })
		}
		return l.items.add(line.Gate.Head(), size)
	case line.Answer != nil:
		lasting, _ := line.Answer.Lasting() // the outline has checked it
		return l.caller.Resend(ctx, func(ctx context.Context) error { return l.caller.Full.LoadLasting(ctx, lasting) })
	case line.Locks != nil:
		return l.locks.RaiseFenceOf(ctx, line.Locks.Shard, line.Locks.Fence)
	}
	return l.records.add(line.Record.Stored(), size)
}

func (l *loader) beginPartition(ctx context.Context, line *exportfile.Partition) error {
	if err := l.items.flush(); err != nil {
		return err
	}
	if l.queue == nil {
		l.items.send = func([]store.Item) error { return nil }
		return nil
	}
	p, epoch, head := l.lines.partition, l.queue.Epoch, line.Head()
	l.items.send = func(items []store.Item) error {
		err := l.caller.Send(ctx, func(ctx context.Context, call store.Call) error {
			return l.caller.Full.Load(ctx, call, p, epoch, items)
		})
		if errors.Is(err, store.ErrSuperseded) {
			return queues.ErrOvertaken(p.Queue)
		}
		return err
	}
	l.jobs, head.LastSeq = append(l.jobs, line.Jobs), l.file.exportedAt.UnixMicro()
	return l.items.add(head, 0)
}

// endSection counts the jobs of a queue, since a store that fails over may have lost some of its pages.
func (l *loader) endSection(ctx context.Context) error {
	err := l.items.flush()
	queue, jobs := l.queue, l.jobs
	l.queue, l.jobs = nil, nil
	if err != nil || queue == nil {
		return err
	}
	all, err := calls.ReadEach(ctx, queue.AllPartitions(), l.queues.PartitionStats)
	if err != nil {
		return err
	}
	for i, stats := range all {
		if jobsIn(stats) != jobs[i] {
			return fmt.Errorf("a partition of queue %s was given %d jobs and holds %d: import again", queue.Name, jobs[i], jobsIn(stats))
		}
	}
	return l.queues.EndImport(ctx, queue, l.file.Checksum)
}

// addRecords overwrites none, and warns of one that has been made or changed since the check.
func (l *loader) addRecords(ctx context.Context, records []store.Record) error {
	added, err := l.caller.SwapRecords(ctx, records)
	if err != nil {
		return err
	}
	var refused []store.Record
	for i := range added {
		if !added[i] {
			refused = append(refused, records[i])
		}
	}
	names, err := l.differing(ctx, refused)
	for _, name := range names {
		if mayDiffer(name) {
			l.kept++
		} else {
			l.caller.Logger.Warn("kept what the store has, which differs from the export's", "name", describeRecord(name))
		}
	}
	return err
}
