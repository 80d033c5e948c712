//go:build unix

package testenv

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

// shared is the server that all the tests of a package use.
var shared struct {
	mu       sync.Mutex
	allowed  bool
	server   *Postgres
	cleanups []func()
	schemas  atomic.Int64
}

// Sharing runs a package's tests, and then stops the server that they have shared. It is for TestMain.
type Sharing struct{ M *testing.M }

// Run returns the exit code.
func (s Sharing) Run() int {
	shared.allowed = true
	defer func() {
		for _, cleanup := range slices.Backward(shared.cleanups) {
			cleanup()
		}
	}()
	return s.M.Run()
}

// outlasting is a test whose servers are not stopped with it.
type outlasting struct{ testing.TB }

func (outlasting) Cleanup(cleanup func()) { shared.cleanups = append(shared.cleanups, cleanup) }

func (o outlasting) TempDir() string {
	dir, err := os.MkdirTemp("", "onelane-shared-")
	if err != nil {
		o.Fatal(err)
	}
	o.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// SharedPostgres returns the package's server, which the first caller starts. The doctor finds no fault with it.
func SharedPostgres(tb testing.TB) *Postgres {
	tb.Helper()
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if !shared.allowed {
		tb.Fatal("TestMain must run the tests through testenv.Sharing")
	}
	if shared.server == nil {
		shared.server = StartPostgres(outlasting{tb}, Durable...)
	}
	return shared.server
}

// PostgresStore returns the URL of a new store: a schema of its own on the package's server.
func PostgresStore(tb testing.TB) string {
	tb.Helper()
	return fmt.Sprint(SharedPostgres(tb).URL(), "&schema=test_", shared.schemas.Add(1))
}
