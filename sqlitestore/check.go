package sqlitestore

import (
	"context"
	"math"

	"github.com/onelane-go/onelane/internal/store"
)

// check is one call to Check, and its place in the partition.
type check struct {
	fix      bool
	findings []store.Finding

	step      int
	key, name string
	number    int64
}

func (c *check) fields(codec *codec) {
	number(codec, &c.step)
	number(codec, &c.number)
	codec.text(&c.key, &c.name)
}

// checkSteps each go through a batch, and report whether they have reached their end.
var checkSteps = []func(*partition, *check) bool{
	(*partition).checkLanes, (*partition).checkLine, (*partition).checkJobs, (*partition).checkDedups, (*partition).checkCounts,
}

func (db *database) Check(ctx context.Context, ref store.Partition, cursor string, fix bool) ([]store.Finding, string, error) {
	var next string
	findings, err := readOrWrite(ctx, db, func(t *tx) []store.Finding {
		c := &check{fix: fix}
		if unpackCursor(cursor, "check", c.fields); c.step < 0 || c.step >= len(checkSteps) {
			abort(store.ErrBadCursor)
		}
		p := t.openPartition(ref)
		p.check = c
		if checkSteps[c.step](p, c) {
			*c = check{findings: c.findings, step: c.step + 1}
		}
		p.save()
		if next = ""; c.step < len(checkSteps) {
			next = packCursor("check", c.fields)
		}
		return c.findings
	})
	return findings, next, err
}

// checkLanes goes by key and turn. Its name is the key of a lane that it is part of the way through.
func (p *partition) checkLanes(c *check) bool {
	budget := batchSize
	lanes := p.lanesAfter(c.key, patrolSize)
	for _, l := range lanes {
		if c.name != l.key {
			c.name, c.number = l.key, firstTurn
			p.mendHalt(l)
			p.mendScheduled(l, 20*batchSize)
			p.mendPlace(l)
		}
		for _, e := range p.firstEntries(l, c.number, budget) {
			p.mendEntry(l, e)
			c.number = e.turn
			budget--
		}
		if budget == 0 {
			return false
		}
		c.key = l.key
	}
	return len(lanes) < patrolSize
}

func (p *partition) checkLine(c *check) bool {
	rows := p.all(batchSize, selectLine, p.id, c.number)
	for _, r := range rows {
		p.mendWaiter(waiterOf(r))
		c.number = r.int(0)
	}
	return len(rows) < batchSize
}

// checkJobs goes in order of enqueue, so that jobs which have lost their lane join it again in that order.
func (p *partition) checkJobs(c *check) bool {
	rows := p.all(4*batchSize, "SELECT seq, part = ? AND shelf NOT IN (?, ?, ?) FROM jobs WHERE seq > ? ORDER BY seq",
		p.id, int(store.Done), int(store.Failed), int(store.Cancelled), c.number)
	for _, r := range rows {
		if c.number = r.int(0); r.int(1) != 0 {
			p.mendJob(p.jobAt(c.number))
		}
	}
	return len(rows) < 4*batchSize
}

func (p *partition) checkDedups(c *check) bool {
	rows := p.all(batchSize, "SELECT key, id, job, expires FROM dedups WHERE part = ? AND (key, id) > (?, ?) ORDER BY key, id", p.id, c.key, c.name)
	for _, r := range rows {
		if c.key, c.name = r.text(0), r.text(1); r.int(3) == 0 {
			p.mendDedup(c.key, c.name, idOf(r, 2))
		}
	}
	return len(rows) < batchSize
}

// checkCounts counts a shelf at a time. A count is only right within one
// snapshot, so this alone reads as much of an index as the shelf has jobs.
func (p *partition) checkCounts(c *check) bool {
	c.number = min(max(c.number, 0)+1, int64(halting))
	p.mendCount(store.State(c.number), math.MaxInt64)
	return c.number == int64(halting)
}
