package relay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/wire"
)

// maxListedJob keeps a page of rows within a few MiB.
const maxListedJob = 16 << 10

// Rows is an outbox without its store.
type Rows struct{ table Table }

// RowsOf returns the rows of a table.
func RowsOf(table Table) Rows { return Rows{table} }

// Migrate creates the tables if they are missing.
func (r Rows) Migrate(ctx context.Context) error {
	if err := r.table.Migrate(ctx); err != nil {
		return fmt.Errorf("create the outbox's tables: %w", err)
	}
	return nil
}

// Check returns ErrNoTables unless the tables are there.
func (r Rows) Check(ctx context.Context) error {
	exists, err := r.table.Exists(ctx)
	if err == nil && !exists {
		return ErrNoTables
	}
	return err
}

// List returns a page of the rows set aside, and the cursor of the next, if there may be one.
func (r Rows) List(ctx context.Context, page onelane.Page) (listed []wire.OutboxRow, next string, err error) {
	limit, err := calls.PageSize(page.Limit)
	if err != nil {
		return nil, "", err
	}
	rows, err := r.table.ListAside(ctx, page.Cursor, limit, maxListedJob)
	if err != nil {
		return nil, "", err
	}
	listed = make([]wire.OutboxRow, len(rows))
	for i, row := range rows {
		listed[i] = wire.OutboxRow{
			ID: row.ID, Queue: strings.ToValidUTF8(row.Queue, "\uFFFD"), Job: string(row.Job), Size: row.Size,
			WrittenAt: row.WrittenAt.UTC(), Code: row.Code, Detail: row.Detail,
		}
	}
	if len(rows) == limit {
		next = rows[limit-1].Cursor
	}
	return listed, next, nil
}

// Retry makes those of the rows that are set aside wait again, and counts them.
func (r Rows) Retry(ctx context.Context, ids []string) (int, error) {
	return changeEach(ctx, ids, r.table.Retry)
}

// Delete deletes those of the rows that are set aside, and counts them.
func (r Rows) Delete(ctx context.Context, ids []string) (int, error) {
	return changeEach(ctx, ids, r.table.Delete)
}

func changeEach(ctx context.Context, ids []string, change func(context.Context, []string) (int, error)) (changed int, err error) {
	for some := range slices.Chunk(ids, store.MaxBatch) {
		count, err := change(ctx, some)
		changed += count
		if err != nil {
			return changed, err
		}
	}
	return changed, nil
}

// Change is something to do with rows that are set aside.
type Change struct {
	Apply       func(Rows, context.Context, []string) (int, error)
	sparesDoubt bool
}

// The changes.
var (
	Retrying = Change{Apply: Rows.Retry, sparesDoubt: true}
	Deleting = Change{Apply: Rows.Delete}
)

// Matching returns the ids of the rows set aside with a code, or with any if that is empty.
// A retry of any must spare those in doubt, which could become second jobs; it counts them.
func (r Rows) Matching(ctx context.Context, code string, change Change) (ids []string, spared int, err error) {
	for after := ""; ; {
		rows, err := r.table.ListAside(ctx, after, store.MaxBatch, 0)
		if err != nil || len(rows) == 0 {
			return ids, spared, err
		}
		for _, row := range rows {
			switch {
			case code == "" && row.Code == codeMaybeRelayed && change.sparesDoubt:
				spared++
			case code == "" || row.Code == code:
				ids = append(ids, row.ID)
			}
		}
		after = rows[len(rows)-1].Cursor
	}
}
