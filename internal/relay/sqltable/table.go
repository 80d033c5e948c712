// Package sqltable is an outbox in PostgreSQL, MySQL or SQLite. Each of its statements commits by itself.
package sqltable

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/sqlconn"
	"github.com/onelane-go/onelane/internal/wire"
)

// Table implements relay.Table.
type Table struct {
	db      sqlconn.Conn
	dialect *Dialect
}

// New returns the outbox in a database.
func New(db sqlconn.Conn, dialect *Dialect) *Table { return &Table{db, dialect} }

// Insertion returns the statement that adds rows, in order.
func (d *Dialect) Insertion(rows []relay.NewRow) (statement string, args []any) {
	args = make([]any, 0, 2*len(rows))
	for _, row := range rows {
		if d == mysql { // as bytes, since a connection in utf8 cannot carry emoji as text
			args = append(args, row.Queue, row.Job)
		} else {
			args = append(args, row.Queue, string(row.Job))
		}
	}
	return d.bind(`INSERT INTO onelane_outbox (queue, job) VALUES (?, ?)` + strings.Repeat(", (?, ?)", len(rows)-1)), args
}

var lacksTable = regexp.MustCompile(`no such table: onelane_outbox|onelane_outbox(_state)?['"] does(n't| not) exist`)

// Explain says what to do about a missing table. It goes by the text, since it knows no driver.
func Explain(err error) error {
	if err != nil && lacksTable.MatchString(err.Error()) {
		return fmt.Errorf("%w (%w)", relay.ErrNoTables, err)
	}
	return err
}

func (t *Table) exec(ctx context.Context, statement string, args ...any) (int, error) {
	changed, err := t.db.Exec(ctx, t.dialect.bind(statement), args...)
	return int(changed), Explain(err)
}

func (t *Table) query(ctx context.Context, query string, args []any, each func(sqlconn.Scan) error) error {
	return Explain(t.db.Query(ctx, t.dialect.bind(query), args, each))
}

// Migrate implements relay.Table. With nothing to do it needs no right to change tables.
func (t *Table) Migrate(ctx context.Context) error {
	if exists, err := t.Exists(ctx); exists || err != nil {
		return err
	}
	for _, statement := range t.dialect.migration(t.dialect.Schema) {
		if _, err := t.db.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Exists implements relay.Table. It also refuses connections on which a relay would not be safe.
func (t *Table) Exists(ctx context.Context) (bool, error) {
	var tables int
	err := t.query(ctx, t.dialect.countTables, nil, func(scan sqlconn.Scan) error { return scan(&tables) })
	if err == nil && t.dialect.unsafeSettings != "" {
		err = t.query(ctx, t.dialect.unsafeSettings, nil, func(scan sqlconn.Scan) error {
			var name, value string
			if err := scan(&name, &value); err != nil {
				return err
			}
			return limits.Invalid("database", "an outbox cannot be relayed over connections on which %s is %s", name, value)
		})
	}
	return tables == 2, err
}

// Load implements relay.Table.
func (t *Table) Load(ctx context.Context) (number int64, batch []byte, err error) {
	err = t.query(ctx, `SELECT number, batch FROM onelane_outbox_state WHERE id = 1`, nil, func(scan sqlconn.Scan) error { return scan(&number, &batch) })
	return number, batch, err
}

// Swap implements relay.Table.
func (t *Table) Swap(ctx context.Context, from, to int64, batch []byte) (bool, error) {
	statement, args := `UPDATE onelane_outbox_state SET number = ?, batch = ? WHERE id = 1 AND number = ?`, []any{to, string(batch), from}
	if from == 0 {
		statement, args = fmt.Sprintf(t.dialect.insertAbsent, "1, ?, ?"), args[:2]
	}
	changed, err := t.exec(ctx, statement, args...)
	return changed == 1, err
}

// Count implements relay.Table.
func (t *Table) Count(ctx context.Context) (stats wire.OutboxStats, err error) {
	now, oldest := fmt.Sprintf(t.dialect.micros, t.dialect.now), "min(CASE WHEN error_code IS NULL THEN "+t.dialect.version()+" END)"
	query := `SELECT count(*) - count(error_code), count(error_code), coalesce(` + now + ` - ` + oldest + `, 0) FROM onelane_outbox`
	var micros int64
	err = t.query(ctx, query, nil, func(scan sqlconn.Scan) error { return scan(&stats.Waiting, &stats.SetAside, &micros) })
	stats.OldestWaiting = wire.Duration((time.Duration(max(micros, 0)) * time.Microsecond).Round(time.Millisecond))
	return stats, err
}
