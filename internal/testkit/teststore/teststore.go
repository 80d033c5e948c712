// Package teststore opens a store by its URL, for tests and benchmarks that run on every kind.
package teststore

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9/logging"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/pgstore"
	"github.com/onelane-go/onelane/redisstore"
	"github.com/onelane-go/onelane/sqlitestore"
)

// The driver would print each failed dial, and tests stop servers on purpose.
func init() { logging.Disable() }

// Open opens sqlite:PATH, postgres://…, or else a Redis URL.
func Open(ctx context.Context, url string) (*onelane.Store, error) {
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		return sqlitestore.Open(ctx, path)
	}
	if strings.HasPrefix(url, "postgres://") {
		return pgstore.Open(ctx, url)
	}
	return redisstore.Open(ctx, url)
}
