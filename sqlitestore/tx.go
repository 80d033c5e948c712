package sqlitestore

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/onelane-go/onelane/internal/store"
)

// batchSize bounds each kind of work that a call does unasked.
const batchSize = store.MaxBatch

// tx is one call's part of a transaction. Its methods do not return errors:
// any failure ends the call at once, through abort, and undoes what it wrote.
// A call may be run more than once, so it changes nothing but the database.
type tx struct {
	conn     *conn
	now      int64
	readOnly bool
	wrote    bool
	hints    []store.Topic
	kept     keptLanes // nil for a reader
}

// aborted carries an error from abort up to try.
type aborted struct{ err error }

var errMustWrite = errors.New("write in a read-only transaction")

func abort(err error) { panic(aborted{err}) }

func must(err error) {
	if err != nil {
		abort(err)
	}
}

func (t *tx) try(work func(*tx)) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case aborted:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	work(t)
	return nil
}

// willWrite ends a read-only try as soon as it is known to be in vain.
func (t *tx) willWrite() {
	if t.readOnly {
		abort(errMustWrite)
	}
}

// hint wakes a topic's watchers once the transaction has committed.
func (t *tx) hint(topic store.Topic) {
	if !slices.Contains(t.hints, topic) {
		t.hints = append(t.hints, topic)
	}
}

func (t *tx) exec(query string, args ...any) {
	t.willWrite()
	t.wrote = true
	must(t.conn.run(query, args...))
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
		must(explain(err))
		rows, err := stmt.QueryContext(context.Background(), named)
		must(explain(err))
		defer rows.Close()
		for values := make(row, len(rows.Columns())); ; {
			err := rows.Next(values)
			if errors.Is(err, io.EOF) {
				return
			}
			must(explain(err))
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

// all returns up to limit rows. SQLite prepares a statement anew whenever a
// bound LIMIT changes, so queries leave it out and are simply not read further.
func (t *tx) all(limit int, query string, args ...any) []row {
	var rows []row
	for r := range t.each(query, args...) {
		if rows = append(rows, slices.Clone(r)); len(rows) >= limit {
			break
		}
	}
	return rows
}

// texts returns the first column of up to limit rows.
func (t *tx) texts(limit int, query string, args ...any) []string {
	var texts []string
	for _, r := range t.all(limit, query, args...) {
		texts = append(texts, r.text(0))
	}
	return texts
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

// bulk is a statement over many rows, in a few sizes so that each is prepared once.
type bulk []bulkSize

type bulkSize struct {
	args  int
	query string
}

// newBulk repeats the part of a query that is in braces.
func newBulk(query string) bulk {
	head, rest, _ := strings.Cut(query, "{")
	item, tail, _ := strings.Cut(rest, "}")
	var b bulk
	for _, rows := range []int{64, 16, 4, 1} {
		items := strings.Repeat(item+",", rows-1) + item
		b = append(b, bulkSize{rows * strings.Count(item, "?"), head + items + tail})
	}
	return b
}

// split yields the queries that together take all of args.
func (b bulk) split(args []any) iter.Seq2[string, []any] {
	return func(yield func(string, []any) bool) {
		for _, size := range b {
			for ; len(args) >= size.args; args = args[size.args:] {
				if !yield(size.query, args[:size.args]) {
					return
				}
			}
		}
	}
}

func (t *tx) execBulk(b bulk, args []any) {
	for query, args := range b.split(args) {
		t.exec(query, args...)
	}
}

func (t *tx) queryBulk(b bulk, args []any, visit func(row)) {
	for query, args := range b.split(args) {
		for r := range t.each(query, args...) {
			visit(r)
		}
	}
}
