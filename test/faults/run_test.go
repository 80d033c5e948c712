//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/internal/testkit/teststore"
)

var seed = flag.Uint64("seed", 1, "chooses the jobs, the faults and their victims")

// light keeps jobs in flight at all times, and leaves the processor mostly idle.
var light = workload{
	Lease: 2 * time.Second, Lanes: 32, Slots: 16, Threads: 2,
	Batch: 10, Pause: 100 * time.Millisecond, Backlog: 100, Linger: 30 * time.Millisecond,
}

const jobsARun = 5

// inRuns has few lanes, so that jobs wait in each. One of its workers has a batch handler.
func (w workload) inRuns() workload {
	w.PerKey, w.Lanes, w.Slots = jobsARun, w.Lanes/4, w.Slots/4
	return w
}

// withFewSlots keeps every worker busy under a light load, where Go's would otherwise be first to nearly all jobs.
func (w workload) withFewSlots() workload {
	w.Slots = 2
	return w
}

// withTenants sends a quarter of the jobs to some number of other queues.
func (w workload) withTenants(count int) workload {
	w.Tenants, w.TenantEvery = count, 4
	return w
}

// Go has two seats for producers, and then two for workers. Each SDK has one after
// those, for an actor that is both. An actor that is killed is replaced in its seat.
const (
	producerSeats = 2
	goSeats       = 4
	allSeats      = goSeats + int(languages) - 1
)

// run is one deployment under load, from empty to checked.
type run struct {
	*testing.T
	script  part // what all actors share
	dice    *rand.Rand
	history *history
	ledger  *ledger
	losses  []loss
	leaps   []leap
	failed  []failure // of queues that may have been deleted since

	sent     work // the last job that the test itself has sent
	sentKeys []string

	stopRetrying func() // the tasks of flows
	explanation  string

	site
	servers []*server // by seat, from goSeats on
	seated  []*player
	cast    []*player // the killed ones too
}

type player struct {
	*testenv.Process
	number   int
	language language
}

