package pgstore

import (
	"errors"
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func (c *client) rowsOf(table string) int {
	return readNumber(c, c.db, "SELECT count(*) FROM onelane."+table)
}

func TestAQuietPartitionKeepsNoJournalAndNoEmptyLanes(t *testing.T) {
	t.Parallel()
	c := openClient(t, testenv.PostgresStore(t))
	c.Fill(50, 50, 50)
	c.wantDrained(50)
	c.fold()
	testenv.Eventually(t, "the rows to go", func() bool { return c.rowsOf("journal")+c.rowsOf("lanes") == 0 })
}

func TestAReaderFoldsWhatAnEndedProcessLeft(t *testing.T) {
	t.Parallel()
	url := testenv.PostgresStore(t)
	producer, _ := openTraced(t, url)
	producer.Fill(5, 5, 5)
	reader := openClient(t, url)
	_, err := reader.db.Stats(t.Context(), testQueue)
	reader.ok(err)
	testenv.Eventually(t, "the lanes to be in their table", func() bool { return reader.rowsOf("lanes") == 5 })
}

func TestCallsFoldAJournalThatNobodyElseDoes(t *testing.T) {
	t.Parallel()
	c, _ := openTraced(t, testenv.PostgresStore(t))
	foldingOften(&c.db.settings)
	c.Fill(200, 10, 1)
	if entries, most := c.rowsOf("journal"), foldsBehind*c.db.foldSize/entryOverhead+1; entries > most {
		t.Errorf("the journal has %d entries, want at most %d", entries, most)
	}
	c.wantDrained(200)
}

// A failover loses the last entries, and other calls may then take their serials.
func TestAProcessForgetsEntriesThatWereUndone(t *testing.T) {
	t.Parallel()
	for _, laterCalls := range []int{0, 1, 2} {
		url := testenv.PostgresStore(t)
		worker, _ := openTraced(t, url)
		other, _ := openTraced(t, url)
		execute := func(sql string) {
			_, err := other.db.pool.Exec(t.Context(), inSchema(sql, other.db.schema))
			other.ok(err)
		}
		worker.Fill(4, 4, 4)
		execute("CREATE TEMP TABLE s AS TABLE onelane.scopes; CREATE TEMP TABLE r AS TABLE onelane.ready")
		worker.Exchange(nil, 4)
		worker.Exchange(nil, 4) // which reads that claim's entry
		execute(`DELETE FROM onelane.journal WHERE serial > 1; DELETE FROM onelane.scopes; DELETE FROM onelane.ready;
			INSERT INTO onelane.scopes TABLE s; INSERT INTO onelane.ready TABLE r`)
		other.Fill(laterCalls, 1, 1)
		worker.wantDrained(4 + laterCalls)
		if found := worker.findings(false); found != 0 {
			t.Errorf("Check found %d problems", found)
		}
	}
}

func TestACallIsNotMisledByAFoldOrByLaterCalls(t *testing.T) {
	t.Parallel()
	for _, writing := range []bool{true, false} {
		c := openClient(t, testenv.PostgresStore(t))
		c.db.folder = newFolder(c.db)
		c.Fill(6, 6, 6)
		running := c.Exchange(c.Exchange(nil, 1), 2)
		transact := c.db.Read
		if writing {
			transact = c.db.Write
		}
		c.ok(transact(t.Context(), testScope, func(work sqlstore.Tx) {
			tables := work.Partition()
			if !writing {
				c.Exchange(running, 3)
			}
			c.fold()
			_, err := c.db.Stats(t.Context(), testQueue) // which moves the shared index on
			c.ok(err)
			for shelf, want := range map[rules.Shelf]int{rules.Waiting: 3, rules.Running: 2, rules.Done: 1} {
				listed := tables.JobsIn(rules.Range{Shelf: shelf, Through: rules.Never, Limit: 10})
				if counted := tables.CountJobs(shelf, 10); len(listed) != want || counted != int64(want) {
					t.Errorf("shelf %d lists %d jobs and counts %d, want %d", shelf, len(listed), counted, want)
				}
			}
			if j := tables.Jobs([]int64{running[0].ID.Seq()})[0]; j.Shelf != rules.Running {
				t.Errorf("a running job is on shelf %d", j.Shelf)
			}
		}))
	}
}

func TestAnEntryThatIsRolledBackIsNotKept(t *testing.T) {
	t.Parallel()
	c := openClient(t, testenv.PostgresStore(t))
	c.Fill(2, 1, 2)
	refused := errors.New("refused")
	err := c.db.Write(t.Context(), testScope, func(work sqlstore.Tx) {
		tables := work.Partition()
		p := rules.OpenPartition(testQueue, tables, work.Now())
		p.Exchange(nil, store.Want{Max: 1, Lease: time.Hour})
		tables.Write(p.Changes())
		tables.Lanes([]string{"key-0"})
		sqlstore.Abort(refused)
	})
	if !errors.Is(err, refused) {
		t.Fatal(err)
	}
	c.wantDrained(2)
}

func TestAProcessThatHadMuchToCatchUpOnFoldsAtOnce(t *testing.T) {
	t.Parallel()
	url := testenv.PostgresStore(t)
	busy, _ := openTraced(t, url)
	seldom, _ := openTraced(t, url)
	busy.db.foldSize, seldom.db.foldSize = 100*entryOverhead, 100*entryOverhead
	busy.Fill(30, 30, 1)
	seldom.Fill(1, 1, 1)
	for c, want := range map[*client]bool{busy: false, seldom: true} {
		if urgent := c.db.folder.urgent[testScope]; urgent != want {
			t.Errorf("a fold is urgent: %v, want %v", urgent, want)
		}
	}
}

func (c *client) keptSize() int {
	c.db.kept.mu.Lock()
	defer c.db.kept.mu.Unlock()
	return c.db.kept.size
}

func TestAProcessCountsTheLastEntryThatItWroteAsKept(t *testing.T) {
	t.Parallel()
	c, _ := openTraced(t, testenv.PostgresStore(t))
	c.Fill(1, 1, 1)
	c.Fill(500, 500, 500)
	if kept, written := c.keptSize(), readNumber(c, c.db, "SELECT sum(length(record)) FROM onelane.journal"); kept < written {
		t.Errorf("%d bytes count as kept, of %d", kept, written)
	}
}

func TestAProcessKeepsNothingOfAQuietPartition(t *testing.T) {
	t.Parallel()
	c := openClient(t, testenv.PostgresStore(t))
	c.Fill(50, 50, 10)
	testenv.Eventually(t, "the journal to be forgotten", func() bool { return c.keptSize() == 0 })
	c.wantDrained(50)
}
