// Package core is the part of an effect and of an audit that is the same on
// every database: defaults, validation, retries and reporting.
package core

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/onelane-go/onelane/internal/event"
	"github.com/onelane-go/onelane/internal/leasectx"
	"github.com/onelane-go/onelane/once"
)

// ErrTransactionEnded means that a receipt vanished before its commit.
var ErrTransactionEnded = errors.New("once: the transaction ended early: the effect's function must return every database error, and neither commit nor roll back")

// ErrReceiptExists leaves a transaction that met a receipt where it meant to write one.
var ErrReceiptExists = errors.New("once: the receipt exists")

// Receipt is a valid effect with its defaults filled in.
type Receipt struct {
	Scope   string
	ID      string
	Amounts once.Amounts
	Fence   int64 // zero if not fenced
	RaiseTo int64 // what the scope's fence rises to: Fence, or that of the first job of its run
	By      string
	Reason  string // empty except for an adjustment
	Stamp   string // empty unless the id is a job's default

	call *call // nil if there is no stamp
}

// Run resolves an effect, has apply store it and reports the outcome.
func Run[T any](ctx context.Context, effect once.Effect, apply func(Receipt) (once.Result[T], error)) (once.Result[T], error) {
	started := time.Now()
	held, _ := leasectx.From(ctx)
	var result once.Result[T]
	receipt, err := resolve(effect, held)
	if err == nil {
		result, err = apply(receipt)
	}
	if err != nil {
		receipt.disown()
		result, err = once.Result[T]{}, withCause(ctx, err)
	}
	observe(ctx, effectEvent(receipt.Scope, result.Duplicate, time.Since(started), err))
	return result, err
}

// disown lets a call that has failed be repeated.
func (r Receipt) disown() {
	if r.call != nil {
		r.call.disown()
	}
}

func effectEvent(scope string, duplicate bool, took time.Duration, err error) event.Event {
	return event.Event{Type: event.Effect, Key: scope, Outcome: outcome(duplicate, err), Duration: took, Err: err}
}

// Adjust is Run for a receipt with a reason and no result.
func Adjust(ctx context.Context, effect once.Effect, reason string, apply func(Receipt) (once.Result[struct{}], error)) (duplicate bool, err error) {
	result, err := Run(ctx, effect, func(receipt Receipt) (once.Result[struct{}], error) {
		if err := checkText("reason", reason); err != nil {
			return once.Result[struct{}]{}, err
		}
		receipt.Reason = reason
		return apply(receipt)
	})
	return result.Duplicate, err
}

// CheckFence refuses the receipt if its scope has seen a greater fence. An
// equal one is accepted, since a holder may write more than once.
func (r Receipt) CheckFence(newest int64) error {
	if r.Fence != 0 && r.Fence < newest {
		return fmt.Errorf("%w: %q has seen %d, and this holder has %d", once.ErrStaleFence, r.Scope, newest, r.Fence)
	}
	return nil
}

// CheckRepeat refuses the receipt if the first with its id is that of a different effect.
func (r Receipt) CheckRepeat(first *Stored) error {
	if first.Unfinished {
		return fmt.Errorf("%w: %q in %q may or may not have been applied, since its function ended the transaction early: "+
			"check the data, and delete the receipt to have it applied", once.ErrIDReused, first.ID, r.Scope)
	}
	if r.call != nil {
		if err := r.call.checkRepeat(first); err != nil {
			return err
		}
	}
	return r.compareAmounts(first.Amounts)
}

// compareAmounts takes an absent amount for zero.
func (r Receipt) compareAmounts(first once.Amounts) error {
	for _, names := range []once.Amounts{first, r.Amounts} {
		for name := range names {
			if first[name] != r.Amounts[name] {
				return fmt.Errorf("%w: %q in %q was applied with %s %d, not %d: a different effect needs its own ID or Name",
					once.ErrIDReused, r.ID, r.Scope, name, first[name], r.Amounts[name])
			}
		}
	}
	return nil
}

// Repeat answers an effect whose receipt was stored before.
func Repeat[T any](r Receipt, first *Stored) (once.Result[T], error) {
	result := once.Result[T]{Duplicate: true}
	if err := r.CheckRepeat(first); err != nil || first.Result == "" {
		return result, err
	}
	if err := json.Unmarshal([]byte(first.Result), &result.Value); err != nil {
		return result, fmt.Errorf("once: %q in %q was applied before, but its result is not a %T: %w", r.ID, r.Scope, result.Value, err)
	}
	return result, nil
}

// Encode gives a result the form that it has on a receipt. It refuses one that
// a repeat could not read back.
func Encode[T any](value T) (string, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("%w: result: %w", once.ErrInvalid, err)
	}
	if len(encoded) > maxResultBytes {
		return "", Invalid("the result has %d bytes; the limit is %d", len(encoded), maxResultBytes)
	}
	return string(encoded), checkReadable[T](encoded)
}

func checkReadable[T any](encoded []byte) error {
	if err := json.Unmarshal(encoded, new(T)); err != nil {
		return fmt.Errorf("%w: result: %w", once.ErrInvalid, err)
	}
	return nil
}

func outcome(duplicate bool, err error) string {
	switch {
	case errors.Is(err, once.ErrStaleFence):
		return "stale_fence"
	case errors.Is(err, once.ErrIDReused):
		return "id_reused"
	case err != nil:
		return "error"
	case duplicate:
		return "duplicate"
	default:
		return "applied"
	}
}

func observe(ctx context.Context, e event.Event) {
	if held, _ := leasectx.From(ctx); held.Observe != nil {
		held.Observe(e)
	}
}

// withCause adds why ctx ended, such as a lost lease, which drivers leave out.
func withCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		return fmt.Errorf("%w: %w", cause, err)
	}
	return err
}
