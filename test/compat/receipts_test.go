package compat

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"

	_ "modernc.org/sqlite" // the driver

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncesql"
	"github.com/onelane-go/onelane/onelanetest"
)

func TestStoredReceiptsStillCount(t *testing.T) {
	t.Parallel()
	eachFormat(t, receiptsFile, testReceipts)
}

func openReceipts(t *testing.T, path string) (*sql.DB, *oncesql.Store) {
	db, err := sql.Open("sqlite", path)
	expect.OK(t, err)
	t.Cleanup(func() { db.Close() })
	receipts, err := oncesql.New(db, oncesql.SQLite)
	expect.OK(t, err)
	expect.OK(t, receipts.Migrate(t.Context()))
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
	expect.OK(t, err)
	_, err = receipts.Adjust(t.Context(), once.Effect{Scope: "order:7", ID: "opening", Amounts: once.Amounts{"qty": 40}, By: "fixture"}, "opening balance", nil)
	expect.OK(t, err)
	_, err = addToOrder(t, receipts, "scan-1", 5, 100)
	expect.OK(t, err)
	writeLaterReceipts(t, db, receipts)
	expect.OK(t, db.Close())
	pack(t, path, dir)
}

// writeLaterReceipts leaves what the first release lacked: a sum of pruned receipts, a batch, and a job's named and stamped effects.
func writeLaterReceipts(t *testing.T, db *sql.DB, receipts *oncesql.Store) {
	_, err := db.ExecContext(t.Context(), `INSERT INTO orders VALUES (8, 0)`)
	expect.OK(t, err)
	addToOtherOrder(t, receipts, "scan-1")
	_, err = db.ExecContext(t.Context(), `UPDATE onelane_receipts SET made_at = '2020-01-01T00:00:00.000Z' WHERE scope = 'order:8'`)
	expect.OK(t, err)
	if pruned, err := receipts.Prune(t.Context(), day); pruned != 1 || err != nil {
		t.Fatalf("pruned %d receipts, %v", pruned, err)
	}
	addToOtherOrder(t, receipts, "scan-2", "scan-3")
	runNamedEffects(t, receipts, "charge", "pack")
}

// addToOtherOrder applies a batch, and returns the ids that were no repeats.
func addToOtherOrder(t *testing.T, receipts *oncesql.Store, ids ...string) (applied []string) {
	effect := func(id string) once.Effect {
		return once.Effect{Scope: "order:8", ID: id, Amounts: once.Amounts{"qty": 1}}
	}
	_, err := oncesql.DoBatch(t.Context(), receipts, ids, effect, func(ctx context.Context, tx *sql.Tx, fresh []string) ([]string, error) {
		applied = fresh
		_, err := tx.ExecContext(ctx, `UPDATE orders SET qty = qty + ? WHERE id = 8`, len(fresh))
		return fresh, err
	})
	expect.OK(t, err)
	return applied
}

// runNamedEffects has one job, which is the same in any store, make effects. It returns those that were no repeats.
func runNamedEffects(t *testing.T, receipts *oncesql.Store, names ...string) (applied []string) {
	client := onelanetest.New(t, onelane.Config{}).Client
	_, err := client.Enqueue(t.Context(), onelane.JobSpec{Kind: "fulfil", Key: "parcel:1", RequestID: "request-1", MaxAttempts: 1})
	expect.OK(t, err)
	worker, err := client.NewWorker(onelane.WorkerConfig{Drain: true})
	expect.OK(t, err)
	worker.HandleAny(func(ctx context.Context, _ *onelane.RawJob) error {
		for _, name := range names {
			result, err := oncesql.Do(ctx, receipts, once.Effect{Name: name}, func(context.Context, *sql.Tx) (string, error) { return name, nil })
			if err != nil || result.Value != name {
				t.Errorf("the effect %s: %+v, %v", name, result, err)
			}
			if !result.Duplicate {
				applied = append(applied, name)
			}
		}
		return nil
	})
	expect.OK(t, worker.Run(t.Context()))
	return applied
}

func testReceipts(t *testing.T, dir, file string) {
	_, receipts := openReceipts(t, unpack(t, dir, file))
	orders := 1
	if dir != firstFormat {
		orders++
		if fresh := addToOtherOrder(t, receipts, "scan-3", "scan-2", "scan-4"); !slices.Equal(fresh, []string{"scan-4"}) {
			t.Errorf("a batch applied %s", fresh)
		}
		if fresh := runNamedEffects(t, receipts, "charge", "pack", "ship"); !slices.Equal(fresh, []string{"ship"}) {
			t.Errorf("a job applied %s", fresh)
		}
	}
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
	if err != nil || report.Checked != orders || report.Mismatched != 0 {
		t.Errorf("the audit gave %+v, %v", report, err)
	}
}
