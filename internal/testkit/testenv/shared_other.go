//go:build !unix

package testenv

import "testing"

// Sharing runs a package's tests.
type Sharing struct{ *testing.M }

// PostgresStore skips the test.
func PostgresStore(tb testing.TB) string {
	Skip(tb, "PostgreSQL is started only on Unix")
	return ""
}
