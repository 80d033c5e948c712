// Package sqlconn lets one set of statements run on a user's database/sql or pgx.
package sqlconn

import (
	"context"
	"database/sql"
)

// Conn is a pool, a connection or a transaction.
type Conn interface {
	// Exec returns how many rows the statement changed.
	Exec(ctx context.Context, statement string, args ...any) (int64, error)
	// Query calls each for every row of the answer.
	Query(ctx context.Context, query string, args []any, each func(Scan) error) error
}

// Scan reads the columns of a row.
type Scan = func(into ...any) error

// Querier is a *sql.DB, a *sql.Conn or a *sql.Tx.
type Querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Std is a Conn on database/sql.
type Std struct{ Querier }

// Exec implements Conn.
func (s Std) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := s.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Query implements Conn.
func (s Std) Query(ctx context.Context, query string, args []any, each func(Scan) error) error {
	rows, err := s.QueryContext(ctx, query, args...)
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
