// Package pgxconn is a sqlconn.Conn on pgx.
package pgxconn

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onelane-go/onelane/internal/sqlconn"
)

// Querier is a pool, a connection or a transaction.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

type conn struct {
	db      Querier
	options []any
}

// New runs statements in the mode that db is set to.
func New(db Querier) sqlconn.Conn { return conn{db: db} }

// Unprepared plans each statement anew. That works through any pooler, and suits a table that is empty one minute and full the next.
func Unprepared(db Querier) sqlconn.Conn { return conn{db, []any{pgx.QueryExecModeExec}} }

func (c conn) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	tag, err := c.db.Exec(ctx, statement, slices.Concat(c.options, args)...)
	return tag.RowsAffected(), err
}

func (c conn) Query(ctx context.Context, query string, args []any, each func(sqlconn.Scan) error) error {
	rows, err := c.db.Query(ctx, query, slices.Concat(c.options, args)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}
