package compat

import (
	"bytes"
	"compress/gzip"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/pgstore"
	"github.com/onelane-go/onelane/redisstore"
	"github.com/onelane-go/onelane/sqlitestore"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// writtenAt is the store's time in every fixture. The tests set the store's
// clock by it, so real time ages no lease, window or retention.
var writtenAt = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// Each sort of store is named by the file that it keeps its data in.
const (
	sqliteFile   = "sqlite.db"
	redisFile    = "redis.rdb"
	postgresFile = "postgres.sql"
)

var storeFiles = []string{sqliteFile, redisFile, postgresFile}

// These lie beside the stores' files.
const (
	receiptsFile = "receipts.db"
	settingsFile = "settings.yaml"
	exportFile   = "export.jsonl" // of the Redis store
)

// leasesEnd is just past the leases in the fixtures, from when they can be exported.
var leasesEnd = writtenAt.Add(time.Hour + time.Minute)

// site is a store whose clock stands at writtenAt until it is set.
type site struct {
	path string
	// outboxPath is the SQLite file with the outbox that feeds it, or empty if that is in its own PostgreSQL.
	outboxPath string
	redis      *testenv.Redis // these two are nil for another store
	postgres   *testenv.Postgres
	clock      atomic.Pointer[func() time.Time]
}

// newSite serves the file at path, which need not exist.
func newSite(t *testing.T, path string) *site {
	s := &site{path: path, outboxPath: filepath.Join(filepath.Dir(path), outboxOf(filepath.Base(path)))}
	switch filepath.Base(path) {
	case redisFile:
		s.redis = testenv.StartRedis(t, "--dir", filepath.Dir(path), "--dbfilename", redisFile)
	case postgresFile:
		s.postgres, s.outboxPath = testenv.StartPostgres(t, testenv.Durable...), ""
		if exists(t, path) {
			s.runPostgres(t, checkout.Read(t, path), "psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=on", "--file=-")
		}
	}
	s.stopClockAt(writtenAt)
	return s
}

// runPostgres runs one of the server's programs on its database, and returns what that prints.
func (s *site) runPostgres(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	var problems strings.Builder
	cmd := s.postgres.Command(program, append(args, s.postgres.URL())...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &problems
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &problems)
	}
	return string(output)
}

func (s *site) stopClockAt(at time.Time) { s.clock.Store(new(func() time.Time { return at })) }

func (s *site) runClockFrom(at time.Time) {
	began := time.Now()
	s.clock.Store(new(func() time.Time { return at.Add(time.Since(began)) }))
}

func (s *site) open(t *testing.T) *onelane.Client { return s.openWide(t, 1) }

// openWide returns a client whose new queues have a number of partitions, except on SQLite.
func (s *site) openWide(t *testing.T, partitions int) *onelane.Client {
	t.Helper()
	var store *onelane.Store
	var err error
	switch {
	case s.redis != nil:
		store, err = redisstore.Open(t.Context(), s.redis.URL(), redisstore.WithPartitions(partitions))
	case s.postgres != nil:
		store, err = pgstore.Open(t.Context(), s.postgres.URL(), pgstore.WithPartitions(partitions))
	default:
		store, err = sqlitestore.Open(t.Context(), s.path)
	}
	expect.OK(t, err)
	bridge.UnwrapStore(store).SetClock(func() time.Time { return (*s.clock.Load())() })
	client, err := onelane.New(store, onelane.Config{Logger: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// pack keeps a data file as a fixture in dir.
func pack(t *testing.T, path, dir string) {
	t.Helper()
	if exists(t, path+"-wal") {
		t.Fatalf("%s is not all in one file", path)
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, err := io.WriteString(zipper, checkout.Read(t, path))
	expect.OK(t, err)
	expect.OK(t, zipper.Close())
	checkout.Write(t, filepath.Join(dir, filepath.Base(path)+".gz"), packed.String())
}

// packText keeps text as a fixture in dir.
func packText(t *testing.T, dir, file, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), file)
	checkout.Write(t, path, text)
	pack(t, path, dir)
}

// unpack returns the path of a copy of a fixture.
func unpack(t *testing.T, dir, file string) string {
	t.Helper()
	unzipper, err := gzip.NewReader(strings.NewReader(checkout.Read(t, filepath.Join(dir, file+".gz"))))
	expect.OK(t, err)
	data, err := io.ReadAll(unzipper)
	expect.OK(t, err)
	path := filepath.Join(t.TempDir(), filepath.Base(file))
	checkout.Write(t, path, string(data))
	return path
}
