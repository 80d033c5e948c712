// Package sqlreceipts keeps receipts in a SQL database, through any driver.
// Packages oncesql and oncepgx describe its calls.
package sqlreceipts

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/onelane-go/onelane/internal/sqlconn"
	"github.com/onelane-go/onelane/once/internal/core"
)

// Store is the receipts of one database.
type Store struct {
	db     sqlconn.Conn
	begin  func(context.Context) (*Tx, error)
	syntax syntax
	// outer is the caller's transaction, if effects are made in one.
	outer *Tx
}

// Tx is a transaction, or a savepoint in one.
type Tx struct {
	sqlconn.Conn
	// Handle is what an effect's function gets: the driver's own transaction.
	Handle any
	// Session is equal for all that share a stack of savepoints.
	Session any
	// Rollback does nothing after Commit.
	Commit, Rollback func(context.Context) error
	// ErrEnded is the driver's error for a transaction that has ended.
	ErrEnded error
}

// New returns a store that makes its transactions with begin.
func New(db sqlconn.Conn, begin func(context.Context) (*Tx, error), dialect string) (Store, error) {
	syntax, known := syntaxes[dialect]
	if !known {
		return Store{}, core.Invalid("dialect %.40q is not %s, %s or %s", dialect, Postgres, MySQL, SQLite)
	}
	return Store{db: db, begin: begin, syntax: syntax}, nil
}

// retry runs attempt again whenever it loses a race. If the database
// says so within the caller's transaction, only the caller can start over.
func retry[T any](ctx context.Context, s *Store, attempt func() (T, error)) (T, error) {
	return core.Retry(ctx, func() (T, error) {
		value, err := attempt()
		if s.outer == nil && s.syntax.isConflict(err) {
			err = fmt.Errorf("%w: %w", core.ErrConflict, err)
		} else if lacksOurTable(err) {
			err = fmt.Errorf("%w: create the tables with Store.Migrate or Dialect.Schema", err)
		}
		return value, err
	})
}

// transact commits what work does, and starts over whenever it loses a race.
func transact[T any](ctx context.Context, s *Store, work func(*Tx) (T, error)) (T, error) {
	begin := s.begin
	if s.outer != nil {
		begin = s.outer.savepoint
	}
	return retry(ctx, s, func() (value T, err error) {
		tx, err := begin(ctx)
		if err != nil {
			return value, fmt.Errorf("once: begin: %w", err)
		}
		defer func() { _ = tx.Rollback(ctx) }()
		value, err = work(tx)
		if err != nil {
			return value, err
		}
		if err := tx.Commit(ctx); err != nil {
			return value, fmt.Errorf("once: commit: %w", err)
		}
		return value, nil
	})
}

// exec runs a statement and returns how many rows it changed.
func (s *Store) exec(ctx context.Context, tx *Tx, statement string, args ...any) (int64, error) {
	statement, args = s.syntax.bind(statement, args...)
	return tx.Exec(ctx, statement, args...)
}

// queryEach calls read for each row of a query's answer.
func (s *Store) queryEach(ctx context.Context, tx *Tx, query string, args []any, read func(sqlconn.Scan) error) error {
	query, args = s.syntax.bind(query, args...)
	return tx.Query(ctx, query, args, read)
}

// queryRow returns a scan of the query's one row, which fails with sql.ErrNoRows if there is none.
func (s *Store) queryRow(ctx context.Context, tx *Tx, query string, args ...any) sqlconn.Scan {
	return func(into ...any) error {
		found := false
		err := s.queryEach(ctx, tx, query, args, func(scan sqlconn.Scan) error {
			found = true
			return scan(into...)
		})
		if err == nil && !found {
			return sql.ErrNoRows
		}
		return err
	}
}
