package relay

import (
	"context"
	"errors"
	"fmt"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/engine/jobs"
	"github.com/onelane-go/onelane/internal/wire"
)

// Insert adds rows in the caller's transaction, in order. It gets at most one store call's worth.
type Insert func(ctx context.Context, rows []NewRow) error

type insertKey struct{}

// Write takes jobs through the client's middleware and checks, and inserts them.
func (o *Outbox) Write(ctx context.Context, specs []onelane.JobSpec, insert Insert) error {
	results, err := o.write(context.WithValue(ctx, insertKey{}, insert), specs)
	if invalid, ok := errors.AsType[*onelane.BatchError](err); ok && len(specs) == 1 {
		return invalid.Err
	}
	if err != nil {
		return err
	}
	for i, result := range results {
		if result.Err != nil { // the middleware has refused it
			return &onelane.BatchError{Index: i, Err: result.Err}
		}
	}
	return nil
}

// insert is what the middleware wraps.
func (o *Outbox) insert(ctx context.Context, specs []onelane.JobSpec) ([]onelane.EnqueueResult, error) {
	insert, ok := ctx.Value(insertKey{}).(Insert)
	if !ok {
		return nil, errors.New("enqueue middleware must pass on the context that it is given, which holds the outbox's transaction")
	}
	rows, results := make([]NewRow, len(specs)), make([]onelane.EnqueueResult, len(specs))
	for i := range specs {
		var entry jobs.Entry
		err := o.admission.Compile(&specs[i], &entry, o.engine.MaxPayload)
		if err == nil {
			rows[i].Job, err = wire.MarshalSpec(&specs[i])
		}
		if err != nil {
			return nil, &onelane.BatchError{Index: i, Err: err}
		}
		rows[i].Queue, results[i].Outcome = entry.Queue, onelane.InOutbox
	}
	for len(rows) > 0 {
		count := calls.BatchLen(rows, func(row *NewRow) int { return len(row.Job) })
		if err := insert(ctx, rows[:count]); err != nil {
			return nil, fmt.Errorf("write to the outbox: %w", err)
		}
		rows = rows[count:]
	}
	return results, nil
}
