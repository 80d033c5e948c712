package pgstore

import (
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/onelane-go/onelane/internal/store"
)

func TestAServerThatBreaksDownIsUnavailable(t *testing.T) {
	db := &database{life: t.Context()}
	for _, c := range []struct {
		severity, code, message string
		isUnavailable, isFull   bool
	}{
		{"FATAL", "XX000", "could not write init file", true, false},
		{"PANIC", "XX000", "could not flush the log", true, false},
		{"PANIC", codeDiskFull, "could not write to log file", true, false},
		{"FATAL", "57P03", "the database system is shutting down", true, false},
		{"ERROR", codeDiskFull, "could not extend file", false, true},
		{"ERROR", "XX001", "invalid page in block", false, false},
		{"FATAL", "28P01", "password authentication failed", false, false},
	} {
		err := db.explain(t.Context(), &pgconn.PgError{SeverityUnlocalized: c.severity, Code: c.code, Message: c.message})
		if errors.Is(err, store.ErrUnavailable) != c.isUnavailable || errors.Is(err, store.ErrFull) != c.isFull {
			t.Errorf("%s %s became: %v", c.severity, c.code, err)
		}
	}
}
