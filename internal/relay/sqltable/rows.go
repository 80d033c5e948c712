package sqltable

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/sqlconn"
)

// selectRows reads the rows that the rest of a query names, from its table's name on.
func (t *Table) selectRows(ctx context.Context, maxJob int, rest string, args ...any) (rows []relay.Row, err error) {
	query := fmt.Sprintf(`SELECT id, %s, substr(queue, 1, %d), CASE WHEN %s <= %d THEN job END, %[3]s,
		coalesce(error_code, ''), coalesce(error_detail, '') FROM onelane_outbox`, t.dialect.version(), 2*limits.MaxName, t.dialect.size, maxJob)
	err = t.query(ctx, query+rest, args, func(scan sqlconn.Scan) error {
		var id int64
		var row relay.Row
		err := scan(&id, &row.Version, &row.Queue, &row.Job, &row.Size, &row.Code, &row.Detail)
		row.ID, row.WrittenAt = strconv.FormatInt(id, 10), time.UnixMicro(row.Version)
		row.Cursor = row.ID
		rows = append(rows, row)
		return err
	})
	return rows, err
}

// Waiting implements relay.Table.
func (t *Table) Waiting(ctx context.Context, limit, maxJob int) ([]relay.Row, error) {
	return t.selectRows(ctx, maxJob, fmt.Sprintf(t.dialect.firstWaiting, limit))
}

// Read implements relay.Table.
func (t *Table) Read(ctx context.Context, refs []relay.Ref, maxJob int) ([]relay.Row, error) {
	where, args := t.whereRefs(refs)
	return t.selectRows(ctx, maxJob, t.dialect.byID+where+` AND error_code IS NULL`, args...)
}

// Remove implements relay.Table.
func (t *Table) Remove(ctx context.Context, refs []relay.Ref) (int, error) {
	where, args := t.whereRefs(refs)
	return t.exec(ctx, t.dialect.deleteFrom+where, args...)
}

// SetAside implements relay.Table, with a statement for each reason.
func (t *Table) SetAside(ctx context.Context, refusals []relay.Refusal) (changed int, err error) {
	byReason := map[[2]string][]relay.Ref{}
	for _, refusal := range refusals {
		reason := [2]string{refusal.Code, refusal.Detail}
		byReason[reason] = append(byReason[reason], refusal.Ref)
	}
	for reason, refs := range byReason {
		where, args := t.whereRefs(refs)
		count, err := t.exec(ctx, `UPDATE onelane_outbox`+t.dialect.byID+` SET error_code = ?, error_detail = ?`+where+` AND error_code IS NULL`,
			append([]any{reason[0], reason[1]}, args...)...)
		changed += count
		if err != nil {
			return changed, err
		}
	}
	return changed, nil
}

// ListAside implements relay.Table.
func (t *Table) ListAside(ctx context.Context, after string, limit, maxJob int) ([]relay.Row, error) {
	from := int64(math.MinInt64)
	if after != "" {
		var err error
		if from, err = strconv.ParseInt(after, 10, 64); err != nil {
			return nil, limits.Invalid("cursor", "is not one that a listing gave")
		}
	}
	return t.selectRows(ctx, maxJob, ` WHERE error_code IS NOT NULL AND id > ? ORDER BY id LIMIT `+strconv.Itoa(limit), from)
}

// Retry implements relay.Table.
func (t *Table) Retry(ctx context.Context, ids []string) (int, error) {
	return t.changeAside(ctx, `UPDATE onelane_outbox`+t.dialect.byID+` SET error_code = NULL, error_detail = NULL, written_at = `+t.dialect.later, ids)
}

// Delete implements relay.Table.
func (t *Table) Delete(ctx context.Context, ids []string) (int, error) {
	return t.changeAside(ctx, t.dialect.deleteFrom, ids)
}

func (t *Table) changeAside(ctx context.Context, change string, ids []string) (int, error) {
	var numbers []int64
	for _, id := range ids {
		if number, err := strconv.ParseInt(id, 10, 64); err == nil { // any other text names no row
			numbers = append(numbers, number)
		}
	}
	if len(numbers) == 0 {
		return 0, nil
	}
	condition, args := t.dialect.idIn(numbers)
	return t.exec(ctx, change+` WHERE `+condition+` AND error_code IS NOT NULL`, args...)
}

// whereRefs finds rows by their ids, and then compares their versions.
func (t *Table) whereRefs(refs []relay.Ref) (string, []any) {
	ids, versions := make([]int64, len(refs)), make([]int64, len(refs))
	for i, ref := range refs {
		ids[i], _ = strconv.ParseInt(ref.ID, 10, 64) // selectRows wrote it
		versions[i] = ref.Version
	}
	byID, args := t.dialect.idIn(ids)
	byVersion, more := t.dialect.refIn(t.dialect.version(), ids, versions)
	return ` WHERE ` + byID + ` AND ` + byVersion, append(args, more...)
}
