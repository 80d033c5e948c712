package sqlstore

import (
	"context"
	"strings"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore/record"
	"github.com/onelane-go/onelane/internal/store"
)

const recordScope = "records"

// Record implements store.Records.
func (r *Runner) Record(ctx context.Context, name string) (store.Record, error) {
	return read(ctx, r, recordScope, func(t transaction) store.Record { return t.Records().Record(name) })
}

// ReadRecords implements store.Records.
func (r *Runner) ReadRecords(ctx context.Context, names []string) ([]store.Record, error) {
	return read(ctx, r, recordScope, func(t transaction) (found []store.Record) {
		t.Expect(Expected{Records: names})
		// One at a time, since any may be large.
		for i, size := 0, 0; i < len(names) && size < store.MaxBatchBytes; i++ {
			found = append(found, t.Records().Record(names[i]))
			size += len(found[i].Value)
		}
		return found
	})
}

// ScanRecords implements store.Records.
func (r *Runner) ScanRecords(ctx context.Context, prefix, after string, limit int) ([]store.Record, error) {
	return read(ctx, r, recordScope, func(t transaction) (found []store.Record) {
		size := 0
		for next := range t.Records().RecordsFrom(max(prefix, after+"\x00")) {
			if len(found) >= limit || size >= store.MaxBatchBytes || !strings.HasPrefix(next.Name, prefix) {
				break
			}
			found, size = append(found, next), size+len(next.Value)
		}
		return found
	})
}

// SwapRecord implements store.Records.
func (r *Runner) SwapRecord(ctx context.Context, call store.Call, next store.Record) (bool, error) {
	swapped, err := r.SwapRecords(ctx, call, []store.Record{next})
	return err == nil && swapped[0], err
}

// SwapRecords implements store.Records.
func (r *Runner) SwapRecords(ctx context.Context, call store.Call, next []store.Record) ([]bool, error) {
	names := make([]string, len(next))
	for i := range next {
		names[i] = next[i].Name
	}
	return write(ctx, r, recordScope, func(t transaction) (swapped []bool) {
		t.once(call, swappedFields(&swapped), func() {
			tables := t.Records()
			var edits rules.Edits[store.Record]
			swapped, edits = rules.SwapRecords(tables.Versions(names), tables.LastVersion(), next, t.Now())
			tables.Write(edits)
		})
		return swapped
	})
}

func swappedFields(swapped *[]bool) func(*record.Codec) {
	return func(c *record.Codec) {
		for i := range record.List(c, swapped) {
			c.Flags(&(*swapped)[i])
		}
	}
}
