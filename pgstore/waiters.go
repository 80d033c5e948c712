package pgstore

import (
	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
	"github.com/onelane-go/onelane/internal/store"
)

const (
	waitersWhere = "SELECT key, side, place, ticket, deadline, record FROM onelane.waiters WHERE scope = $1 AND "
	// inOrder lets a statement use the index of that name.
	inOrder = "place IS NOT NULL"
)

var (
	selectWaiters      = newStatement(forEach("ticket", waitersWhere+"ticket = u.ticket"))
	selectWaitersAfter = newStatement(forEach("key, side, place", waitersWhere+"key = u.key AND side = u.side AND place > u.place ORDER BY place LIMIT 1"))
	selectLastWaiters  = newStatement(forEach("key, side", waitersWhere+inOrder+" AND key = u.key AND side = u.side ORDER BY place DESC LIMIT 1"))
	selectFirstWaiters = newStatement(waitersWhere + inOrder + " AND key = $2 AND side = $3 ORDER BY place LIMIT $4")
	selectWholeLine    = newStatement(waitersWhere + inOrder + " AND key = $2 ORDER BY side, place")
	selectLapsed       = newStatement(waitersWhere + "deadline <= $2 ORDER BY deadline LIMIT $3")
	selectWaiterKeys   = newStatement("SELECT DISTINCT key FROM onelane.waiters WHERE scope = $1 AND " + inOrder + " AND key > $2 ORDER BY key LIMIT $3")
	putWaiters         = newStatement(putEach("waiters", "ticket", "key, side, place, deadline, record"))
	deleteWaiters      = newStatement(deleteEach("waiters", "ticket", "ticket = u.ticket"))
)

func scanPosition(r row) rules.Position {
	return rules.Position{Key: r.text(0), Side: rules.Side(r.int(1) & 1), Place: r.int(2)}
}

// bareWaiter lacks what the record holds.
func bareWaiter(r row) *rules.Waiter {
	w := &rules.Waiter{Position: scanPosition(r), Deadline: r.int(4)}
	copy(w.Ticket[:], r.bytes(3))
	return w
}

func scanWaiter(r row) *rules.Waiter {
	w := bareWaiter(r)
	packed.Unpack(r.bytes(5), packed.Waiter, w)
	return w
}

func (s lineTables) Waiters(tickets []store.Ticket) []*rules.Waiter {
	return lookUp(s.tx, selectWaiters, tickets, func(c *cells, ticket store.Ticket) { c.bytes(ticket[:]) }, scanWaiter)
}

func (s lineTables) WaitersAfter(positions []rules.Position) []*rules.Waiter {
	fill := func(c *cells, p rules.Position) { c.text(p.Key).int(int64(p.Side)).int(p.Place) }
	return lookUp(s.tx, selectWaitersAfter, positions, fill, scanWaiter)
}

func (s lineTables) LastPositions(sides []rules.Position) []rules.Position {
	return lookUp(s.tx, selectLastWaiters, sides, func(c *cells, p rules.Position) { c.text(p.Key).int(int64(p.Side)) }, scanPosition)
}

func (s lineTables) FirstWaiters(key string, side rules.Side, limit int) []*rules.Waiter {
	return query(s.conn, selectFirstWaiters, scanWaiter, s.scope.id, key, int64(side), limit)
}

func (s lineTables) LapsedWaiters(now int64, limit int) []*rules.Waiter {
	return query(s.conn, selectLapsed, scanWaiter, s.scope.id, now, limit)
}

func (s lineTables) writeWaiters(edits rules.Edits[*rules.Waiter]) {
	sendBatch(s.tx, deleteWaiters, edits.Delete, func(c *cells, w *rules.Waiter) { c.bytes(w.Ticket[:]) })
	sendBatch(s.tx, putWaiters, edits.Put, func(c *cells, w *rules.Waiter) {
		c.bytes(w.Ticket[:]).text(w.Key).int(int64(w.Side)).int(w.Place).int(w.Deadline).bytes(packed.Pack(&s.packer, packed.Waiter, w))
	})
}
