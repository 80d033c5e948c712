package pgstore

import (
	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
)

// lineTables are the rows of one gate, or of one shard of the locks.
type lineTables struct{ *tx }

func (t *tx) Lines() sqlstore.LineTables {
	t.awaitOpening()
	return lineTables{t}
}

var (
	selectLines         = newStatement(forEach("key", "SELECT key, record FROM onelane.lines WHERE scope = $1 AND key = u.key"))
	selectLineKeys      = newStatement(keysAfter("lines"))
	selectLinesToReview = newStatement(`(SELECT key FROM onelane.lines WHERE scope = $1 AND review_at <= $2 ORDER BY review_at LIMIT $5) UNION ALL
		(SELECT key FROM onelane.lines WHERE scope = $1 AND review_at >= $3 AND review_at < $4 ORDER BY review_at LIMIT $5) LIMIT $5`)
	putLines    = newStatement(putEach("lines", "key", "review_at, record"))
	deleteLines = newStatement(deleteEach("lines", "key", "key = u.key"))
)

func (s lineTables) Row() (row rules.LineSetRow) {
	if s.scope.id != 0 {
		packed.Unpack(s.scope.record, packed.LineSet, &row)
	}
	return row
}

func (s lineTables) Lines(keys []string) []rules.Line {
	return lookUp(s.tx, selectLines, keys, textCell, func(r row) rules.Line {
		l := rules.Line{Key: r.text(0)}
		packed.Unpack(r.bytes(1), packed.Line, &l)
		return l
	})
}

func (s lineTables) LinesToReview(now, tooLate int64, limit int) []string {
	return query(s.conn, selectLinesToReview, firstText, s.scope.id, now, tooLate, int64(rules.Never), limit)
}

func (s lineTables) Keys(after string, limit int) []string {
	return s.mergeKeys(nil, after, limit, selectLineKeys, selectPolicyKeys, selectPaceKeys)
}

func (s lineTables) LineKeys(after string, limit int) []string {
	return s.mergeKeys(nil, after, limit, selectLineKeys, selectWaiterKeys)
}

func (s lineTables) WholeLine(key string) (whole rules.WholeLine) {
	s.ask(selectLines, func(rows []row) {
		for _, r := range rows {
			l := &rules.Line{Key: key}
			whole.Unreadable = !packed.UnpackIfSound(r.bytes(1), packed.Line, l)
			if !whole.Unreadable {
				whole.Line = l
			}
		}
	}, batchArgs(s.scope.id, []string{key}, textCell)...)
	for _, r := range query(s.conn, selectWholeLine, wholeRow, s.scope.id, key) {
		if w := bareWaiter(r); packed.UnpackIfSound(r.bytes(5), packed.Waiter, w) {
			whole.Waiters = append(whole.Waiters, w)
		} else {
			whole.UnreadableWaiters = append(whole.UnreadableWaiters, w)
		}
	}
	return whole
}

func (s lineTables) Write(changes *rules.LineChanges) {
	s.changeScope(packed.Pack(&s.packer, packed.LineSet, &changes.Row))
	s.writePolicies(changes.Policies)
	s.writePaces(&changes.ScopeChanges)
	sendBatch(s.tx, deleteLines, changes.Lines.Delete, func(c *cells, l *rules.Line) { c.text(l.Key) })
	sendBatch(s.tx, putLines, changes.Lines.Put, func(c *cells, l *rules.Line) {
		c.text(l.Key).int(l.ReviewAt()).bytes(packed.Pack(&s.packer, packed.Line, l))
	})
	s.writeWaiters(changes.Waiters)
}
