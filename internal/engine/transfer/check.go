package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/engine/exportfile"
	"github.com/onelane-go/onelane/internal/engine/queues"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// checked is a file that is whole.
type checked struct {
	Summary
	exportedAt time.Time
	queueNames []string
	// These name the first queue, and the first gate or record, that the store has already.
	queueInTheWay, otherInTheWay error

	records batch[store.Record]
}

// check imports nothing.
func (t *Transfers) check(ctx context.Context, from io.Reader, seen *meter) (*checked, error) {
	lines, err := exportfile.NewReader(from)
	if err != nil {
		return nil, err
	}
	file := &checked{exportedAt: lines.Header.At}
	file.records.send = func(records []store.Record) error { return t.checkRecords(ctx, file, records) }
	c := &checker{Transfers: t, file: file, lines: newOutline(lines), meter: seen}
	defer c.mentions.close()
	var fault error // which waits for the trailer, so that a file that is cut off or was edited is called that
	err = eachLine(ctx, lines, func(text []byte) error {
		if fault == nil {
			fault = c.take(ctx, text)
		}
		return nil
	})
	if err := cmp.Or(err, fault); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.lines.end(), c.mentions.check()); err != nil {
		return nil, err
	}
	file.Summary = Summary{Queues: len(file.queueNames), Jobs: seen.Done, Checksum: lines.End.SHA256}
	return file, file.records.flush()
}

// eachLine returns nil only if the file is whole.
func eachLine(ctx context.Context, lines *exportfile.Reader, visit func(text []byte) error) error {
	for {
		text, err := lines.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := visit(text); err != nil {
			return err
		}
	}
}

// checker holds the lines of a file to each other, and to what the store has.
type checker struct {
	*Transfers
	file     *checked
	lines    *outline
	meter    *meter
	mentions mentions
}

func (c *checker) take(ctx context.Context, text []byte) error {
	line, item, err := c.lines.read(text)
	switch {
	case err != nil:
		return err
	case line.Queue != nil:
		c.file.queueNames = append(c.file.queueNames, line.Queue.Name)
		return note(&c.file.queueInTheWay, c.queues.CheckImport(ctx, definitionOf(line.Queue).Queue))
	case line.Gate != nil:
		return note(&c.file.otherInTheWay, c.checkGate(ctx, line.Gate.Name))
	case line.Record != nil:
		return c.file.records.add(line.Record.Stored(), len(text))
	case line.Job != nil:
		c.meter.count()
	}
	return c.mentions.add(c.lines.partition, item)
}

func definitionOf(q *exportfile.Queue) queues.Definition {
	return queues.Definition{Queue: queues.Queue{Name: q.Name, Partitions: q.Partitions, Pattern: q.Pattern}, Settings: q.PatternSettings}
}

// note keeps the first ErrNotEmpty, and returns any other error.
func note(first *error, err error) error {
	if !errors.Is(err, calls.ErrNotEmpty) {
		return err
	}
	*first = cmp.Or(*first, err)
	return nil
}

func (t *Transfers) checkGate(ctx context.Context, name string) error {
	hasPolicy := false
	hasNoKey, err := calls.HasOnlyHead(ctx, t.caller, func(ctx context.Context, cursor string) ([]store.Item, string, error) {
		items, next, err := t.dumpOfGate(name)(ctx, cursor)
		if err == nil && cursor == "" {
			hasPolicy = len(items[0].(store.DumpedHead).Fields) > 0
		}
		return items, next, err
	})
	if err == nil && (hasPolicy || !hasNoKey) {
		return fmt.Errorf("gate %s is %w here: it has a policy, or keys that are paced or held", name, calls.ErrNotEmpty)
	}
	return err
}

func (t *Transfers) checkRecords(ctx context.Context, file *checked, records []store.Record) error {
	names, err := t.differing(ctx, records)
	for _, name := range names {
		if file.otherInTheWay == nil && !mayDiffer(name) {
			file.otherInTheWay = fmt.Errorf("the store is %w: its %s and the export's differ", calls.ErrNotEmpty, describeRecord(name))
		}
	}
	return err
}

// differing names those of some records that the store has with another value.
func (t *Transfers) differing(ctx context.Context, records []store.Record) (differ []string, err error) {
	for len(records) > 0 {
		names := make([]string, len(records))
		for i := range records {
			names[i] = records[i].Name
		}
		stored, err := t.caller.ReadRecords(ctx, names)
		if err != nil {
			return nil, err
		}
		for i := range stored {
			if stored[i].Version != 0 && !bytes.Equal(stored[i].Value, records[i].Value) {
				differ = append(differ, names[i])
			}
		}
		records = records[len(stored):]
	}
	return differ, nil
}

func describeRecord(name string) string {
	if name == queues.PresetsRecord {
		return "queue patterns"
	}
	kind, rest, _ := strings.Cut(name, "/")
	return kind + " " + limits.Quote(rest)
}

// mayDiffer is true of the records of history, which sum up the other queues too. The store keeps its own.
func mayDiffer(name string) bool { return strings.HasPrefix(name, "history/") }
