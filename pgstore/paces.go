package pgstore

import (
	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
)

var (
	selectPaces         = newStatement(forEach("key", "SELECT key, revision, review_at, record FROM onelane.paces WHERE scope = $1 AND key = u.key"))
	selectPaceKeys      = newStatement(keysAfter("paces"))
	selectPacesToReview = newStatement(`SELECT key FROM onelane.paces
		WHERE scope = $1 AND revision <= $2 AND (revision, review_at) <= ($2, $3) ORDER BY revision, review_at LIMIT $4`)
	putPaces    = newStatement(putEach("paces", "key", "revision, review_at, record"))
	deletePaces = newStatement(deleteEach("paces", "key", "key = u.key"))

	selectStarts = newStatement(forEach("key, number",
		"SELECT key, number, at FROM onelane.starts WHERE scope = $1 AND key = u.key AND number = u.number"))
	selectStartsAfter = newStatement(forEach("key, at",
		"SELECT key, number, at FROM onelane.starts WHERE scope = $1 AND key = u.key AND at > u.at ORDER BY at, number LIMIT 1"))
	putStarts    = newStatement(putEach("starts", "key, number", "at"))
	deleteStarts = newStatement(deleteEach("starts", "key, number", "key = u.key AND number < u.number"))
)

func (t *tx) Paces(keys []string) []*rules.Pace {
	return lookUp(t, selectPaces, keys, textCell, func(r row) *rules.Pace {
		p := &rules.Pace{Key: r.text(0), Revision: r.int(1), ReviewAt: r.int(2)}
		packed.Unpack(r.bytes(3), packed.Pace, p)
		return p
	})
}

func (t *tx) PacesToReview(revision, now int64, limit int) []string {
	return query(t.conn, selectPacesToReview, firstText, t.scope.id, revision, now, limit)
}

func scanStart(r row) rules.Start { return rules.Start{Key: r.text(0), Number: r.int(1), At: r.int(2)} }

func startNumber(c *cells, start rules.Start) { c.text(start.Key).int(start.Number) }

func (t *tx) StartsAfter(times []rules.Start) []rules.Start {
	return lookUp(t, selectStartsAfter, times, func(c *cells, start rules.Start) { c.text(start.Key).int(start.At) }, scanStart)
}

func (t *tx) Starts(numbers []rules.Start) []rules.Start {
	return lookUp(t, selectStarts, numbers, startNumber, scanStart)
}

func (t *tx) writePaces(changes *rules.ScopeChanges) {
	sendBatch(t, deletePaces, changes.Paces.Delete, func(c *cells, p *rules.Pace) { c.text(p.Key) })
	sendBatch(t, putPaces, changes.Paces.Put, func(c *cells, p *rules.Pace) {
		c.text(p.Key).int(p.Revision).int(p.ReviewAt).bytes(packed.Pack(&t.packer, packed.Pace, p))
	})
	sendBatch(t, putStarts, changes.Starts, func(c *cells, start rules.Start) { c.text(start.Key).int(start.Number).int(start.At) })
	sendBatch(t, deleteStarts, changes.DropStartsBelow, startNumber)
}
