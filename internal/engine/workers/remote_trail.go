package workers

import (
	"context"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/engine/agenda"
	"github.com/onelane-go/onelane/internal/store"
)

// trails is the book in which a repeatable claim by pattern names each partition before it asks
// there. So a repeat, at any server, knows where to look. An entry is due once no repeat can need it.
const trails store.Book = "claims"

func (c *remoteClaim) leaveTrail(ctx context.Context, p store.Partition) error {
	c.clearingTrails.Do(func() { c.caller.Go(c.clearTrails) })
	now, err := c.caller.Now(ctx)
	if err == nil {
		entry := store.Entry{Name: c.repeat.trail + p.String(), At: now.Add(c.Wait + c.want.Lease + c.repeat.trailOutlasts), Ready: true}
		_, err = agenda.File(ctx, c.caller, trails, entry)
	}
	return err
}

// readTrail returns the partitions that earlier sendings of the claim have asked.
func (c *remoteClaim) readTrail(ctx context.Context) (asked []store.Partition, err error) {
	prefix := c.repeat.trail
	err = agenda.EachReady(ctx, c.caller, trails, prefix, func(names []string) {
		for _, name := range names {
			if p, ok := store.ParsePartition(strings.TrimPrefix(name, prefix)); ok && c.scope.has(p) && !c.scope.names(p) {
				asked = append(asked, p)
			}
		}
	})
	return asked, err
}

func (ws *Workers) clearTrails() {
	life := ws.caller.Life()
	err := agenda.Follow(life, ws.caller, agenda.Book{
		Name: trails, Batch: store.MaxBatch, LookEvery: time.Minute,
		Visit: func(_ context.Context, taken store.Taken) []store.Entry {
			dropped := make([]store.Entry, len(taken.Names))
			for i, name := range taken.Names {
				dropped[i].Name = name
			}
			return dropped
		},
	})
	ws.caller.Warn(life, "cannot clear the trails of claims", err)
}
