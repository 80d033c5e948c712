package pgstore

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/errgroup"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func newPool(t *testing.T, url string) *pgxpool.Pool {
	pool, err := pgxpool.New(context.Background(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

func TestManyProcessesMigrateAtOnce(t *testing.T) {
	t.Parallel()
	url := testenv.PostgresStore(t)
	var opening errgroup.Group
	for range 6 {
		opening.Go(func() error {
			db, err := openURL(t.Context(), url, patient)
			if err == nil {
				db.close()
			}
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		t.Error(err)
	}
}

func TestPrintedMigrationsServeAUserWhoMayNotMakeTables(t *testing.T) {
	t.Parallel()
	url := testenv.StartPostgres(t).URL()
	admin, asApp := connect(t, url), strings.Replace(url, "postgres@", "app@", 1)+"&schema=jobs"
	execute(t, admin, "CREATE USER app")
	if _, err := Open(t.Context(), asApp); err == nil || !strings.Contains(err.Error(), "onelane postgres migrations") {
		t.Errorf("before the migrations: %v", err)
	}
	migrations, err := Migrations(WithSchema("jobs"))
	if err != nil {
		t.Fatal(err)
	}
	for _, sql := range migrations {
		execute(t, admin, sql)
	}
	execute(t, admin, `GRANT USAGE ON SCHEMA jobs TO app;
		GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA jobs TO app`)
	if _, err := Open(t.Context(), asApp); err == nil || !strings.Contains(err.Error(), "GRANT UPDATE ON ALL SEQUENCES") {
		t.Errorf("with no right on the sequence: %v", err)
	}
	execute(t, admin, "GRANT UPDATE ON ALL SEQUENCES IN SCHEMA jobs TO app")
	c := openClient(t, asApp)
	hints := openClient(t, asApp).watch(testQueue.ReadyTopic())
	c.Fill(10, 3, 5)
	c.wantDrained(10)
	testenv.Receive(t, "a hint", hints)
	_, err = c.db.CheckSettings(t.Context())
	c.ok(err)

	// The owner of a schema needs no right on the database.
	execute(t, admin, "CREATE SCHEMA own AUTHORIZATION app")
	openClient(t, asApp, WithSchema("own")).Fill(1, 0, 1)
	execute(t, admin, "CREATE SCHEMA printed AUTHORIZATION app")
	migrations, err = Migrations(WithSchema("printed"))
	c.ok(err)
	execute(t, connect(t, strings.TrimSuffix(asApp, "&schema=jobs")), strings.Join(migrations, ""))
}

func TestAnotherProgramsTablesAreLeftAlone(t *testing.T) {
	t.Parallel()
	url := testenv.SharedPostgres(t).URL()
	admin := connect(t, url)
	execute(t, admin, "CREATE SCHEMA theirs; CREATE TABLE theirs.jobs (id int)")
	if _, err := Open(t.Context(), url, WithSchema("theirs")); err == nil || !strings.Contains(err.Error(), `"jobs" already exists`) {
		t.Errorf("Open: %v", err)
	}
	execute(t, admin, "DROP TABLE theirs.jobs; DROP SCHEMA theirs") // which fails if it holds anything else
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	url := testenv.PostgresStore(t)
	c := openClient(t, url)
	byHand(t, c.db, "UPDATE onelane.store SET migrations = 1000")
	openClient(t, url).Fill(1, 0, 1) // a later migration only adds
	byHand(t, c.db, "UPDATE onelane.store SET format = %d", store.Format+1)
	_, openErr := Open(t.Context(), url)
	_, readErr := c.db.Stats(t.Context(), testQueue)
	for _, err := range []error{openErr, readErr, c.db.RaiseFence(t.Context(), testQueue, 1)} {
		if !errors.Is(err, store.ErrNewerFormat) {
			t.Errorf("got %v", err)
		}
	}
}

func TestNewLeavesThePoolAsItWas(t *testing.T) {
	t.Parallel()
	pool := newPool(t, testenv.SharedPostgres(t).URL()+"&pool_max_conns=1&default_transaction_isolation=serializable")
	opened, err := New(t.Context(), pool, WithSchema("lent"), WithPartitions(4))
	if err != nil {
		t.Fatal(err)
	}
	client, err := onelane.New(opened, onelane.Config{})
	if err != nil {
		t.Fatal(err)
	}
	_, enqueueErr := client.Enqueue(t.Context(), onelane.JobSpec{Kind: "kind"})
	queue, err := client.Queue(t.Context(), "")
	if err := errors.Join(enqueueErr, err, client.Close()); err != nil || queue.Partitions != 4 {
		t.Errorf("the queue has %d partitions, %v", queue.Partitions, err)
	}
	var changed int
	if err := pool.QueryRow(t.Context(), "SELECT count(*) FROM pg_settings WHERE source = 'session'").Scan(&changed); err != nil || changed != 0 {
		t.Errorf("%d settings of the connection were changed, %v", changed, err)
	}
}

func TestAStoreKeepsToItsConnections(t *testing.T) {
	t.Parallel()
	c := openClient(t, testenv.PostgresStore(t)+"&application_name=counted")
	c.watch("topic")
	var calls errgroup.Group
	for i := range 50 {
		calls.Go(func() error { return c.db.RaiseFence(t.Context(), store.Partition{Queue: fmt.Sprint(i)}, 1) })
	}
	c.ok(calls.Wait())
	if open := readNumber(t, c.db, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'counted'"); open > defaultConnections+1 {
		t.Errorf("%d connections are open", open)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	url := "postgres://" + testenv.Addr(testenv.FreePort(t))
	for _, rest := range []string{"?schema=", "?schema=a%22b", "?schema=Big", "?schema=pg_x", "?partitions=0", "?partitions=257", "?partitions=x", "?sslmode=x"} {
		if _, err := Open(t.Context(), url+rest); !errors.Is(err, onelane.ErrInvalid) {
			t.Errorf("%s: %v", rest, err)
		}
	}
	if _, err := New(t.Context(), nil); !errors.Is(err, onelane.ErrInvalid) {
		t.Errorf("no pool: %v", err)
	}
	if _, err := Open(t.Context(), url); !errors.Is(err, onelane.ErrUnavailable) {
		t.Errorf("no server: %v", err)
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	t.Parallel()
	addr := testenv.SharedPostgres(t).Addr
	urls := []string{"postgres://" + addr + "/missing?password=hunter2", "postgres://" + addr + "?password=hunter2&port=x"}
	for _, password := range []string{"hunter2", "hunter2/x", "1/hunter2", "hunter2#x", "1?hunter2", "hunter2%zz", "hunter2 x", "x@hunter2"} {
		urls = append(urls, "postgres://nobody:"+password+"@"+addr+"/missing")
	}
	for _, url := range urls {
		_, err := Open(t.Context(), url)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestTheDoctorKnowsTheServersDangers(t *testing.T) {
	t.Parallel()
	url := testenv.StartPostgres(t, "--autovacuum=off").URL()
	c := openClient(t, url)
	wantProblems := func(c *client, parts ...string) {
		t.Helper()
		findings, err := c.db.CheckSettings(t.Context())
		if err != nil || len(findings) != len(parts) {
			t.Fatalf("found %+v, %v; want %q", findings, err, parts)
		}
		for i, part := range parts {
			if !strings.Contains(findings[i].Problem, part) {
				t.Errorf("found %q, want %q", findings[i].Problem, part)
			}
		}
	}
	wantProblems(openClient(t, testenv.PostgresStore(t)))
	holder := connect(t, url)
	execute(t, holder, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	wantProblems(c, "fsync off", "full_page_writes off", "synchronous_commit off", "autovacuum off")
	c.moveClock(longTransaction + time.Minute)
	wantProblems(c, "fsync", "full_page_writes", "synchronous_commit", "autovacuum", fmt.Sprint("long transaction of process ", holder.PgConn().PID()))
}
