// Package storeurl opens the store that a URL names.
package storeurl

import (
	"context"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9/logging"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/pgstore"
	"github.com/onelane-go/onelane/redisstore"
	"github.com/onelane-go/onelane/sqlitestore"
)

// Default is the store used when none is named.
const Default = "sqlite:onelane.db"

// ErrMalformed answers a URL that names no kind of store. It does not repeat
// the URL, in which any part might be a password.
var ErrMalformed = errors.New("a store is sqlite:PATH, or a URL that starts with postgres://, postgresql://, " +
	"redis://, rediss://, redis+sentinel://, redis+cluster://, redis+quorum://, valkey://, valkeys:// or unix://")

// The driver would print each failed dial, even of a quorum's node that nobody misses.
func init() { logging.Disable() }

// Open opens a store. Its error holds no password.
func Open(ctx context.Context, url string) (*onelane.Store, error) {
	url = strings.TrimSpace(url)
	if path, ok := SQLitePath(url); ok {
		return sqlitestore.Open(ctx, path)
	}
	scheme, rest, _ := strings.Cut(url, ":")
	scheme = strings.ToLower(scheme)
	if (scheme == "postgres" || scheme == "postgresql") && strings.HasPrefix(rest, "//") {
		store, err := pgstore.Open(ctx, scheme+":"+rest)
		return store, HidePassword(err, url)
	}
	isRedis := strings.HasPrefix(scheme, "redis") || strings.HasPrefix(scheme, "valkey") || scheme == "unix"
	if !isRedis || !strings.HasPrefix(rest, "//") {
		return nil, ErrMalformed
	}
	store, err := redisstore.Open(ctx, scheme+":"+rest)
	return store, HidePassword(err, url)
}

// SQLitePath returns the file that sqlite:PATH or sqlite://PATH names.
func SQLitePath(url string) (path string, ok bool) {
	scheme, path, _ := strings.Cut(url, ":")
	path = strings.TrimPrefix(path, "//")
	return path, strings.EqualFold(scheme, "sqlite") && path != ""
}
