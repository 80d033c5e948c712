package sqlitestore

import (
	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
)

var (
	selectPaces = newSetQuery("SELECT key, revision, review_at, record FROM (VALUES {(?)}) CROSS JOIN paces ON scope = ? AND key = column1")
	putPaces    = newSetQuery("REPLACE INTO paces VALUES {(?,?,?,?,?)}")
	// putPaceRecords leaves the index alone, which most starts do not change.
	putPaceRecords = newSetQuery("INSERT OR FAIL INTO paces VALUES {(?,?,?,?,?)} ON CONFLICT DO UPDATE SET record = excluded.record")
	deletePaces    = newSetQuery("DELETE FROM paces WHERE scope = ? AND key IN ({?})")

	selectStarts      = newSetQuery("SELECT key, number, at FROM (VALUES {(?,?)}) CROSS JOIN starts ON scope = ? AND key = column1 AND number = column2")
	selectStartsAfter = newSetQuery(`SELECT key, number, at FROM (VALUES {(?,?)}) CROSS JOIN starts AS s ON scope = ? AND key = column1 AND number = (
		SELECT number FROM starts INDEXED BY starts_by_time WHERE scope = ? AND key = column1 AND at > column2 ORDER BY at, number LIMIT 1)`)
	putStarts    = newSetQuery("REPLACE INTO starts VALUES {(?,?,?,?)}")
	deleteStarts = newSetQuery(`DELETE FROM starts WHERE scope = ? AND (key, number) IN (
		SELECT key, number FROM (VALUES {(?,?)}) CROSS JOIN starts ON scope = ? AND key = column1 AND number < column2)`)
)

func (s *scopeTables) Paces(keys []string) (paces []*rules.Pace) {
	if s.kept != nil {
		paces, keys = s.kept.paces.get(s.id, keys)
	}
	return append(paces, querySet(s.tx, selectPaces, keys, itself, func(r row) *rules.Pace {
		p := &rules.Pace{Key: r.text(0), Revision: r.int(1), ReviewAt: r.int(2)}
		packed.Unpack(r.bytes(3), packed.Pace, p)
		if s.kept != nil {
			s.kept.paces.put(s.id, p.Key, p)
		}
		return p
	}, s.id)...)
}

func (s *scopeTables) PacesToReview(revision, now int64, limit int) []string {
	return s.texts(limit, `
		SELECT key FROM paces INDEXED BY paces_to_review WHERE scope = ?1 AND revision < ?2 UNION ALL
		SELECT key FROM paces INDEXED BY paces_to_review WHERE scope = ?1 AND revision = ?2 AND review_at <= ?3`,
		s.id, revision, now)
}

func scanStart(r row) rules.Start { return rules.Start{Key: r.text(0), Number: r.int(1), At: r.int(2)} }

func startNumber(args []any, start rules.Start) []any { return append(args, start.Key, start.Number) }

func (s *scopeTables) StartsAfter(times []rules.Start) []rules.Start {
	startTime := func(args []any, start rules.Start) []any { return append(args, start.Key, start.At) }
	return querySet(s.tx, selectStartsAfter, times, startTime, scanStart, s.id, s.id)
}

func (s *scopeTables) Starts(numbers []rules.Start) []rules.Start {
	return querySet(s.tx, selectStarts, numbers, startNumber, scanStart, s.id)
}

func (s *scopeTables) writePaces(c *rules.ScopeChanges) {
	execSet(s.tx, deletePaces, c.Paces.Delete, func(args []any, p *rules.Pace) []any {
		s.kept.paces.drop(s.id, p.Key)
		return append(args, p.Key)
	}, s.id)
	var sameReview, others []*rules.Pace
	for _, p := range c.Paces.Put {
		s.kept.paces.put(s.id, p.Key, p)
		if p.SameReview {
			sameReview = append(sameReview, p)
		} else {
			others = append(others, p)
		}
	}
	columns := func(args []any, p *rules.Pace) []any {
		return append(args, s.id, p.Key, p.Revision, p.ReviewAt, packed.Pack(&s.packer, packed.Pace, p))
	}
	execSet(s.tx, putPaceRecords, sameReview, columns)
	execSet(s.tx, putPaces, others, columns)
	execSet(s.tx, putStarts, c.Starts, func(args []any, start rules.Start) []any {
		return append(args, s.id, start.Key, start.Number, start.At)
	})
	execSet(s.tx, deleteStarts, c.DropStartsBelow, startNumber, s.id, s.id)
}
