//go:build linux

package faults

import (
	"flag"
	"fmt"
	"os/signal"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/onelane-go/onelane/test/internal/checkout"
)

var (
	soakJobs   = flag.Int("jobs", 0, "the soak goes on until this many jobs have had their effect")
	soakFaults = flag.Int("faults", 0, "and until this many faults have struck")
	soakLimit  = flag.Duration("limit", 4*time.Hour, "after this long the soak injects nothing more, and fails if it is short")
	soakWidth  = flag.Int("width", 2, "how many runs inject faults side by side")
	soakOnly   = flag.String("only", "", "a regular expression that chooses the soak's scenarios by name")
	soakFault  = flag.String("fault", "", "a regular expression that chooses among their faults by name")
)

// A run ends at the first of these, which bound its memory and its time.
const (
	mostFaults  = 120
	mostRecords = 1_500_000
	longestRun  = 5 * time.Minute
)

// dearer says how many times fewer jobs and faults a store is given than Redis, since each takes more of the processor there.
var dearer = map[string]struct{ jobs, faults int }{"Redis": {1, 1}, "SQLite": {2, 1}, "PostgreSQL": {4, 3}}

const (
	// postgresEvery is how rarely a run has its ledger in PostgreSQL, and runsEvery how rarely its workers take runs and batches.
	postgresEvery, runsEvery = 7, 3
	// commonFaultEvery is how rarely a fault is not one of its scenario, but one that can strike any.
	commonFaultEvery = 4
	// longestBurst is how many faults may strike with no recovery between them.
	longestBurst = 5
)

// heavy has Go's workers finish about so many jobs a second. They always have a backlog, so their calls are full.
func heavy(pace int) workload {
	const beatsASecond = 10
	return workload{
		Lease: time.Second, Round: time.Second / 2, Threads: 1, Beat: time.Second / beatsASecond, Slots: pace / beatsASecond / (goSeats - producerSeats),
		Lanes: pace, Batch: pace / 5, Pause: 100 * time.Millisecond, Backlog: int64(2 * pace),
		Plainer: 3, Tenants: 64, TenantEvery: 32, FlowPause: 500 * time.Millisecond, CancelsGroups: true,
	}
}

type scenario struct {
	store, setting string
	deploy         deployment
	faults         []fault
}

func (s scenario) String() string { return s.store + ", " + s.setting }

var (
	processFaults = []fault{kill, freeze}
	networkFaults = []fault{latency, droppedReplies, resets, silence}
	relayFaults   = []fault{killRelay, freezeRelay}
	hostFaults    = []fault{clockForward, clockBack, fullDisk}
	fileFaults    = []fault{killMidCommit, sizeLimit, fullDisk}
)

func oneOf(some []fault, others ...fault) []fault { return slices.Concat(some, others) }

// scenarios take turns. None mixes a clock that goes back with a loss of data, through which fences need not rise.
var scenarios = []scenario{
	{"Redis", "network", onRedis, oneOf(networkFaults, kill, freeze, restart, scriptFlush)},
	{"PostgreSQL", "processes", withOutbox(onPostgres), oneOf(relayFaults, kill, freeze, killedConnections, postgresCrash, freezeMidCall)},
	{"SQLite", "outbox", withOutbox(onSQLiteHost), slices.Concat(processFaults, fileFaults, relayFaults)},
	{"Redis", "Cluster", onCluster, oneOf(processFaults, scriptFlush, reshard, reshard, clusterFailover)},
	{"Redis", "Sentinel", onSentinel, oneOf(processFaults, scriptFlush, sentinelFailover)},
	{"PostgreSQL", "network, clock and disk", withOutbox(onPostgresHost), slices.Concat(networkFaults, hostFaults, []fault{postgresCrash})},
	{"SQLite", "quorum", withQuorum(onSQLite), oneOf(quorumFaults, kill, freeze, killMidCommit, sizeLimit)},
	{"Redis", "outbox, clock and disk", withOutbox(onRedisHost), slices.Concat(hostFaults, relayFaults, []fault{kill, droppedReplies, restart})},
	{"PostgreSQL", "failover", withSuccessors(onPostgres), oneOf(processFaults, killedConnections, failover, cutOffPrimary)},
	{"Redis", "keeping nothing", withSuccessors(onLinkedVolatileRedis), oneOf(processFaults, wipe, cutOffPrimary)},
	{"SQLite", "processes", onSQLiteHost, slices.Concat(processFaults, fileFaults)},
	{"Redis", "Sentinel with replicas=1", onSentinelWithReplicas, oneOf(processFaults, scriptFlush, sentinelFailover)},
	{"PostgreSQL", "PgBouncer", withOutbox(onPgBouncer), oneOf(networkFaults, kill, freeze, killedConnections, postgresCrash)},
}

