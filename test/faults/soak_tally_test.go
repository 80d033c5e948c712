//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// tally adds up a soak. Jobs count once their run has been checked, and faults if they struck.
type tally struct {
	begun time.Time

	mu sync.Mutex
	share
	expected   map[int]progress // of the runs that are not checked yet
	violations int
	byFault    map[string]strikes
	byStore    map[string]share
}

type progress struct{ jobs, faults int }

// strikes are those of one fault. Their time includes the misses.
type strikes struct {
	count int
	took  time.Duration
}

func (s strikes) plus(other strikes) strikes {
	return strikes{s.count + other.count, s.took + other.took}
}

// share is some runs of a soak.
type share struct {
	totals
	runs, faults int
	took         time.Duration
}

func (s share) plus(other share) share {
	return share{s.totals.plus(other.totals), s.runs + other.runs, s.faults + other.faults, s.took + other.took}
}

func (s share) String() string {
	return fmt.Sprintf("jobs=%d faults=%d run_by=[%v] enqueued_by=[%v] in_runs=%d in_batches=%d outbox_rows=%d flow_jobs=%d lock_turns=%d permit_turns=%d gate_passes=%d",
		s.jobs, s.faults, s.ran, s.enqueued, s.followers, s.batched, s.rows, s.flows.tasks, s.lockTurns, s.lines.permitTurns, s.lines.passes)
}

func newTally() *tally {
	return &tally{begun: time.Now(), expected: map[int]progress{}, byFault: map[string]strikes{}, byStore: map[string]share{}}
}

func (t *tally) reached() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.jobs >= *soakJobs && t.faults >= *soakFaults
}

func (t *tally) expect(run int, p progress) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expected[run] = p
}

// lacking is what the totals will still need once the runs under way are checked.
func (t *tally) lacking() progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	lacks := progress{*soakJobs - t.jobs, *soakFaults - t.faults}
	for _, p := range t.expected {
		lacks = progress{lacks.jobs - p.jobs, lacks.faults - p.faults}
	}
	return lacks
}

func (t *tally) isInSight() bool {
	lacks := t.lacking()
	return lacks.jobs <= 0 && lacks.faults <= 0
}

const slowestPace, fastestPace = 400, 6000

// pace is the jobs a second at which a run on Redis helps to reach both totals together.
func (t *tally) pace() int {
	const jobSecondsAFault = 0.55 // they last longer, but jobs stand still for some of that, and other stores run fewer
	lacks := t.lacking()
	return min(int(float64(lacks.jobs)/float64(max(lacks.faults, 1))/jobSecondsAFault), fastestPace)
}

// add prints the run, and all the totals so far, so that a soak which is cut short still counts.
func (t *tally) add(number int, name, store string, took time.Duration, v verdict, struck map[string]strikes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.expected, number)
	run := share{totals: v.totals, runs: 1, took: took}
	for fault, these := range struck {
		run.faults += these.count
		t.byFault[fault] = t.byFault[fault].plus(these)
	}
	for _, cases := range v.broken {
		t.violations += len(cases)
	}
	t.share, t.byStore[store] = t.plus(run), t.byStore[store].plus(run)
	fmt.Printf("%s: seconds=%.0f %v\n%s\n", name, took.Seconds(), run, t.summary())
}

func (t *tally) summary() string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, "  "+format+"\n", args...) }
	percent := func(part int) string { return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(max(t.jobs, 1))) }
	var faults, shares []string
	for _, name := range slices.Sorted(maps.Keys(t.byFault)) {
		faults = append(faults, fmt.Sprintf("%d %s (%.0f s)", t.byFault[name].count, name, t.byFault[name].took.Seconds()))
	}
	line("faults: %s", strings.Join(faults, ", "))
	for _, store := range slices.Sorted(maps.Keys(t.byStore)) {
		line("on %s: %v", store, t.byStore[store])
		shares = append(shares, store+"="+percent(t.byStore[store].jobs))
	}
	for l := range languages {
		shares = append(shares, fmt.Sprint(l, "=", percent(t.ran[l])))
	}
	line("in flows: %+v", t.flows)
	line("also: late_rows=%d rolled_back_rows=%d rewinds=%d quorum_turns=%d", t.lateRows, t.rolledBack, t.rewinds, t.lines.quorumTurns)
	line("shares of jobs: %s runs=%s batches=%s outbox=%s, and flows add %s",
		strings.Join(shares, " "), percent(t.followers), percent(t.batched), percent(t.rows), percent(t.flows.tasks))
	line("total: seed=%d seconds=%.0f runs=%d %v attempts=%d lost_with_data=%d poisoned=%d out_of_leases=%d violations=%d",
		*seed, time.Since(t.begun).Seconds(), t.runs, t.share, t.attempts, t.lost, t.poisoned, t.failed, t.violations)
	return out.String()
}
