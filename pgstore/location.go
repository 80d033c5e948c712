package pgstore

import (
	"fmt"
	"sync/atomic"
)

// An update goes straight to where its row was last seen, which spares a search
// of the index. VACUUM FULL or a restore may have moved a kept row since. The
// update then fails, with a division by zero, and the call is resent with no rows kept.

// location is where a row was last seen, if that is known.
type location struct {
	read tid
	// An update's answer may come after the next call has taken its rows.
	written *atomic.Pointer[[]tid]
	index   int
}

func (l location) tid() tid {
	if l.written != nil {
		if all := l.written.Load(); all != nil {
			return (*all)[l.index]
		}
	}
	return l.read
}

// updateEach sets columns in the scope's row for each row of a batch, to which it adds the
// column seen_at. Where that is zero, the row is found by a condition.
func updateEach(table, columns, key, condition, set string) string {
	return fmt.Sprintf(`WITH updated AS (
			UPDATE onelane.%[1]s AS target SET %[5]s
			FROM (SELECT u.*, coalesce(nullif(u.seen_at, '(0,0)'), (SELECT ctid FROM onelane.%[1]s WHERE scope = $1 AND %[4]s)) AS found_at
				FROM %[2]s OFFSET 0) AS u
			WHERE ctid = u.found_at AND (scope, target.%[3]s) IS NOT DISTINCT FROM ($1, u.%[3]s) RETURNING ctid AS moved_to)
		SELECT array_agg(moved_to), 1 / (count(*) = cardinality($2))::int FROM updated`, table, given(columns+", seen_at"), key, condition, set)
}

// sendUpdates queues a statement made by updateEach. fill is told where its row is about to be, and returns where it was.
func sendUpdates[T any](t *tx, s statement, items []T, fill func(c *cells, item T, to location) (from location)) {
	if len(items) == 0 {
		return
	}
	next := location{written: new(atomic.Pointer[[]tid])}
	pruned := map[[4]byte]bool{}
	args := batchArgs(t.scope.id, items, func(c *cells, item T) {
		from := fill(c, item, next)
		at := from.tid()
		// Only a search of the index makes room on a page that the call has not read.
		if page := [4]byte(at[:]); from.written != nil && !pruned[page] {
			pruned[page], at = true, tid{}
		}
		c.tid(at)
		next.index++
	})
	t.ask(s, func(rows []row) { next.written.Store(new(rows[0].tids(0))) }, args...)
}
