//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/sqlitestore"
)

// TestMain lets this test binary be the program.
func TestMain(m *testing.M) {
	if os.Getenv("ORDER_INSTANCE") != "" {
		main()
		return
	}
	m.Run()
}

func TestAnOrderIsChargedAndEndedOnceThroughAKillAtEachStep(t *testing.T) {
	testenv.Slow(t)
	for _, c := range []struct {
		name, patience, ending string
		signal                 *picked
		want                   string
	}{
		{"picked", "1h", "ship", &picked{Bin: "A4"}, "charge 1999, ship A4"},
		{"none left", "1h", "refund", &picked{}, "charge 1999, refund 1999"},
		{"no answer", "1s", "refund", nil, "charge 1999, refund 1999"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			ctx, dir := t.Context(), t.TempDir()
			start := func(args ...string) *testenv.Process {
				cmd := exec.Command(os.Args[0], append(args, "-patience", c.patience)...)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "ORDER_INSTANCE=1")
				return testenv.Start(t, cmd)
			}
			killAround := func(step string) {
				for _, moment := range []string{"before ", "inside ", "after "} {
					if worker := start("-lease", "1s", "-die", moment+step); worker.Wait(t) != -1 {
						t.Fatalf("the worker was not killed %s%s: %s", moment, step, worker.Output())
					}
				}
			}
			producer := start("-place", "7")
			if producer.Wait(t) != 0 {
				t.Fatal(producer.Output())
			}
			id := strings.TrimSpace(producer.Output())
			store, err := sqlitestore.Open(ctx, filepath.Join(dir, "onelane.db"))
			expect.OK(t, err)
			client, err := onelane.New(store, onelane.Config{})
			expect.OK(t, err)
			defer client.Close()
			expect.OK(t, client.UpdateQueue(ctx, "", onelane.QueuePatch{MaxLostLeases: onelane.Set(100)}))
			job := func() onelane.JobInfo {
				job, err := client.Job(ctx, id)
				expect.OK(t, err)
				return job
			}

			killAround("charge")
			if c.signal != nil {
				worker := start()
				testenv.Eventually(t, "the wait for the warehouse", func() bool { return job().Awaits != nil })
				worker.Kill()
				_, err = client.Signal(ctx, id, onelane.Signal{Name: "picked", Payload: c.signal})
				expect.OK(t, err)
			}
			killAround(c.ending)
			start()
			testenv.Eventually(t, "the end of the order", func() bool { return job().State.Finished() })

			db, err := openLedger(filepath.Join(dir, "shop.db"))
			expect.OK(t, err)
			defer db.Close()
			var ledger string
			expect.OK(t, db.QueryRowContext(ctx, `SELECT group_concat(entry || ' ' || detail, ', ' ORDER BY rowid) FROM ledger`).Scan(&ledger))
			if ended := job(); ledger != c.want || ended.State != onelane.StateDone || ended.LostLeases < 6 {
				t.Errorf("the job is %s after %d lost leases, and the ledger has %q; want %q", ended.State, ended.LostLeases, ledger, c.want)
			}
		})
	}
}
