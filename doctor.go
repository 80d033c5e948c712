package onelane

import (
	"cmp"
	"context"

	"github.com/onelane-go/onelane/internal/engine"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

// Finding is something wrong with the store. Queue, Key and JobID say where, if they apply.
type Finding struct {
	Problem string
	Queue   string
	Key     string
	JobID   string
	Fixed   bool
}

// DoctorOptions adjust [Client.Doctor].
type DoctorOptions struct {
	// Fix mends broken records. It changes no setting of the store.
	Fix bool
}

// Doctor checks the store's settings and the invariants of every queue, or each
// node of a quorum. It is safe while workers run.
func (c *Client) Doctor(ctx context.Context, options DoctorOptions) ([]Finding, error) {
	var findings []Finding
	err := c.engine.Check(ctx, options.Fix, func(p store.Partition, f store.Finding) {
		findings = append(findings, Finding{Problem: f.Problem, Queue: p.Queue, Key: f.Key, JobID: jobID(p, f.ID), Fixed: f.Fixed})
	})
	return findings, err
}

// RaiseFence makes every later fence of the named queues greater than floor; or
// if none is named, of all known queues and of the locks. It is needed only if
// the store has lost its data and its clock is behind the last fence that it gave.
func (c *Client) RaiseFence(ctx context.Context, floor int64, queues ...string) error {
	err := limits.Between("floor", floor, 0, engine.MaxFenceFloor)
	for _, queue := range queues {
		err = cmp.Or(err, limits.Name("queue", queue))
	}
	if err != nil {
		return err
	}
	return c.engine.RaiseFence(ctx, floor, queues)
}
