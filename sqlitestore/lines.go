package sqlitestore

import (
	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
)

// lineTables are the rows of one gate, or of one shard of the locks.
type lineTables struct{ scopeTables }

func (t *tx) Lines() sqlstore.LineTables { return &lineTables{t.openScope()} }

var (
	selectLines = newSetQuery("SELECT key, record FROM (VALUES {(?)}) CROSS JOIN key_lines ON scope = ? AND key = column1")
	putLines    = newSetQuery("REPLACE INTO key_lines VALUES {(?,?,?,?)}")
	deleteLines = newSetQuery("DELETE FROM key_lines WHERE scope = ? AND key IN ({?})")
)

func (s *lineTables) Row() (row rules.LineSetRow) {
	if s.id != 0 {
		packed.Unpack(s.record, packed.LineSet, &row)
	}
	return row
}

func (s *lineTables) Lines(keys []string) []rules.Line {
	return querySet(s.tx, selectLines, keys, itself, func(r row) rules.Line {
		l := rules.Line{Key: r.text(0)}
		packed.Unpack(r.bytes(1), packed.Line, &l)
		return l
	}, s.id)
}

func (s *lineTables) LinesToReview(now, tooLate int64, limit int) []string {
	return s.texts(limit, `
		SELECT key FROM key_lines INDEXED BY key_lines_to_review WHERE scope = ?1 AND review_at <= ?2 UNION ALL
		SELECT key FROM key_lines INDEXED BY key_lines_to_review WHERE scope = ?1 AND review_at >= ?3 AND review_at < ?4`,
		s.id, now, tooLate, int64(rules.Never))
}

func (s *lineTables) Keys(after string, limit int) []string {
	return s.texts(limit, `SELECT key FROM key_lines WHERE scope = ?1 AND key > ?2
		UNION SELECT key FROM policies WHERE scope = ?1 AND key > ?2
		UNION SELECT key FROM paces WHERE scope = ?1 AND key > ?2 ORDER BY key`, s.id, after)
}

func (s *lineTables) LineKeys(after string, limit int) []string {
	return s.texts(limit, `SELECT key FROM key_lines WHERE scope = ?1 AND key > ?2
		UNION SELECT key FROM waiters WHERE scope = ?1 AND key > ?2 ORDER BY key`, s.id, after)
}

func (s *lineTables) WholeLine(key string) (whole rules.WholeLine) {
	if r := s.one("SELECT record FROM key_lines WHERE scope = ? AND key = ?", s.id, key); r != nil {
		l := &rules.Line{Key: key}
		whole.Unreadable = !packed.UnpackIfSound(r.bytes(0), packed.Line, l)
		if !whole.Unreadable {
			whole.Line = l
		}
	}
	for r := range s.each(waitersFrom+"waiters WHERE scope = ? AND key = ? ORDER BY queue, place", s.id, key) {
		if w, sound := tryScanWaiter(r); !sound {
			whole.UnreadableWaiters = append(whole.UnreadableWaiters, w)
		} else {
			whole.Waiters = append(whole.Waiters, w)
		}
	}
	return whole
}

func (s *lineTables) Write(c *rules.LineChanges) {
	s.writeRow(packed.Pack(&s.packer, packed.LineSet, &c.Row))
	s.writePolicies(c.Policies)
	s.writePaces(&c.ScopeChanges)
	execSet(s.tx, deleteLines, c.Lines.Delete, func(args []any, l *rules.Line) []any { return append(args, l.Key) }, s.id)
	execSet(s.tx, putLines, c.Lines.Put, func(args []any, l *rules.Line) []any {
		return append(args, s.id, l.Key, l.ReviewAt(), packed.Pack(&s.packer, packed.Line, l))
	})
	s.writeWaiters(c.Waiters)
	s.raiseFormat()
}
