package session

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"github.com/redis/go-redis/v9"
)

// Errors to test for with [errors.Is]. No error holds a session id.
var (
	// ErrBadID means that the id is not one that PHP would make. Nothing was sent.
	ErrBadID = errors.New("session: invalid id")
	// ErrNotFound means that the session never existed, expired or was destroyed.
	ErrNotFound = errors.New("session: not found")
	// ErrNoVariable means that the session has no such variable.
	ErrNoVariable = errors.New("session: variable is not set")
	// ErrDamaged means that the stored data could not be decoded. It was left as it is.
	ErrDamaged = errors.New("session: data is damaged, or from another serialize handler")
	// ErrLocked means that others had the session for all of LockWait. Nothing was written.
	ErrLocked = errors.New("session: still locked")
	// ErrLockLost means that an update outlasted its lock. Nothing was written.
	ErrLockLost = errors.New("session: the lock expired before the update was saved")
	// ErrUnavailable means that a server did not answer. A change may have been saved.
	ErrUnavailable = errors.New("session: no answer")
)

// errConflict means that someone wrote without the lock, and nothing was written.
var errConflict = fmt.Errorf("%w: it keeps changing", ErrLocked)

// wrap gives a server's silence one name, whatever the save handler.
func wrap(err error) error {
	_, isNetwork := errors.AsType[*net.OpError](err)
	isNetwork = isNetwork || errors.Is(err, os.ErrDeadlineExceeded)
	switch {
	case err == nil:
		return nil
	case isNetwork, unreachable(err), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, redis.ErrPoolTimeout):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	default:
		return fmt.Errorf("session: %w", err)
	}
}
