package sqlitestore

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/sqlstore/record"
	"github.com/onelane-go/onelane/internal/store"
)

// tx is one call's part of a transaction. Its methods do not return errors:
// any failure aborts the call, and undoes what it wrote. A call may be run
// more than once, so it changes nothing but the database.
type tx struct {
	conn   *conn
	scope  string
	now    int64
	wrote  bool
	hints  []store.Topic
	packer record.Codec
	kept   *keptRows // nil for a reader
}

var _ sqlstore.Tx = (*tx)(nil)

func (t *tx) try(work func(*tx)) error { return sqlstore.Try(func() { work(t) }) }

func (t *tx) Now() int64 { return t.now }

func (t *tx) Hint(topic store.Topic) {
	if !slices.Contains(t.hints, topic) {
		t.hints = append(t.hints, topic)
	}
}

func (t *tx) Notify(inbox string, notices []store.Notice) {
	t.Hint(sqlstore.NoticeTopic(inbox, notices))
}

// Expect does nothing, since a read of the file costs the same at any time.
func (t *tx) Expect(sqlstore.Expected) {}

func (t *tx) exec(query string, args ...any) {
	t.wrote = true
	sqlstore.Must(t.conn.run(query, args...))
}

// row is one row of a result. NULL reads as the zero value.
type row []driver.Value

func (r row) int(column int) int64 {
	n, _ := r[column].(int64)
	return n
}

func (r row) text(column int) string {
	s, _ := r[column].(string)
	return s
}

func (r row) bytes(column int) []byte {
	b, _ := r[column].([]byte)
	return b
}

// each yields the rows of a query. The loop must not keep a row, only its
// values, and must not write.
func (t *tx) each(query string, args ...any) iter.Seq[row] {
	return func(yield func(row) bool) {
		stmt, named, err := t.conn.prepare(query, args)
		sqlstore.Must(explain(err))
		rows, err := stmt.QueryContext(context.Background(), named)
		sqlstore.Must(explain(err))
		defer rows.Close()
		for values := make(row, len(rows.Columns())); ; {
			err := rows.Next(values)
			if errors.Is(err, io.EOF) {
				return
			}
			sqlstore.Must(explain(err))
			if !yield(values) {
				return
			}
		}
	}
}

// one returns the first row of a query, or nil.
func (t *tx) one(query string, args ...any) row {
	for r := range t.each(query, args...) {
		return r
	}
	return nil
}

// queryFirst returns what scan makes of up to limit rows. SQLite prepares a statement
// anew whenever a bound LIMIT changes, so queries leave it out and are simply not read further.
func queryFirst[R any](t *tx, limit int, scan func(row) R, query string, args ...any) (results []R) {
	for r := range t.each(query, args...) {
		results = append(results, scan(r))
		if len(results) >= limit {
			break
		}
	}
	return results
}

// texts returns the first column of up to limit rows.
func (t *tx) texts(limit int, query string, args ...any) []string {
	return queryFirst(t, limit, func(r row) string { return r.text(0) }, query, args...)
}

func (t *tx) counter(name string) int64 {
	if r := t.one("SELECT value FROM counters WHERE name = ?", name); r != nil {
		return r.int(0)
	}
	return 0
}

func (t *tx) setCounter(name string, value int64) {
	t.exec("REPLACE INTO counters VALUES (?, ?)", name, value)
}

// orNull stores the zero value as NULL, which keeps a row out of a partial index.
func orNull[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}
