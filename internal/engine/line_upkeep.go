package engine

import (
	"context"
	"time"

	"github.com/onelane-go/onelane/internal/event"
	"github.com/onelane-go/onelane/internal/store"
)

// tendLines sweeps the locks and every gate until ctx ends. No line depends on
// it, since each step mends its own; it finds the keys that nobody asks for again.
func (e *Engine) tendLines(ctx context.Context) {
	for {
		e.warn(ctx, "upkeep of locks and gates failed", e.SweepLines(ctx))
		if !Sleep(ctx, store.LineSweepEvery) {
			return
		}
	}
}

// SweepLines drops what has lapsed from the lines of the locks and of every gate.
func (e *Engine) SweepLines(ctx context.Context) (err error) {
	locks, ok := e.Base.(store.Locks)
	for shard := 0; ok && shard < store.LockShards && err == nil; shard++ {
		err = e.sweepLines(ctx, "", func(ctx context.Context) (store.Swept, error) { return locks.SweepLocks(ctx, shard) })
	}
	gates, ok := e.Base.(store.Gates)
	if err != nil || !ok {
		return err
	}
	names, err := e.GateNames(ctx)
	for i := 0; i < len(names) && err == nil; i++ {
		err = e.sweepLines(ctx, names[i], func(ctx context.Context) (store.Swept, error) { return gates.SweepGate(ctx, names[i]) })
	}
	return err
}

func (e *Engine) sweepLines(ctx context.Context, gate string, sweep func(context.Context) (store.Swept, error)) error {
	for turnEnds := time.Now().Add(sweepEvery); ; {
		var swept store.Swept
		err := e.Try(ctx, func(ctx context.Context) (err error) {
			swept, err = sweep(ctx)
			return err
		})
		if swept.Lapsed > 0 {
			e.Emit(event.Event{Type: event.LeaseLost, Queue: gate, Outcome: "lapsed", Count: swept.Lapsed})
		}
		e.reportRepairs(store.Partition{Queue: gate}, swept.Repairs)
		if err != nil || !swept.More || time.Now().After(turnEnds) {
			return err
		}
	}
}
