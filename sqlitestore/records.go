package sqlitestore

import (
	"context"
	"strings"

	"github.com/onelane-go/onelane/internal/store"
)

const recordScope = "records"

func (db *database) Record(ctx context.Context, name string) (store.Record, error) {
	return read(ctx, db, func(t *tx) store.Record { return t.record(name) })
}

func (t *tx) record(name string) store.Record {
	if r := t.one("SELECT version, value FROM records WHERE name = ?", name); r != nil {
		return store.Record{Name: name, Version: r.int(0), Value: r.bytes(1)}
	}
	return store.Record{Name: name}
}

func (db *database) ScanRecords(ctx context.Context, prefix, after string, limit int) ([]store.Record, error) {
	return read(ctx, db, func(t *tx) (records []store.Record) {
		for r := range t.each("SELECT name, version, value FROM records WHERE name >= ? ORDER BY name", max(prefix, after+"\x00")) {
			if len(records) >= limit || !strings.HasPrefix(r.text(0), prefix) {
				break
			}
			records = append(records, store.Record{Name: r.text(0), Version: r.int(1), Value: r.bytes(2)})
		}
		return records
	})
}

func (db *database) SwapRecord(ctx context.Context, call store.Call, next store.Record) (bool, error) {
	return write(ctx, db, func(t *tx) (swapped bool) {
		t.once(recordScope, call, func(c *codec) { c.flag(&swapped) }, func() {
			if swapped = t.record(next.Name).Version == next.Version; !swapped {
				return
			}
			if next.Value == nil {
				t.exec("DELETE FROM records WHERE name = ?", next.Name)
				return
			}
			version := max(t.counter(recordScope)+1, t.now)
			t.setCounter(recordScope, version)
			t.exec("REPLACE INTO records VALUES (?, ?, ?)", next.Name, version, next.Value)
		})
		return swapped
	})
}
