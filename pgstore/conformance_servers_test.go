//go:build !race

package pgstore

import (
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/storetest"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// These run the Go code that TestConformance runs, so the race detector would add only time.

func TestConformanceOnPgBouncer(t *testing.T) {
	storetest.Run(t, subjectAt(t, testenv.StartPostgres(t).StartPgBouncer(t, "default_pool_size = 3", "server_round_robin = 1")))
}

func TestConformanceOnNewestPostgres(t *testing.T) {
	storetest.Run(t, subjectAt(t, testenv.StartNewestPostgres(t).URL()))
}
