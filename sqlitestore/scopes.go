package sqlitestore

import (
	"bytes"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
	"github.com/onelane-go/onelane/internal/sqlstore/record"
)

// scopeTables are the tables that partitions, gates and locks have in common.
type scopeTables struct {
	*tx
	id     int64  // zero, which matches no row, until the scope is first written
	record []byte // nil until then
}

func (t *tx) openScope() scopeTables {
	if r := t.one("SELECT id, record FROM scopes WHERE name = ?", t.scope); r != nil {
		return scopeTables{t, r.int(0), r.bytes(1)}
	}
	return scopeTables{tx: t}
}

// writeRow comes first, since it gives a new scope the id that its other rows need.
func (s *scopeTables) writeRow(record []byte) {
	switch {
	case s.id == 0:
		s.exec("INSERT INTO scopes (name, record) VALUES (?, ?)", s.scope, record)
		s.id = s.one("SELECT last_insert_rowid()").int(0)
	case !bytes.Equal(record, s.record):
		s.exec("UPDATE scopes SET record = ? WHERE id = ?", record, s.id)
	}
}

var (
	selectPolicies = newSetQuery("SELECT key, record FROM (VALUES {(?)}) CROSS JOIN policies ON scope = ? AND key = column1")
	putPolicies    = newSetQuery("REPLACE INTO policies VALUES {(?,?,?)}")
	deletePolicies = newSetQuery("DELETE FROM policies WHERE scope = ? AND key IN ({?})")
)

func (s *scopeTables) Policies(keys []string) []rules.Overrides {
	return querySet(s.tx, selectPolicies, keys, itself, func(r row) rules.Overrides {
		o := rules.Overrides{Key: r.text(0)}
		packed.Unpack(r.bytes(1), (*record.Codec).Settings, &o.Fields)
		return o
	}, s.id)
}

func (s *scopeTables) writePolicies(edits rules.Edits[rules.Overrides]) {
	execSet(s.tx, deletePolicies, edits.Delete, func(args []any, o rules.Overrides) []any { return append(args, o.Key) }, s.id)
	execSet(s.tx, putPolicies, edits.Put, func(args []any, o rules.Overrides) []any {
		return append(args, s.id, o.Key, packed.Pack(&s.packer, (*record.Codec).Settings, &o.Fields))
	})
}
