package compat

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite" // the driver

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncesql"
)

func TestStoredReceiptsStillCount(t *testing.T) {
	t.Parallel()
	eachFormat(t, "receipts.db", writeReceipts, testReceipts)
}

func openReceipts(t *testing.T, path string) (*sql.DB, *oncesql.Store) {
	db, err := sql.Open("sqlite", path)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	receipts, err := oncesql.New(db, oncesql.SQLite)
	check(t, err)
	check(t, receipts.Migrate(t.Context()))
	return db, receipts
}

func addToOrder(t *testing.T, receipts *oncesql.Store, id string, qty, fence int64) (once.Result[int64], error) {
	effect := once.Effect{Scope: "order:7", ID: id, Amounts: once.Amounts{"qty": qty}, Fence: fence, By: "fixture"}
	return oncesql.Do(t.Context(), receipts, effect, func(ctx context.Context, tx *sql.Tx) (total int64, err error) {
		err = tx.QueryRowContext(ctx, `UPDATE orders SET qty = qty + ? WHERE id = 7 RETURNING qty`, qty).Scan(&total)
		return total, err
	})
}

func writeReceipts(t *testing.T, dir, file string) {
	path := filepath.Join(t.TempDir(), file)
	db, receipts := openReceipts(t, path)
	_, err := db.ExecContext(t.Context(), `CREATE TABLE orders (id INTEGER PRIMARY KEY, qty INTEGER); INSERT INTO orders VALUES (7, 40)`)
	check(t, err)
	_, err = receipts.Adjust(t.Context(), once.Effect{Scope: "order:7", ID: "opening", Amounts: once.Amounts{"qty": 40}, By: "fixture"}, "opening balance", nil)
	check(t, err)
	_, err = addToOrder(t, receipts, "scan-1", 5, 100)
	check(t, err)
	check(t, db.Close())
	pack(t, path, dir)
}

func testReceipts(t *testing.T, dir, file string) {
	_, receipts := openReceipts(t, unpack(t, dir, file))
	for _, c := range []struct {
		id         string
		qty, fence int64
		want       once.Result[int64]
		wantErr    error
	}{
		{id: "scan-1", qty: 5, fence: 100, want: once.Result[int64]{Value: 45, Duplicate: true}},
		{id: "scan-1", qty: 6, fence: 100, wantErr: once.ErrIDReused},
		{id: "scan-2", qty: 2, fence: 99, wantErr: once.ErrStaleFence},
		{id: "scan-2", qty: 2, fence: 101, want: once.Result[int64]{Value: 47}},
	} {
		if got, err := addToOrder(t, receipts, c.id, c.qty, c.fence); got != c.want || !errors.Is(err, c.wantErr) {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
	report, err := receipts.Audit(t.Context(), once.AuditConfig{Table: "orders", Field: "qty", ScopePrefix: "order:", Logger: slog.New(slog.DiscardHandler)})
	if err != nil || report.Checked != 1 || report.Mismatched != 0 {
		t.Errorf("the audit gave %+v, %v", report, err)
	}
}
