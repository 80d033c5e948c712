// Package outboxsql is an outbox in PostgreSQL, MySQL, MariaDB or SQLite.
// It works through database/sql and imports no driver.
package outboxsql

import (
	"context"
	"database/sql"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/relay/sqltable"
	"github.com/onelane-go/onelane/internal/sqlconn"
	"github.com/onelane-go/onelane/outbox"
)

// Dialect is a kind of SQL database.
type Dialect string

// The dialects. MySQL also covers MariaDB.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql"
	SQLite   Dialect = "sqlite"
)

// Schema returns the statements that Migrate runs, for use with a migration tool. It is empty for an unknown dialect.
func (d Dialect) Schema() string {
	if dialect, known := sqltable.Dialects[string(d)]; known {
		return dialect.Schema
	}
	return ""
}

// Outbox adds Enqueue to an [outbox.Outbox].
type Outbox struct {
	*outbox.Outbox
	dialect *sqltable.Dialect
}

// New returns the outbox in db, which feeds the client's store. It makes no query,
// and db stays the caller's to close. The tables come from Migrate or [Dialect.Schema].
func New(client *onelane.Client, db *sql.DB, dialect Dialect) (*Outbox, error) {
	syntax, known := sqltable.Dialects[string(dialect)]
	if !known {
		return nil, limits.Invalid("dialect", "%s is not %s, %s or %s", limits.Quote(string(dialect)), Postgres, MySQL, SQLite)
	}
	if db == nil {
		return nil, limits.Invalid("database", "is required")
	}
	inner, err := relay.New(client, sqltable.New(sqlconn.Std{Querier: db}, syntax))
	if err != nil {
		return nil, err
	}
	return &Outbox{(*outbox.Outbox)(inner), syntax}, nil
}

// Tx is a *sql.Tx, or the transaction of a library that is built on one.
type Tx interface {
	// Commit is never called. It keeps out a pool or a connection, on which a row would commit by itself.
	Commit() error
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// Enqueue writes jobs in your transaction, in order. They first pass the client's enqueue
// middleware and its checks: if one is invalid, nothing is written and tx stays usable.
// After any other error, roll back.
func (o *Outbox) Enqueue(ctx context.Context, tx Tx, jobs ...onelane.JobSpec) error {
	if tx == nil || tx == (*sql.Tx)(nil) {
		return limits.Invalid("tx", "is required")
	}
	return (*relay.Outbox)(o.Outbox).Write(ctx, jobs, func(ctx context.Context, rows []relay.NewRow) error {
		statement, args := o.dialect.Insertion(rows)
		_, err := tx.ExecContext(ctx, statement, args...)
		return sqltable.Explain(err)
	})
}
