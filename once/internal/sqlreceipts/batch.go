package sqlreceipts

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/onelane-go/onelane/internal/sqlconn"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/internal/core"
)

// DoBatch makes the effects of several items.
func DoBatch[Handle, Item, T any](
	ctx context.Context, store *Store, items []Item, effect func(Item) once.Effect, fn func(context.Context, Handle, []Item) ([]T, error),
) ([]once.Result[T], error) {
	var write func(context.Context, *Tx, []Item) ([]T, error)
	if fn != nil {
		write = func(ctx context.Context, tx *Tx, fresh []Item) ([]T, error) {
			return fn(ctx, tx.Handle.(Handle), fresh)
		}
	}
	ctx, leave, err := store.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	return core.RunBatch(ctx, &batchTables{Store: store}, items, effect, write)
}

// batchTables is a store as a core.Database, for one batch.
type batchTables struct {
	*Store
	// lock follows the query for receipts, once a rival has been met.
	lock string
}

// FindReceipts has a transaction of its own. In the batch's, it would fix MySQL's snapshot before the fences are passed.
func (b *batchTables) FindReceipts(ctx context.Context, keys []core.Key) (map[core.Key]*core.Stored, error) {
	return transact(ctx, b.Store, func(tx *Tx) (map[core.Key]*core.Stored, error) {
		found, err := b.lookUp(ctx, tx, keys, b.lock)
		if len(found) == 0 || b.lock == b.syntax.pastSnapshot {
			return found, err
		}
		return b.lookUp(ctx, tx, slices.Collect(maps.Keys(found)), b.syntax.pastSnapshot) // as in findCommitted
	})
}

func (b *batchTables) lookUp(ctx context.Context, tx *Tx, keys []core.Key, lock string) (map[core.Key]*core.Stored, error) {
	rows := make([][]any, len(keys))
	for i, key := range keys {
		rows[i] = []any{key.Scope, key.ID}
	}
	query, args := b.syntax.manyRows.lookUp(b.receiptColumns(), "onelane_receipts", []string{"scope", "id"}, rows)
	found := make(map[core.Key]*core.Stored, len(keys))
	err := b.queryEach(ctx, tx, query+lock, args, func(scan sqlconn.Scan) error {
		key, first, err := scanReceipt(scan)
		found[key] = first
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("once: look for the receipts: %w", err)
	}
	return found, nil
}

func (b *batchTables) Transact(ctx context.Context, work func(context.Context, *Tx) error) error {
	_, err := transact(ctx, b.Store, func(tx *Tx) (struct{}, error) { return struct{}{}, work(ctx, tx) })
	return err
}

func (b *batchTables) InsertReceipts(ctx context.Context, tx *Tx, receipts []core.Row) error {
	rows := make([][]any, len(receipts))
	for i, r := range receipts {
		amounts, err := json.Marshal(r.Amounts)
		if err != nil {
			return err
		}
		rows[i] = []any{r.Scope, r.ID, string(amounts), cmp.Or(r.Result, unfinished), r.Fence, madeBy(r.Receipt)}
	}
	values, args := b.syntax.manyRows.values(`?, ?, `+b.syntax.json+`, ?, ?, ?, `+b.syntax.now+`, ''`, rows)
	inserted, err := b.exec(ctx, tx, insertIntoReceipts+values+b.syntax.ifAbsent, args...)
	switch {
	case b.syntax.ifAbsent == "" && isMySQLDuplicate(err), err == nil && inserted != int64(len(rows)):
		b.lock = b.latest()
		return core.ErrReceiptExists
	case err != nil:
		return fmt.Errorf("once: write the receipts: %w", err)
	}
	return nil
}

func (b *batchTables) RaiseFences(ctx context.Context, tx *Tx, fences []core.Fence) error {
	rows := make([][]any, len(fences))
	for i, f := range fences {
		rows[i] = []any{f.Scope, f.Fence}
	}
	values, args := b.syntax.manyRows.values(`?, ?`, rows)
	_, err := b.exec(ctx, tx, `INSERT INTO onelane_fences (scope, fence) `+values+b.syntax.raiseFence, args...)
	return err
}

func (b *batchTables) ReadFences(ctx context.Context, tx *Tx, scopes []string) (map[string]int64, error) {
	rows := make([][]any, len(scopes))
	for i, scope := range scopes {
		rows[i] = []any{scope}
	}
	query, args := b.syntax.manyRows.lookUp("scope, fence", "onelane_fences", []string{"scope"}, rows)
	fences := make(map[string]int64, len(scopes))
	err := b.queryEach(ctx, tx, query+b.syntax.forUpdate, args, func(scan sqlconn.Scan) error {
		var f core.Fence
		err := scan(&f.Scope, &f.Fence)
		fences[f.Scope] = f.Fence
		return err
	})
	return fences, err
}

// StoreResults writes the first result by itself, which proves that the
// transaction still has its receipts. The INSERT then only updates: it is the one
// way to change many rows that every dialect has.
func (b *batchTables) StoreResults(ctx context.Context, tx *Tx, receipts []core.Row) error {
	err := b.storeResult(ctx, tx, receipts[0].Receipt, receipts[0].Result)
	if err != nil || len(receipts) == 1 {
		return err
	}
	var rows [][]any
	for _, r := range receipts[1:] {
		rows = append(rows, []any{r.Scope, r.ID, r.Result})
	}
	values, args := b.syntax.manyRows.values(`?, ?, '{}', ?, 0, '', `+b.syntax.now+`, ''`, rows)
	if _, err := b.exec(ctx, tx, insertIntoReceipts+values+b.syntax.setResult, args...); err != nil {
		return fmt.Errorf("once: write the results: %w", err)
	}
	return nil
}
