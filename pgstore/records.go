package pgstore

import (
	"iter"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
)

// recordTables are the named values.
type recordTables struct{ *tx }

func (t *tx) Records() sqlstore.RecordTables { return recordTables{t} }

// withinBytes gives the records of a query, as far as the one that brings their values to $1 bytes.
func withinBytes(records string) string {
	return `SELECT name, version, value FROM (
		SELECT *, sum(octet_length(value)) OVER (ROWS UNBOUNDED PRECEDING) - octet_length(value) AS ahead FROM (` + records + `) AS found
	) AS summed WHERE ahead < $1`
}

var (
	selectRecords     = newStatement(withinBytes(forEach("name", "SELECT * FROM onelane.records WHERE name = u.name")))
	selectRecordsFrom = newStatement(withinBytes("SELECT * FROM onelane.records WHERE name >= $2 ORDER BY name LIMIT $3"))
	selectVersions    = newStatement(forEach("name", "SELECT name, version FROM onelane.records WHERE name = u.name"))
	deleteRecords     = newStatement(deleteFound("records", forEach("name", "SELECT ctid FROM onelane.records WHERE name = u.name")))
	putRecords        = newStatement("INSERT INTO onelane.records SELECT * FROM " + given("name, version, value") +
		" ON CONFLICT (name) DO UPDATE SET version = excluded.version, value = excluded.value")
)

func scanRecord(r row) store.Record {
	return store.Record{Name: r.text(0), Version: r.int(1), Value: r.bytes(2)}
}

func (t *tx) askForRecords(names []string) {
	t.ask(selectRecords, func(rows []row) {
		t.records = make(map[string]store.Record, len(names))
		size := 0
		for _, r := range collect(rows, scanRecord) {
			t.records[r.Name], size = r, size+len(r.Value)
		}
		for _, name := range names {
			if _, found := t.records[name]; !found && size < store.MaxBatchBytes {
				t.records[name] = store.Record{Name: name}
			}
		}
	}, batchArgs(store.MaxBatchBytes, names, textCell)...)
}

func (t recordTables) Record(name string) store.Record {
	r, known := t.records[name]
	if !known {
		r.Name = name
		for _, found := range query(t.conn, selectRecords, scanRecord, batchArgs(store.MaxBatchBytes, []string{name}, textCell)...) {
			r = found
		}
	}
	return r
}

func (t recordTables) RecordsFrom(name string) iter.Seq[store.Record] {
	return func(yield func(store.Record) bool) {
		for limit := 32; ; limit = store.MaxBatch {
			size, page := 0, query(t.conn, selectRecordsFrom, scanRecord, store.MaxBatchBytes, name, limit)
			for _, r := range page {
				name, size = r.Name+"\x00", size+len(r.Value)
				if !yield(r) {
					return
				}
			}
			if len(page) < limit && size < store.MaxBatchBytes {
				return
			}
		}
	}
}

func (t recordTables) Versions(names []string) map[string]int64 {
	versions := make(map[string]int64, len(names))
	if len(names) > 0 {
		for _, r := range query(t.conn, selectVersions, wholeRow, batchArgs(0, names, textCell)...) {
			versions[r.text(0)] = r.int(1)
		}
	}
	return versions
}

func (t recordTables) LastVersion() int64 {
	t.awaitOpening()
	return t.scope.serial
}

func (t recordTables) Write(edits rules.Edits[store.Record]) {
	sendBatch(t.tx, deleteRecords, edits.Delete, func(c *cells, r store.Record) { c.text(r.Name) })
	sendBatch(t.tx, putRecords, edits.Put, func(c *cells, r store.Record) { c.text(r.Name).int(r.Version).bytes(r.Value) })
	if len(edits.Put) > 0 {
		t.changeScope(nil)
		t.scope.serial = edits.Put[len(edits.Put)-1].Version
	}
}
