package pgstore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onelane-go/onelane/internal/store"
)

// The error codes that matter here.
const (
	codeReadOnly           = "25006"
	codeIdleInTransaction  = "25P03"
	codeTransactionTimeout = "25P04"
	codeNotPrepared        = "26000"
	codeDeadlock           = "40P01"
	codeForbidden          = "42501"
	codeDiskFull           = "53100"
	codeLockTimeout        = "55P03"
)

var errStandby = errors.New("the server is a read-only standby, or has default_transaction_read_only on: " +
	"name the primary, or every server, as in postgres://a,b/db")

// isReadOnly holds on a standby, and on a former primary that has been fenced off.
const isReadOnly = "(pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool)"

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// explain turns an error of the driver's into one of package store's.
func (db *database) explain(ctx context.Context, err error) error {
	if ended := db.usable(ctx); ended != nil {
		return ended
	}
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = failure.Unwrap() // which lacks the configuration, and so the password
	}
	switch code := codeOf(err); {
	case code == "" || isBreakdown(err):
	case code == codeDiskFull:
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	case !mayPass(code):
		return err
	}
	return fmt.Errorf("%w: %w", store.ErrUnavailable, err)
}

// isBreakdown reports whether the server has ended the session for a fault of its own, which leaves the outcome open.
// One that has restarted on a full disk refuses every connection so.
func isBreakdown(err error) bool {
	const internal = "XX"
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (e.SeverityUnlocalized == "PANIC" || e.SeverityUnlocalized == "FATAL" && strings.HasPrefix(e.Code, internal))
}

// explain leaves the outcome open after a commit: any other error would say that nothing was written.
func (c *conn) explain(err error) error {
	if c.committed && c.db.usable(c.ctx) == nil {
		return fmt.Errorf("%w: after the commit: %w", store.ErrUnavailable, err)
	}
	return c.db.explain(c.ctx, err)
}

func mayPass(code string) bool {
	const connection, rolledBack, resources, intervention, system = "08", "40", "53", "57", "58"
	switch code {
	case codeReadOnly, codeIdleInTransaction, codeTransactionTimeout, codeNotPrepared, codeLockTimeout:
		return true
	}
	switch code[:min(len(code), 2)] {
	case connection, rolledBack, resources, intervention, system:
		return true
	}
	return false
}

// spoilsConnection reports whether the next call needs another connection, which may reach another server.
func spoilsConnection(err error) bool {
	return errors.Is(err, errStandby) || codeOf(err) == codeReadOnly || codeOf(err) == codeNotPrepared
}
