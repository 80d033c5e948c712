package relay

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/store"
)

// A backup from before an outbox was attached lacks the sender by which the store knows it. So the
// store also keeps marks of the outbox's origin: its former sender, and the rows of its first batch.

const (
	originPrefix = "outbox-origin/"
	markSize     = 8
)

type mark [markSize]byte

func markOf(name string) mark {
	sum := sha256.Sum256([]byte(name))
	return mark(sum[:markSize])
}

func marksOf(former string, rows []Ref) (marks []mark) {
	if former != "" {
		marks = append(marks, markOf(former))
	}
	for _, row := range rows {
		marks = append(marks, markOf(fmt.Sprint(row.ID, " ", row.Version)))
	}
	return marks
}

// noteOrigin comes before any call of the first batch after an attachment.
func (o *Outbox) noteOrigin(ctx context.Context, b *batch) error {
	if b.Attached == 0 || b.Attached != b.After {
		return nil
	}
	rows := b.placed()
	for _, refused := range b.Refused {
		rows = append(rows, refused.Ref)
	}
	record := store.Record{Name: originPrefix + b.Sender}
	for _, m := range marksOf(b.Former, rows) {
		record.Value = append(record.Value, m[:]...)
	}
	if record.Value == nil {
		return nil
	}
	_, err := o.engine.SwapRecord(ctx, record)
	return err
}

// wasKnown reports whether the store has taken rows from a later state of an outbox that is not attached to it.
func (o *Outbox) wasKnown(ctx context.Context, last *batch) (bool, error) {
	waiting, err := o.table.Waiting(ctx, store.MaxBatch, 0)
	if err != nil || len(waiting) == 0 {
		return false, err
	}
	rows := make([]Ref, len(waiting))
	for i, row := range waiting {
		rows[i] = row.Ref
	}
	marks := marksOf(last.Sender, rows)
	for after := ""; ; {
		origins, err := calls.Read(ctx, o.engine.Caller, func(ctx context.Context, s store.Store) ([]store.Record, error) {
			return s.ScanRecords(ctx, originPrefix, after, store.MaxBatch)
		})
		if err != nil || len(origins) == 0 {
			return false, err
		}
		for _, origin := range origins {
			for m := range slices.Chunk(origin.Value, markSize) {
				if len(m) == markSize && slices.Contains(marks, mark(m)) {
					return true, nil
				}
			}
			after = origin.Name
		}
	}
}
