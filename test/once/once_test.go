//go:build unix

package once_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncesql"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// vectors is vectors.json. Stored receipts depend on it, so add to it but change nothing.
type vectors struct {
	Schemas   map[oncesql.Dialect]string
	Scenarios []scenario
}

type scenario struct {
	Name     string
	Only     string            // "transactions" or "increments", if it cannot run on both
	Origins  map[string]string // the first part of the stamp of the receipt with each id
	Attempts []attempt
}

func readVectors(t *testing.T) vectors { return decode[vectors](t, checkout.Read(t, "vectors.json")) }

func decode[T any](t *testing.T, text string) (value T) {
	expect.OK(t, json.Unmarshal([]byte(text), &value))
	return value
}

// The suites of Node and Python check their schemas against the same file.
func TestSchemas(t *testing.T) {
	schemas := readVectors(t).Schemas
	for _, dialect := range []oncesql.Dialect{oncesql.Postgres, oncesql.MySQL, oncesql.SQLite} {
		if dialect.Schema() != schemas[dialect] {
			t.Errorf("the schema for %s is not that of vectors.json", dialect)
		}
	}
}

func TestEveryDatabase(t *testing.T) {
	t.Parallel()
	binary := checkout.Binary(t)
	for _, server := range servers {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			newDatabase := serve(t, server)
			if server != "standalone" {
				t.Run("outbox", func(t *testing.T) { testOutboxes(t, newDatabase) })
			}
			db := newDatabase(t)
			actors := startActors(t, db)
			t.Run("vectors", func(t *testing.T) { testVectors(t, db, actors) })
			t.Run("race", func(t *testing.T) {
				race(t, db, actors)
				checkout.Output(t, auditCommand(t, db, binary))
				prune(t, db)
				audit(t, db, binary)
			})
			t.Run("Node", func(t *testing.T) {
				runSuite(t, db, checkout.Node(t, "--test", "test/once/node/once.test.js"))
			})
			t.Run("Python", func(t *testing.T) {
				runSuite(t, db, pytest(t, "test/once/python/test_once.py"))
			})
		})
	}
}

func pytest(t *testing.T, file string) *exec.Cmd {
	return checkout.Python(t, "-m", "pytest", "-q", "-p", "no:cacheprovider", file)
}

func runSuite(t *testing.T, db *database, cmd *exec.Cmd) {
	cmd.Env = append(cmd.Env, db.env()...)
	t.Log(checkout.Output(t, cmd))
}

// testVectors plays each scenario in each language, and then with the languages taking turns. All must store what Go does.
func testVectors(t *testing.T, db *database, actors []actor) {
	if db.kind == "mongodb" {
		db.hurryJournal(t) // the other tests need the lag
	}
	var alone, inTurn [][]actor
	for i := range actors {
		alone, inTurn = append(alone, actors[i:i+1]), append(inTurn, slices.Concat(actors[i:], actors[:i]))
	}
	for _, s := range readVectors(t).Scenarios {
		if s.Only != "" && (s.Only == "increments") != (db.kind == "standalone") {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			casts := alone
			if len(s.Attempts) > 1 { // or only the first of a cast would play
				casts = slices.Concat(alone, inTurn)
			}
			want := play(t, db, s, casts[0])
			for id, origin := range s.Origins {
				if !slices.ContainsFunc(want, func(line string) bool { return strings.Contains(line, id) && strings.Contains(line, origin+".") }) {
					t.Errorf("no receipt has the id %s and the origin %s:\n%s", id, origin, strings.Join(want, "\n"))
				}
			}
			for _, cast := range casts[1:] {
				if got := play(t, db, s, cast); !slices.Equal(got, want) {
					t.Errorf("a cast of %d, led by %s, stored\n%s\nand Go stored\n%s", len(cast), cast[0].language, strings.Join(got, "\n"), strings.Join(want, "\n"))
				}
			}
		})
	}
}

// play returns what is stored in the end.
func play(t *testing.T, db *database, s scenario, cast []actor) []string {
	db.reset(t)
	for i, a := range s.Attempts {
		actor := cast[i%len(cast)]
		answers, err := actor.make(a)
		expect.OK(t, err)
		for j, c := range a.Calls {
			if answers[j] != c.Want {
				t.Fatalf("%s, in a cast of %d, answered call %d of attempt %d with %q; want %q", actor.language, len(cast), j+1, i+1, answers[j], c.Want)
			}
		}
	}
	return db.dump(t)
}

const rounds, perRound = 30, 4

// race has all the languages make the same effects at the same moment, alone or in batches of any order.
func race(t *testing.T, db *database, actors []actor) {
	db.reset(t)
	random := rand.New(rand.NewPCG(16, 3))
	for round := range rounds {
		var mu sync.Mutex
		answers := map[string][]string{}
		var racers sync.WaitGroup
		for _, actor := range actors {
			var effects []effect
			for _, i := range random.Perm(perRound) {
				effects = append(effects, effect{Scope: "order:7", ID: fmt.Sprint(round, "-", i), Amounts: once.Amounts{"qty": 1}, Fence: int64(round % 2 * round)})
			}
			calls := []call{{Batch: effects}}
			if db.kind == "standalone" || random.IntN(2) == 0 {
				calls = nil
				for _, e := range effects {
					calls = append(calls, call{Do: &e})
				}
			}
			racers.Go(func() {
				got, err := actor.make(attempt{Calls: calls})
				got = strings.Split(strings.Join(got, ", "), ", ")
				if err != nil || len(got) != perRound {
					t.Errorf("%s answered %q, %v", actor.language, got, err)
					return
				}
				mu.Lock()
				defer mu.Unlock()
				for i, e := range effects {
					answers[e.ID] = append(answers[e.ID], got[i])
				}
			})
		}
		racers.Wait()
		for id, got := range answers {
			slices.Sort(got)
			total, applied := strings.CutPrefix(got[0], "applied ")
			if !applied || !slices.Equal(got[1:], slices.Repeat([]string{"duplicate " + total}, len(actors)-1)) {
				t.Fatalf("the answers for %s were %q", id, got)
			}
		}
	}
	if total, err := db.add(t.Context(), db.sql, 0); err != nil || total != rounds*perRound {
		t.Errorf("the counter is %d, %v; want %d", total, err, rounds*perRound)
	}
}

// prune has Go remove the race's receipts, but for those that an increment keeps in its document.
func prune(t *testing.T, db *database) {
	want, total := rounds*perRound, 0
	if db.kind == "standalone" {
		want -= 64
	}
	testenv.Eventually(t, "the receipts to be pruned", func() bool {
		removed, err := newGoActor(t, db).store().Prune(t.Context(), time.Millisecond)
		expect.OK(t, err)
		total += removed
		return total >= want
	})
}

func auditCommand(t *testing.T, db *database, binary string) *exec.Cmd {
	return checkout.Command(t, t.TempDir(), binary, "audit", "--database", db.url, "--table", "orders", "--field", "qty", "--scope-prefix", "order:")
}

// audit must pass, and then fail after a change without a receipt.
func audit(t *testing.T, db *database, binary string) {
	checkout.Output(t, auditCommand(t, db, binary))
	_, err := db.add(t.Context(), db.sql, 1)
	expect.OK(t, err)
	if output, err := auditCommand(t, db, binary).CombinedOutput(); err == nil || !strings.Contains(string(output), "order:7") {
		t.Errorf("after a change without a receipt, the audit gave %v:\n%s", err, output)
	}
}