func succeed(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// start returns once jobs and locks are flowing.
func start(t *testing.T, newLedger database, deploy deployment, script part) *run {
	r := &run{T: t, script: script, dice: script.dice(0), history: newHistory(), ledger: newLedger(t), site: deploy(t)}
	r.script.Ledger, r.script.Outbox = r.ledger.url, r.outbox
	r.script.Quorum = r.quorumURL()
	t.Cleanup(r.keepIfFailed)
	defer r.explainIfFailed()
	if script.Binary != "" {
		r.startServers()
	}
	r.seated = make([]*player, goSeats+len(r.servers))
	for seat := range r.seated {
		r.fill(seat)
	}
	if script.hasFlows() {
		r.stopRetrying = r.retryFailedTasks()
	}
	r.awaitRecovery()
	return r
}

func (r *run) fill(seat int) {
	p := r.script
	p.Number, p.Produces, p.Store = len(r.cast)+1, seat < producerSeats, r.urlFor(seat)
	p.workload = p.forLanguage(languageOf(seat))
	p.InBatches = p.PerKey > 1 && seat == goSeats-1
	if p.OutageWindow = 3 * p.Lease; seat == 0 {
		p.OutageWindow = p.Lease / 4 // so that faults outlast it, and outcomes are unknown
	}
	text, err := json.Marshal(p)
	succeed(r, err)
	cmd := r.command(seat)
	cmd.Env = append(cmd.Environ(), partVariable+"="+string(text))
	cmd.Stdout = &feed{history: r.history}
	r.seated[seat] = &player{testenv.Start(r, cmd), p.Number, languageOf(seat)}
	r.cast = append(r.cast, r.seated[seat])
}

// awaitActors waits until each has started, and each SDK has enqueued and run a job since a time. The others
// would hide that it had stopped. It would also take a server that has never answered it for a wrong URL.
func (r *run) awaitActors(since instant) {
	r.Helper()
	for _, p := range r.seated {
		p.WaitReady(r, func() bool { return saw(r.history, sawActor(p.number), 0) })
	}
	for _, p := range r.seated[goSeats:] {
		p.WaitReady(r, func() bool { return saw(r.history, acknowledged.by(p.number), since) })
		p.WaitReady(r, func() bool { return saw(r.history, ended.by(p.number), since) })
	}
}

// awaitRecovery waits until a new job has been taken, a job has run, and a lock has been taken and released.
func (r *run) awaitRecovery() {
	r.Helper()
	since := now()
	r.awaitActors(since)
	r.awaitFlows(since)
	for _, kind := range []recordKind{acknowledged, ended, released} {
		testenv.Eventually(r, "a new record of the kind "+string(kind), func() bool { return saw(r.history, kind, since) })
	}
	r.awaitLines(since)
}

// inject brings on some faults one straight after the other, and then awaits a recovery.
// No two may show in the same way, or one could pass for the other.
func (r *run) inject(burst ...fault) map[string]strikes {
	defer r.explainIfFailed()
	times := []instant{now()}
	for i, f := range burst {
		r.history.add(record{Kind: injected, At: times[i], Note: f.name})
		f.inject(r)
		r.awaitActors(0)
		times = append(times, now())
	}
	r.awaitRecovery()
	struck := map[string]strikes{}
	for i, f := range burst {
		this := strikes{took: time.Duration(times[i+1] - times[i])}
		if saw(r.history, f.shows, times[i]) {
			this.count++
		}
		struck[f.name] = this
	}
	return struck
}

// finish lets the queues drain, stops the actors, and checks all that happened.
func (r *run) finish() verdict {
	defer r.explainIfFailed()
	r.retireSDKProducers()
	r.stop(r.seated[:producerSeats])
	client := openClient(r, r.url)
	r.finishFlows(client)
	rows, stuck := r.drainOutbox()
	if stuck = append(stuck, drain(r, client)...); len(stuck) > 0 {
		r.explain()
	}
	r.stop(r.seated[producerSeats:])
	e := evidence{Lease: r.script.Lease, Records: r.history.all(), Losses: r.losses, Leaps: r.leaps, Mismatches: r.ledger.audit(r.T)}
	e.Effects, e.StepEffects = splitEffects(r.ledger.effects(r.T))
	e.Rows, e.Languages = rows, map[int]language{}
	for _, p := range r.cast {
		e.Languages[p.number] = p.language
	}
	locks := client
	if r.quorum != nil {
		locks = openClient(r, r.script.Quorum)
	}
	e.Stuck = append(stuck, settle(func() []string { return stuckLocks(r, locks) })...)
	e.Leaks, e.OnQuorum = r.leaks(client), r.quorum != nil
	e.Failed = append(r.failed, failures(r, client)...)
	stillDemoted := settle(func() (demoted []string) {
		findings, err := client.Doctor(r.Context(), onelane.DoctorOptions{})
		succeed(r, err)
		for _, finding := range findings {
			found := fmt.Sprintf("the doctor finds %+v", finding)
			// Just after a failover, some nodes of a Cluster still name the old primary. Only that may pass.
			if strings.Contains(finding.Problem, "READONLY") {
				demoted = append(demoted, found)
			} else {
				e.Stuck = append(e.Stuck, found)
			}
		}
		return demoted
	})
	e.Stuck = append(e.Stuck, stillDemoted...)
	return check(e)
}

func (r *run) stop(players []*player) {
	for _, p := range players {
		p.Terminate(r)
	}
	for _, p := range players {
		if code := p.Wait(r); code != 0 {
			r.Fatalf("actor %d exited with %d:\n%s", p.number, code, p.Output())
		}
	}
}

func openClient(tb testing.TB, url string) *onelane.Client {
	opened, err := teststore.Open(tb.Context(), url)
	succeed(tb, err)
	client, err := onelane.New(opened, onelane.Config{OutageWindow: testenv.Patience})
	succeed(tb, err)
	tb.Cleanup(func() { client.Close() })
	return client
}

// settle waits for look to find nothing, and otherwise returns what it still finds.
func settle(look func() []string) []string {
	deadline := time.Now().Add(testenv.Patience)
	for {
		began := time.Now()
		found := look()
		if len(found) == 0 || time.Now().After(deadline) {
			return found
		}
		time.Sleep(min(max(50*time.Millisecond, 10*time.Since(began)), time.Second))
	}
}

// drain waits for as long as jobs grow fewer, since a slow store can take minutes over a backlog of suspects.
func drain(tb testing.TB, client *onelane.Client) []string {
	for before := int64(math.MaxInt64); ; {
		stuck := settle(func() []string { return stuckJobs(tb, client) })
		queues, err := client.Queues(tb.Context())
		succeed(tb, err)
		var left int64
		for _, queue := range queues {
			left += unfinished(queue)
		}
		if len(stuck) == 0 || left >= before {
			return stuck
		}
		before = left
	}
}

func stuckJobs(tb testing.TB, client *onelane.Client) (stuck []string) {
	queues, err := client.Queues(tb.Context())
	succeed(tb, err)
	if !slices.ContainsFunc(queues, func(queue onelane.QueueInfo) bool { return queue.Name == onelane.DefaultQueue }) {
		return []string{"the default queue is not known"}
	}
	for _, queue := range queues {
		if unfinished(queue) != 0 {
			stuck = append(stuck, fmt.Sprint(queue.Name, " has ", queue.Counts))
		}
	}
	if len(stuck) > 0 {
		return stuck
	}
	for _, queue := range queues {
		for key, err := range client.Keys(tb.Context(), queue.Name) {
			if succeed(tb, err); key.Backlog() > 0 {
				stuck = append(stuck, fmt.Sprintf("%s is %s with job %s", key.Key, key.Status, key.JobID))
			}
		}
	}
	return stuck
}

func failures(tb testing.TB, client *onelane.Client) (failed []failure) {
	queues, err := client.Queues(tb.Context())
	succeed(tb, err)
	for _, queue := range queues {
		if !isFlowQueue(queue.Name) {
			failed = append(failed, failuresIn(tb, client, queue.Name)...)
		}
	}
	return failed
}

func failuresIn(tb testing.TB, client *onelane.Client, queue string) (failed []failure) {
	for job, err := range client.Jobs(tb.Context(), onelane.JobFilter{Queue: queue, State: onelane.StateFailed}) {
		succeed(tb, err)
		var s step
		succeed(tb, json.Unmarshal(job.Payload, &s))
		failed = append(failed, failure{s.Work, job.LostLeases})
	}
	return failed
}

func stuckLocks(tb testing.TB, client *onelane.Client) (stuck []string) {
	for _, key := range lockKeys {
		err := client.RunLocked(tb.Context(), key, func(context.Context, *onelane.Lock) error { return nil }, onelane.WithLockWait(0))
		if err != nil {
			stuck = append(stuck, fmt.Sprintf("%s: %v", key, err))
		}
	}
	return stuck
}

func (r *run) keepIfFailed() {
	if !r.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "onelane-faults-")
	succeed(r, err)
	keep := func(name string, content []byte) { succeed(r, os.WriteFile(filepath.Join(dir, name), content, 0o600)) }
	records := slices.SortedStableFunc(slices.Values(r.history.all()), func(a, b record) int { return int(a.At - b.At) })
	keep("history.jsonl", jsonLines(records))
	keep("losses.jsonl", jsonLines(r.losses))
	keep("leaps.jsonl", jsonLines(r.leaps))
	keep("explanation.txt", []byte(r.explanation))
	for _, p := range r.cast {
		keep(fmt.Sprintf("actor-%d.log", p.number), []byte(p.Output()))
	}
	for _, s := range r.servers {
		keep(fmt.Sprintf("server-%v.log", languageOf(s.seat)), []byte(s.Output()))
	}
	if r.postgres != nil {
		keep("postgres.log", []byte(r.postgres.Output()))
	}
	r.Logf("failed with -seed=%d; the history, the logs and all of this are in %s\n%.12000s", *seed, dir, r.explanation)
	keep("effects.jsonl", jsonLines(r.ledger.effects(r.T)))
}

func jsonLines[T any](values []T) []byte {
	var lines bytes.Buffer
	for _, value := range values {
		must(json.NewEncoder(&lines).Encode(value))
	}
	return lines.Bytes()
}
