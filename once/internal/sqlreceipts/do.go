package sqlreceipts

import (
	"context"
	"fmt"

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/internal/core"
)

// Do makes an effect.
func Do[Handle, T any](ctx context.Context, store *Store, effect once.Effect, fn func(context.Context, Handle) (T, error)) (once.Result[T], error) {
	return core.Run(ctx, effect, func(receipt core.Receipt) (once.Result[T], error) {
		if fn == nil {
			return once.Result[T]{}, core.Invalid("the effect's function is nil")
		}
		return apply(ctx, store, receipt, func(ctx context.Context, tx *Tx) (T, error) { return fn(ctx, tx.Handle.(Handle)) })
	})
}

// Adjust makes an effect with a reason.
func Adjust[Handle any](ctx context.Context, s *Store, effect once.Effect, reason string, fn func(context.Context, Handle) error) (duplicate bool, err error) {
	return core.Adjust(ctx, effect, reason, func(receipt core.Receipt) (once.Result[struct{}], error) {
		return apply(ctx, s, receipt, func(ctx context.Context, tx *Tx) (struct{}, error) {
			if fn == nil {
				return struct{}{}, nil
			}
			return struct{}{}, fn(ctx, tx.Handle.(Handle))
		})
	})
}

func apply[T any](ctx context.Context, s *Store, receipt core.Receipt, fn func(context.Context, *Tx) (T, error)) (once.Result[T], error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return once.Result[T]{}, err
	}
	defer leave()
	// In the effect's transaction, a read would fix MySQL's snapshot before the fence is passed.
	first, err := receipt.Precedent(func(id string) (*core.Stored, error) {
		return transact(ctx, s, func(tx *Tx) (*core.Stored, error) { return s.findCommitted(ctx, tx, receipt.Scope, id) })
	})
	if err != nil {
		return once.Result[T]{}, err
	}
	if first != nil {
		return core.Repeat[T](receipt, first)
	}
	return transact(ctx, s, func(tx *Tx) (result once.Result[T], err error) {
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
		result.Value, err = fn(ctx, tx)
		if err != nil {
			return result, err
		}
		encoded, err := core.Encode(result.Value)
		if err != nil {
			return result, err
		}
		return result, s.storeResult(ctx, tx, receipt, encoded)
	})
}

func repeat[T any](ctx context.Context, s *Store, tx *Tx, r core.Receipt) (once.Result[T], error) {
	first, err := s.findReceipt(ctx, tx, r.Scope, r.ID, s.latest())
	if err != nil {
		return once.Result[T]{}, err
	}
	if first == nil {
		return once.Result[T]{}, fmt.Errorf("once: the first receipt was pruned just now: %w", core.ErrConflict)
	}
	return core.Repeat[T](r, first)
}

// passFence raises the scope's fence. That locks its row, so no other holder
// can write between this check and the commit.
func (s *Store) passFence(ctx context.Context, tx *Tx, r core.Receipt) error {
	if r.Fence == 0 {
		return nil
	}
	if _, err := s.exec(ctx, tx, `INSERT INTO onelane_fences (scope, fence) VALUES (?, ?)`+s.syntax.raiseFence, r.Scope, r.RaiseTo); err != nil {
		return fmt.Errorf("once: raise the fence: %w", err)
	}
	var newest int64
	if err := s.queryRow(ctx, tx, `SELECT fence FROM onelane_fences WHERE scope = ?`+s.syntax.forUpdate, r.Scope)(&newest); err != nil {
		return fmt.Errorf("once: read the fence: %w", err)
	}
	return r.CheckFence(newest)
}
