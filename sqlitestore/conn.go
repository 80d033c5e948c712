package sqlitestore

import (
	"context"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"time"

	"modernc.org/sqlite"
)

const (
	// lockPatience is how long a call waits for another process to let go of the file.
	lockPatience = 5 * time.Second
	// lockPoll is the longest pause between two tries for the lock, until one
	// holder has had it so long that it is likely to be stuck or short of CPU.
	lockPoll = time.Millisecond

	primaryCode = 0xff // masks an extended result code
)

var (
	errBusy = errors.New("another process holds the file's lock")
	// errOvertaken goes with errBusy when another process has committed since the last try.
	errOvertaken = errors.New("others keep writing")
)

// conn is a connection and its prepared statements. It uses the driver
// directly, since database/sql costs as much per row as SQLite does.
type conn struct {
	driver     driver.Conn
	statements map[string]statement
	args       []driver.NamedValue
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func connect(path, options string) (*conn, error) {
	raw, err := new(sqlite.Driver).Open(fileURI(path, options))
	if err != nil {
		return nil, explain(err)
	}
	return &conn{driver: raw, statements: map[string]statement{}}, nil
}

func (c *conn) close() error {
	var err error
	for _, stmt := range c.statements {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, c.driver.Close())
}

// prepare returns a statement and its arguments, which last until the next call.
func (c *conn) prepare(query string, args []any) (statement, []driver.NamedValue, error) {
	stmt, ok := c.statements[query]
	if !ok {
		prepared, err := c.driver.Prepare(query)
		if err != nil {
			return nil, nil, err
		}
		stmt = prepared.(statement)
		c.statements[query] = stmt
	}
	clear(c.args)
	c.args = c.args[:0]
	for i, arg := range args {
		if n, ok := arg.(int); ok {
			arg = int64(n)
		}
		c.args = append(c.args, driver.NamedValue{Ordinal: i + 1, Value: arg})
	}
	return stmt, c.args, nil
}

// run executes a statement that returns no rows.
func (c *conn) run(query string, args ...any) error {
	stmt, named, err := c.prepare(query, args)
	if err == nil {
		_, err = stmt.ExecContext(context.Background(), named)
	}
	return explain(err)
}

// transact does work in a transaction of its own.
func (c *conn) transact(begin string, work func(*tx)) error {
	if err := c.run(begin); err != nil {
		return err
	}
	return c.end((&tx{conn: c}).try(work))
}

// end commits, unless the transaction has failed or the commit does.
func (c *conn) end(err error) error {
	if err == nil {
		err = c.run("COMMIT")
	}
	if err != nil {
		c.rollback()
	}
	return err
}

func (c *conn) rollback() {
	_ = c.run("ROLLBACK") // fails only where SQLite has already rolled back
}

// whileBusy repeats attempt while another process is in its way, until patience
// runs out or giveUp has a reason. SQLite's own handler soon backs off to long sleeps,
// which lets a busy process starve the one that has waited longest. Here the
// pauses follow the present holder's time, so all who wait try equally often.
func whileBusy(patience time.Duration, giveUp, attempt func() error) error {
	for began, heldSince := time.Now(), time.Now(); ; {
		err := attempt()
		if !errors.Is(err, errBusy) || time.Since(began) > patience {
			return err
		}
		if errors.Is(err, errOvertaken) {
			heldSince = time.Now()
		}
		if err := giveUp(); err != nil {
			return err
		}
		time.Sleep(rand.N(min(max(lockPoll, time.Since(heldSince)/100), 20*lockPoll)))
	}
}

func codeOf(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code()
	}
	return 0
}
