package sqlitestore

import (
	"slices"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
	"github.com/onelane-go/onelane/internal/sqlstore/record"
	"github.com/onelane-go/onelane/internal/store"
)

// A waiter's side is the column named queue.

const waitersFrom = "SELECT key, queue, place, ticket, deadline, record FROM "

var (
	selectWaiters      = newSetQuery(waitersFrom + "(VALUES {(?)}) CROSS JOIN waiters INDEXED BY waiters_by_ticket ON scope = ? AND ticket = column1")
	selectWaitersAfter = newSetQuery(waitersFrom + `(VALUES {(?,?,?)}) CROSS JOIN waiters ON scope = ? AND key = column1 AND queue = column2
		AND place = (SELECT min(place) FROM waiters WHERE scope = ? AND key = column1 AND queue = column2 AND place > column3)`)
	selectLastPlaces = newSetQuery(`SELECT column1, column2,
		(SELECT max(place) FROM waiters WHERE scope = ? AND key = column1 AND queue = column2) FROM (VALUES {(?,?)})`)
	putWaiters    = newSetQuery("REPLACE INTO waiters VALUES {(?,?,?,?,?,?,?)}")
	deleteWaiters = newSetQuery("DELETE FROM waiters WHERE scope = ? AND (key, queue, place) IN (SELECT * FROM (VALUES {(?,?,?)}))")
)

func scanPosition(r row) rules.Position {
	return rules.Position{Key: r.text(0), Side: rules.Side(r.int(1) & 1), Place: r.int(2)}
}

func position(args []any, p rules.Position) []any { return append(args, p.Key, int64(p.Side), p.Place) }

func tryScanWaiter(r row) (w *rules.Waiter, sound bool) {
	w = &rules.Waiter{Position: scanPosition(r), Deadline: r.int(4)}
	copy(w.Ticket[:], r.bytes(3))
	return w, packed.UnpackIfSound(r.bytes(5), packed.Waiter, w)
}

func scanWaiter(r row) *rules.Waiter {
	w, sound := tryScanWaiter(r)
	if !sound {
		sqlstore.Abort(record.ErrDamaged)
	}
	return w
}

func (s *lineTables) Waiters(tickets []store.Ticket) []*rules.Waiter {
	return querySet(s.tx, selectWaiters, tickets, func(args []any, t store.Ticket) []any { return append(args, t[:]) }, scanWaiter, s.id)
}

func (s *lineTables) WaitersAfter(positions []rules.Position) []*rules.Waiter {
	return querySet(s.tx, selectWaitersAfter, positions, position, scanWaiter, s.id, s.id)
}

func (s *lineTables) LastPositions(sides []rules.Position) []rules.Position {
	side := func(args []any, p rules.Position) []any { return append(args, p.Key, int64(p.Side)) }
	last := querySet(s.tx, selectLastPlaces, sides, side, scanPosition, s.id)
	return slices.DeleteFunc(last, func(p rules.Position) bool { return p.Place == 0 })
}

func (s *lineTables) FirstWaiters(key string, side rules.Side, limit int) []*rules.Waiter {
	return queryFirst(s.tx, limit, scanWaiter, waitersFrom+"waiters WHERE scope = ? AND key = ? AND queue = ? ORDER BY place", s.id, key, int64(side))
}

func (s *lineTables) LapsedWaiters(now int64, limit int) []*rules.Waiter {
	return queryFirst(s.tx, limit, scanWaiter, waitersFrom+"waiters INDEXED BY waiters_by_deadline WHERE scope = ? AND deadline <= ?", s.id, now)
}

func (s *lineTables) writeWaiters(edits rules.Edits[*rules.Waiter]) {
	execSet(s.tx, deleteWaiters, edits.Delete, func(args []any, w *rules.Waiter) []any { return position(args, w.Position) }, s.id)
	execSet(s.tx, putWaiters, edits.Put, func(args []any, w *rules.Waiter) []any {
		return append(args, s.id, w.Key, int64(w.Side), w.Place, w.Ticket[:], w.Deadline, packed.Pack(&s.packer, packed.Waiter, w))
	})
}
