package oncesql

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/internal/core"
)

// Do runs fn in one transaction with the effect's receipt. If the receipt
// exists, fn does not run and the result is the first one, read back from JSON
// (at most 1 MiB).
//
// fn runs again if the transaction loses a race, so it must change nothing
// except through tx. It must return every database error, and neither commit
// nor roll back. If it fails, nothing is applied and Do returns its error.
//
// A refusal is [once.ErrStaleFence], [once.ErrIDReused] or [once.ErrInvalid].
// After an error from the database the outcome may be unknown: call Do again.
func Do[T any](ctx context.Context, store *Store, effect once.Effect, fn func(ctx context.Context, tx *sql.Tx) (T, error)) (once.Result[T], error) {
	return core.Run(ctx, effect, func(receipt core.Receipt) (once.Result[T], error) {
		if fn == nil {
			return once.Result[T]{}, core.Invalid("the effect's function is nil")
		}
		return apply(ctx, store, receipt, fn)
	})
}

// Adjust records an opening balance or a repair as a receipt with a reason,
// which is never pruned. With a nil fn it only adds the effect's amounts to the
// sum that the audit expects. Otherwise fn runs as in [Do], and can correct the
// counter. It reports whether the adjustment had been made before.
func (s *Store) Adjust(ctx context.Context, effect once.Effect, reason string, fn func(ctx context.Context, tx *sql.Tx) error) (duplicate bool, err error) {
	return core.Adjust(ctx, effect, reason, func(receipt core.Receipt) (once.Result[struct{}], error) {
		return apply(ctx, s, receipt, func(ctx context.Context, tx *sql.Tx) (struct{}, error) {
			if fn == nil {
				return struct{}{}, nil
			}
			return struct{}{}, fn(ctx, tx)
		})
	})
}

func apply[T any](ctx context.Context, s *Store, receipt core.Receipt, fn func(context.Context, *sql.Tx) (T, error)) (once.Result[T], error) {
	return transact(ctx, s, func(tx *sql.Tx) (result once.Result[T], err error) {
		// The receipt goes first: its primary key makes rivals wait for this transaction.
		inserted, err := s.insertReceipt(ctx, tx, receipt)
		if err != nil {
			return result, fmt.Errorf("once: write the receipt: %w", err)
		}
		if !inserted {
			return repeat[T](ctx, s, tx, receipt)
		}
		if err := s.passFence(ctx, tx, receipt); err != nil {
			return result, err
		}
		if result.Value, err = fn(ctx, tx); err != nil {
			return result, err
		}
		encoded, err := core.Encode(result.Value)
		if err != nil {
			return result, err
		}
		return result, s.storeResult(ctx, tx, receipt, encoded)
	})
}

func (s *Store) insertReceipt(ctx context.Context, tx *sql.Tx, r core.Receipt) (inserted bool, err error) {
	amounts, err := json.Marshal(r.Amounts)
	if err != nil {
		return false, err
	}
	rows, err := s.exec(ctx, tx, `
		INSERT INTO onelane_receipts (scope, id, amounts, result, fence, made_by, made_at, reason)
		VALUES (?, ?, ?, '', ?, ?, `+s.syntax.now+`, ?)`+s.syntax.ifAbsent,
		r.Scope, r.ID, string(amounts), r.Fence, r.By, r.Reason)
	if s.syntax.ifAbsent == "" && isMySQLDuplicate(err) {
		return false, nil
	}
	return rows == 1, err
}

func repeat[T any](ctx context.Context, s *Store, tx *sql.Tx, r core.Receipt) (once.Result[T], error) {
	var amounts amountsColumn
	var encoded string
	query := s.syntax.bind(`SELECT amounts, result FROM onelane_receipts WHERE scope = ? AND id = ?`)
	err := tx.QueryRowContext(ctx, query, r.Scope, r.ID).Scan(&amounts, &encoded)
	if errors.Is(err, sql.ErrNoRows) {
		err = core.ErrConflict // pruned just now
	}
	if err != nil {
		return once.Result[T]{}, fmt.Errorf("once: read the first receipt: %w", err)
	}
	return core.Repeat[T](r, once.Amounts(amounts), encoded)
}

// passFence raises the scope's fence. That locks its row, so no other holder
// can write between this check and the commit.
func (s *Store) passFence(ctx context.Context, tx *sql.Tx, r core.Receipt) error {
	if r.Fence == 0 {
		return nil
	}
	if _, err := s.exec(ctx, tx, `INSERT INTO onelane_fences (scope, fence) VALUES (?, ?)`+s.syntax.raiseFence, r.Scope, r.Fence); err != nil {
		return fmt.Errorf("once: raise the fence: %w", err)
	}
	var newest int64
	query := s.syntax.bind(`SELECT fence FROM onelane_fences WHERE scope = ?` + s.syntax.forUpdate)
	if err := tx.QueryRowContext(ctx, query, r.Scope).Scan(&newest); err != nil {
		return fmt.Errorf("once: read the fence: %w", err)
	}
	return r.CheckFence(newest)
}

func (s *Store) storeResult(ctx context.Context, tx *sql.Tx, r core.Receipt, encoded string) error {
	rows, err := s.exec(ctx, tx, `UPDATE onelane_receipts SET result = ? WHERE scope = ? AND id = ? AND result = ''`, encoded, r.Scope, r.ID)
	switch {
	case errors.Is(err, sql.ErrTxDone) && ctx.Err() == nil, err == nil && rows != 1:
		return core.ErrTransactionEnded
	case err != nil:
		return fmt.Errorf("once: write the result: %w", err)
	}
	return nil
}

// amountsColumn reads a receipt's amounts from JSON.
type amountsColumn once.Amounts

func (a *amountsColumn) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), a)
}