// TestSoak mixes faults at random under full load. With no totals to reach it makes one brief run.
func TestSoak(t *testing.T) {
	s := &soak{scenarios: matching(t, *soakOnly, scenarios), binary: checkout.Binary(t), tally: newTally()}
	wanted, stop := signal.NotifyContext(t.Context(), syscall.SIGTERM) // which has the runs under way end and be checked
	defer stop()
	s.goesOn = func() bool { return !t.Failed() && wanted.Err() == nil && time.Since(s.begun) < *soakLimit }
	var runs sync.WaitGroup
	places := make(chan struct{}, *soakWidth)
	for number := 0; ; number++ {
		places <- struct{}{}
		if s.isInSight() {
			runs.Wait() // which may leave it a little short after all
		}
		if number > 0 && (s.reached() || !s.goesOn()) {
			break
		}
		makeRoom := sync.OnceFunc(func() { <-places })
		runs.Go(func() {
			defer makeRoom()
			t.Run(fmt.Sprint(number, " ", s.scenarios[number%len(s.scenarios)]), func(t *testing.T) { s.run(t, number, makeRoom) })
		})
	}
	runs.Wait()
	if !s.reached() && !t.Failed() {
		t.Errorf("the soak stopped short of %d jobs and %d faults", *soakJobs, *soakFaults)
	}
}

func matching[T fmt.Stringer](t *testing.T, pattern string, all []T) []T {
	chooses, err := regexp.Compile(pattern)
	succeed(t, err)
	chosen := slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !chooses.MatchString(one.String()) })
	if len(chosen) == 0 {
		t.Fatalf("%q matches none of %q", pattern, all)
	}
	return chosen
}

type soak struct {
	*tally
	scenarios []scenario
	binary    string
	goesOn    func() bool
}

// run makes room for the next as it begins to end, which is mostly waiting.
func (s *soak) run(t *testing.T, number int, makeRoom func()) {
	index := number % len(s.scenarios)
	turn := uint64(number/len(s.scenarios)+index) + *seed - 1 // so that each scenario meets each ledger and workload
	chosen, newLedger := s.scenarios[index], database(inSQLite)
	if turn%postgresEvery == postgresEvery-1 {
		newLedger = inOwnPostgres
	}
	cost := dearer[chosen.store]
	load, length := heavy(max(s.pace()/cost.jobs, slowestPace)), min(mostFaults/cost.faults, 1 + *soakFaults / *soakWidth)
	if *soakJobs+*soakFaults == 0 {
		load = light.withFewSlots()
	}
	if turn%runsEvery == 1 {
		load.PerKey, load.Lanes = jobsARun, load.Lanes/4
	}
	load.Binary, load.Lines = s.binary, true

	began, struck := time.Now(), map[string]strikes{}
	r := start(t, newLedger, chosen.deploy, part{workload: load, Seed: *seed<<16 + uint64(number)})
	hasRoom := func() bool { return len(r.history.all()) < mostRecords && time.Since(began) < longestRun }
	for n := 0; n < length && (n == 0 || !s.isInSight()) && s.goesOn() && hasRoom(); {
		for name, these := range r.inject(r.drawBurst(chosen.faults)...) {
			n, struck[name] = n+these.count, struck[name].plus(these)
		}
		s.expect(number, progress{r.history.successes() * 97 / 100, n}) // a few are repeats
	}
	makeRoom()
	draining := time.Now()
	v := r.finish()
	v.mustBeClean(t)
	s.add(number, fmt.Sprintf("run %d (%v), whose end took %.0f s", number, chosen, time.Since(draining).Seconds()), chosen.store, time.Since(began), v, struck)
}

func (r *run) drawBurst(own []fault) (burst []fault) {
	for range longestBurst {
		if f := r.drawFault(own); !slices.ContainsFunc(burst, func(other fault) bool { return other.shows == f.shows }) {
			burst = append(burst, f)
		}
	}
	return burst
}

// drawFault chooses one of a scenario's own, or now and then one of those that the workload lets strike anywhere.
func (r *run) drawFault(own []fault) fault {
	common, ofTenants := slices.Clone(serverFaults), []fault(nil)
	if r.script.Tenants > 0 {
		ofTenants = tenantFaults
		common = append(common, ofTenants[r.dice.IntN(len(ofTenants))]) // just one, since they take the longest
	}
	if r.script.hasFlows() {
		common = append(common, killMidFlow)
	}
	if r.ledger.server != nil {
		common = append(common, ledgerCrash, ledgerCrash, ledgerCrash, ledgerCrash)
	}
	switch own = r.possible(own); {
	case *soakFault != "":
		own = matching(r.T, *soakFault, slices.Concat(own, common, ofTenants))
	case r.dice.IntN(commonFaultEvery) == 0:
		own = common
	}
	return own[r.dice.IntN(len(own))]
}
