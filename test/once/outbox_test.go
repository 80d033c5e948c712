//go:build unix

package once_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/wire"
	"github.com/onelane-go/onelane/outbox"
	"github.com/onelane-go/onelane/outbox/outboxmongo"
	"github.com/onelane-go/onelane/outbox/outboxsql"
	"github.com/onelane-go/onelane/server"
	"github.com/onelane-go/onelane/sqlitestore"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// readOutboxJobs returns outbox_jobs.json, with each <x*3> written out as xxx.
func readOutboxJobs(t *testing.T) string {
	repeated := regexp.MustCompile(`<(.)\*(\d+)>`)
	return repeated.ReplaceAllStringFunc(checkout.Read(t, "outbox_jobs.json"), func(short string) string {
		parts := repeated.FindStringSubmatch(short)
		count, err := strconv.Atoi(parts[2])
		expect.OK(t, err)
		return strings.Repeat(parts[1], count)
	})
}

// The suites of Node and Python must take and refuse the same jobs.
func TestOutboxJobsAreJudgedAsGoJudgesThem(t *testing.T) {
	type vector struct {
		Job         map[string]json.RawMessage
		Field, Code string
	}
	db := start(t, "sqlite")
	box, err := outboxsql.New(newClient(t), db.sql, outboxsql.SQLite)
	expect.OK(t, err)
	expect.OK(t, box.Migrate(t.Context()))
	tx, err := db.sql.BeginTx(t.Context(), nil)
	expect.OK(t, err)
	defer func() { expect.OK(t, tx.Rollback()) }()
	for i, v := range decode[[]vector](t, readOutboxJobs(t)) {
		var field, code string
		spec, err := specOf(t, v.Job)
		if err == nil {
			err = box.Enqueue(t.Context(), tx, spec)
		}
		if refusal, ok := errors.AsType[*limits.Error](err); ok {
			field, code = refusal.Field, wire.ErrorOf(err).Code
		}
		if field != v.Field || code != v.Code || (err == nil) != (code == "") {
			t.Errorf("the job on line %d gave %v; want %q for the field %q", i+2, err, v.Code, v.Field)
		}
	}
}

func specOf(t *testing.T, fields map[string]json.RawMessage) (onelane.JobSpec, error) {
	var queue string
	if given, ok := fields["queue"]; ok {
		queue = decode[string](t, string(given))
		delete(fields, "queue")
	}
	text, err := json.Marshal(fields)
	expect.OK(t, err)
	var job wire.NewJob
	if err := wire.Decode(text, &job); err != nil {
		return onelane.JobSpec{}, err
	}
	return job.Spec(queue)
}

// testOutboxes runs the suites of Node and Python, each on a database of its own.
func testOutboxes(t *testing.T, newDatabase func(*testing.T) *database) {
	jobs := filepath.Join(t.TempDir(), "jobs.json")
	checkout.Write(t, jobs, readOutboxJobs(t))
	run := func(t *testing.T, cmd *exec.Cmd) {
		db := newDatabase(t)
		expect.OK(t, newGoActor(t, db).store().Migrate(t.Context()))
		// A test's own statements must wait for the relay, with which they share a SQLite file.
		cmd.Env = append(cmd.Env, "ONELANE_URL="+startRelay(t, db), "OUTBOX_JOBS="+jobs, "BUSY_SECONDS=60")
		runSuite(t, db, cmd)
	}
	t.Run("Node", func(t *testing.T) { run(t, checkout.Node(t, "--test", "test/once/node/outbox.test.js")) })
	t.Run("Python", func(t *testing.T) { run(t, pytest(t, "test/once/python/test_outbox.py")) })
}

func newClient(t *testing.T) *onelane.Client {
	store, err := sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "jobs.db"))
	expect.OK(t, err)
	client, err := onelane.New(store, onelane.Config{Logger: slog.New(slog.DiscardHandler)})
	expect.OK(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// startRelay returns the URL of a server that relays the database's outbox.
func startRelay(t *testing.T, db *database) string {
	client := newClient(t)
	box := db.outbox(t, client)
	expect.OK(t, box.Migrate(t.Context()))
	handler, err := server.New(client, server.Config{Outbox: box})
	expect.OK(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		if err := handler.Run(t.Context()); err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return site.URL
}

func (db *database) outbox(t *testing.T, client *onelane.Client) *outbox.Outbox {
	if db.sql == nil {
		box, err := outboxmongo.New(client, db.mongo)
		expect.OK(t, err)
		return box.Outbox
	}
	box, err := outboxsql.New(client, db.sql, outboxsql.Dialect(db.kind))
	expect.OK(t, err)
	return box.Outbox
}
