package pgstore

import (
	"testing"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// findings runs Check to its end, and counts what it finds.
func (c *client) findings(fix bool) (count int) {
	for cursor := ""; ; {
		found, next, err := c.db.Check(c.Context(), testQueue, cursor, fix)
		c.ok(err)
		count, cursor = count+len(found), next
		if cursor == "" {
			return count
		}
	}
}

func TestCheckMendsRowsDeletedByHand(t *testing.T) {
	t.Parallel()
	const jobs = 200
	for _, table := range []string{"ready", "lanes", "chunks"} {
		t.Run(table, func(t *testing.T) {
			t.Parallel()
			c := openClient(t, testenv.PostgresStore(t))
			c.Fill(jobs-10, 2, jobs)
			c.Fill(10, 0, 10)
			running := c.Exchange(nil, 1)
			byHand(t, c.db, "DELETE FROM onelane.%s", table)
			if c.findings(true) == 0 {
				t.Error("Check found no problem")
			}
			if left := c.findings(false); left != 0 {
				t.Errorf("%d problems are left", left)
			}
			c.Exchange(running, 0)
			c.Drain(10)
			if stats, err := c.db.Stats(t.Context(), testQueue); err != nil || stats.Totals.Done != jobs {
				t.Errorf("%d jobs ran, want %d: %v", stats.Totals.Done, jobs, err)
			}
		})
	}
}

func TestACountThatIsTooLowHidesNoJob(t *testing.T) {
	t.Parallel()
	for _, shelf := range []rules.Shelf{rules.Running, rules.Scheduled, rules.Retrying} {
		c := openClient(t, testenv.PostgresStore(t))
		c.Fill(1, 0, 1)
		c.Exchange(nil, 1)
		if shelf != rules.Running {
			byHand(t, c.db, "UPDATE onelane.jobs SET shelf = %d; UPDATE onelane.scopes SET floors[%d] = 0", shelf, shelf+1)
		}
		c.ok(c.db.Write(t.Context(), testScope, func(work sqlstore.Tx) {
			changes := &rules.PartitionChanges{Row: work.Partition().Row()}
			changes.Row.Counts[shelf] = 0
			work.Partition().Write(changes)
		}))
		var jobs int64
		c.ok(c.db.Read(t.Context(), testScope, func(work sqlstore.Tx) { jobs = work.Partition().CountJobs(shelf, 10) }))
		if jobs != 1 {
			t.Errorf("%d jobs are found on shelf %d, want 1", jobs, shelf)
		}
	}
}
