package sqlitestore

import (
	"context"
	"database/sql/driver"
	"sync/atomic"
	"testing"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/costtest"
)

func TestStatementsDoNotGrowWithTheBatch(t *testing.T) {
	t.Parallel()
	costtest.Run(t, func(t *testing.T) (store.Store, costtest.Measure) {
		c := openClient(t, tempPath(t))
		var statements atomic.Int64
		instrument := func(t *tx) bool {
			t.conn.driver = countingConn{t.conn.driver, &statements}
			return true
		}
		_, err := write(t.Context(), c.db, instrument)
		c.ok(err)
		_, err = read(t.Context(), c.db, instrument) // calls come one at a time, so this is the only reader
		c.ok(err)
		return c.db, func(call func()) costtest.Cost {
			c.ok(c.db.writer.do(c.Context(), func(t *tx) { t.kept.clear() }))
			statements.Store(0)
			call()
			return costtest.Cost{"statements": statements.Load()}
		}
	})
}

// countingConn counts each run of the statements that are prepared from now on.
type countingConn struct {
	driver.Conn
	runs *atomic.Int64
}

func (c countingConn) Prepare(query string) (driver.Stmt, error) {
	stmt, err := c.Conn.Prepare(query)
	if err != nil {
		return nil, err
	}
	return countingStatement{stmt.(statement), c.runs}, nil
}

type countingStatement struct {
	statement
	runs *atomic.Int64
}

func (s countingStatement) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	s.runs.Add(1)
	return s.statement.ExecContext(ctx, args)
}

func (s countingStatement) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	s.runs.Add(1)
	return s.statement.QueryContext(ctx, args)
}
