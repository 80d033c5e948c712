package sqlitestore

import (
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/costtest"
)

func TestAFileFromBeforeTiesKeepsItsFormatUntilTheFirstKnot(t *testing.T) {
	t.Parallel()
	const jobs = 20
	path := tempPath(t)
	openClient(t, path).Fill(jobs, 2, jobs)
	runSQL(t, path, "DROP TABLE agenda; DROP TABLE knots; DROP TABLE ties; DROP TABLE heaps; DROP TABLE logs; DELETE FROM counters WHERE name = 'migrations'")
	file := openSchema(t, path)
	wantMigrated(t, file, 1, "")

	c := openClient(t, path)
	_, err := c.db.Tie(t.Context(), testQueue, nil, store.MaxBatch)
	c.ok(err)
	if done, found := c.Drain(10), c.findings(false); done != jobs || found != 0 {
		t.Errorf("%d jobs ran, want %d, and Check finds %d problems", done, jobs, found)
	}
	wantMigrated(t, file, len(laterMigrations(t)), "")

	c.Enqueue(store.NewJob{Wiring: &store.Wiring{Group: true}})
	byHand(t, c.db, func(tx *tx) {
		if format := tx.format(); format != store.FormatOfTies {
			t.Errorf("a file with a knot has format %d", format)
		}
	})
}

func TestAPartitionWithNoKnotRunsNoStatementOnTies(t *testing.T) {
	t.Parallel()
	c, ctx := openClient(t, tempPath(t)), t.Context()
	touchesTies := func() (touches bool) {
		var queries sync.Map
		collectQueries(c.db, &queries)
		onTies := regexp.MustCompile(`(FROM|INTO|JOIN) (knots|ties|heaps)\b`)
		for query := range queries.Range {
			touches = touches || onTies.MatchString(query.(string))
		}
		return touches
	}
	c.Fill(20, 2, 10)
	c.Drain(10)
	c.findings(true)
	_, err := c.db.Tie(ctx, testQueue, []store.Move{{Verb: store.Watch, ID: store.ID{1}, Name: "w"}}, store.MaxBatch)
	c.ok(err)
	_, err = c.db.Sweep(ctx, testQueue)
	c.ok(err)
	if touchesTies() {
		t.Error("plain jobs ran a statement on ties")
	}
	c.Enqueue(store.NewJob{Wiring: &store.Wiring{Group: true}})
	if !touchesTies() {
		t.Error("a group ran no statement on ties")
	}
}

func TestTheTiesOfALargeGroupGoInShares(t *testing.T) {
	t.Parallel()
	c, ctx := openClient(t, tempPath(t)), t.Context()
	group := c.Enqueue(store.NewJob{Wiring: &store.Wiring{Group: true}})[0].ID
	moves := make([]store.Move, 4500)
	for i := range moves {
		moves[i] = store.Move{Verb: store.Tell, ID: group, Kind: store.Member, Name: strconv.Itoa(i), Serial: 1, State: store.Done}
	}
	for batch := range slices.Chunk(moves, store.MaxBatch) {
		_, err := c.db.Tie(ctx, testQueue, batch, 0)
		c.ok(err)
	}
	_, err := c.db.Change(ctx, c.Next(), testQueue, store.Delete, []store.ID{group})
	c.ok(err)

	var left []int64
	count := func(tx *tx) { left = append(left, tx.one("SELECT count(*) FROM ties").int(0)) }
	byHand(t, c.db, count)
	for swept := (store.Swept{More: true}); swept.More; {
		swept, err = c.db.Sweep(ctx, testQueue)
		c.ok(err)
		byHand(t, c.db, count)
	}
	if want := []int64{4500, 2500, 500, 0}; !slices.Equal(left, want) {
		t.Errorf("after the deletion and each sweep %v ties are left, want %v", left, want)
	}
}

func BenchmarkFanIn(b *testing.B) { costtest.BenchmarkFanIn(b, openClient(b, tempPath(b)).db) }
