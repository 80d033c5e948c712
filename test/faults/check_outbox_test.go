//go:build linux

package faults

import (
	"cmp"
	"slices"
)

// checkRows holds each row that was written to the outbox against what the database says has committed.
func (c *checker) checkRows() {
	isCommitted := map[work]bool{}
	for _, w := range c.Rows {
		isCommitted[w] = true
	}
	for _, j := range c.byWork {
		if j.transaction == 0 {
			continue
		}
		jobs, want := len(slices.Compact(slices.Sorted(slices.Values(j.ids)))), 0
		if j.failed { // perhaps before any handler began
			jobs = max(jobs, 1)
		}
		if isCommitted[j.work] || c.committedAt(j) != forever {
			c.rows++
			want = 1
		} else {
			c.rolledBack++
		}
		if jobs != want || j.effects != want && !j.failed {
			c.report(rowsEqualJobs, "the row of work %d became %d jobs with %d effects; want %d", j.work, jobs, j.effects, want)
		}
	}
}

// committedAt is when a row's writer learned of its commit, if ever.
func (c *checker) committedAt(j *job) instant { return cmp.Or(c.commits[j.transaction], forever) }

// checkRowOrder follows the first attempts at a key's rows, in the order that they were granted.
func (c *checker) checkRowOrder(holds []*hold) {
	holds = slices.SortedFunc(slices.Values(holds), byGrant)
	started, furthest := map[work]bool{}, map[work]work{} // the latter by transaction
	newest := &job{}
	for _, h := range holds {
		j := c.job(h.Work)
		switch {
		case started[j.work]:
		case c.committedAt(j) < newest.sent:
			c.report(rowsInOrder, "%v ran after work %d, which was written after it had committed", h, newest.work)
		case j.work < furthest[j.transaction]:
			c.report(rowsInOrder, "%v ran after work %d of the same transaction", h, furthest[j.transaction])
		case j.sent < newest.sent && c.committedAt(newest) < c.commits[j.transaction]:
			c.lateRows++
		}
		started[j.work], furthest[j.transaction] = true, max(furthest[j.transaction], j.work)
		if j.sent > newest.sent {
			newest = j
		}
	}
}
