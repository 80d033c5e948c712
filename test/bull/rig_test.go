// Package bull_test runs the bridge between real Bull and BullMQ queues and a real server.
package bull_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/redisstore"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

const queue = "scans"

type object = map[string]any

// sourceJob is a job as addBulk takes it.
type sourceJob struct {
	Name string `json:"name,omitempty"`
	Data object `json:"data"`
	Opts object `json:"opts,omitempty"`
}

// scan is the nth job of a key.
func scan(key string, n int) sourceJob {
	return sourceJob{Name: "scan", Data: object{"key": key, "n": n}}
}

func (j sourceJob) with(opts object) sourceJob {
	j.Opts = opts
	return j
}

// rig is a Redis that holds both queues, a server behind a proxy, and a producer.
type rig struct {
	*testing.T
	library string
	flags   []string // of every bridge
	redis   *testenv.Redis
	client  *onelane.Client

	binary, addr string
	server       *testenv.Process
	proxy        *httptest.Server
	enqueues     atomic.Int64
	// onEnqueue, if set, takes the next enqueue, and decides when that reaches the server.
	onEnqueue atomic.Pointer[func(forward func())]

	calls   io.Writer
	answers chan []byte

	mu  sync.Mutex
	ran map[string][]int
}

func eachLibrary(t *testing.T, test func(*rig), serveFlags ...string) {
	t.Helper()
	for _, library := range []string{"bull", "bullmq"} {
		t.Run(library, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, library, serveFlags))
		})
	}
}

func eachLibraryAndMode(t *testing.T, test func(*rig)) {
	t.Helper()
	t.Run("hand off", func(t *testing.T) { eachLibrary(t, test) })
	t.Run("hold", func(t *testing.T) {
		eachLibrary(t, func(r *rig) {
			r.flags = []string{"--hold"}
			test(r)
		})
	})
}

func newRig(t *testing.T, library string, serveFlags []string) *rig {
	r := &rig{T: t, library: library, redis: testenv.StartRedis(t), binary: checkout.Binary(t), ran: map[string][]int{}}
	store, err := redisstore.Open(t.Context(), r.redis.URL())
	r.must(err)
	r.client, err = onelane.New(store, onelane.Config{Logger: slog.New(slog.DiscardHandler)})
	r.must(err)
	t.Cleanup(func() { r.client.Close() })

	r.addr = testenv.Addr(testenv.FreePort(t))
	r.serve(serveFlags...)
	r.startProxy()
	r.startProducer()
	return r
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) serve(flags ...string) {
	args := append([]string{"serve", "--store", r.redis.URL(), "--listen", r.addr}, flags...)
	r.server = testenv.Start(r, checkout.Command(r, r.TempDir(), r.binary, args...))
	r.server.WaitReady(r, func() bool { return testenv.Accepts(r.addr) })
}

func (r *rig) startProxy() {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: r.addr})
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	r.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/v1/enqueue" {
			r.enqueues.Add(1)
			if hook := r.onEnqueue.Swap(nil); hook != nil {
				body, _ := io.ReadAll(request.Body)
				(*hook)(func() {
					proxy.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "http://"+r.addr+"/v1/enqueue", bytes.NewReader(body)))
				})
				panic(http.ErrAbortHandler)
			}
		}
		proxy.ServeHTTP(w, request)
	}))
	r.Cleanup(r.proxy.Close)
}

// intercept starts a bridge, does something to it at its first enqueue, and returns what sends that on. No reply comes.
func (r *rig) intercept(act func(*testenv.Process)) (bridge *testenv.Process, forward func()) {
	caught, acted := make(chan func(), 1), make(chan struct{})
	defer close(acted)
	hook := func(forward func()) {
		caught <- forward
		<-acted
	}
	r.onEnqueue.Store(&hook)
	bridge = r.bridge()
	forward = testenv.Receive(r, "an enqueue", caught)
	act(bridge)
	return bridge, forward
}

func (r *rig) startProducer() {
	cmd := checkout.Node(r, "test/bull/producer.mjs", r.library, r.redis.URL(), queue)
	var err error
	r.calls, err = cmd.StdinPipe()
	r.must(err)
	answers, stdout := io.Pipe()
	cmd.Stdout = stdout
	r.Cleanup(func() { stdout.Close() })
	r.start(cmd)
	r.answers = make(chan []byte, 1)
	go func() {
		for lines := bufio.NewScanner(answers); lines.Scan(); {
			r.answers <- slices.Clone(lines.Bytes())
		}
	}()
}

// start runs a program that knows the server, and shows what it printed if the test fails.
func (r *rig) start(cmd *exec.Cmd) *testenv.Process {
	cmd.Env = append(cmd.Env, "ONELANE_URL="+r.proxy.URL, "REDIS_URL=")
	process := testenv.Start(r, cmd)
	r.Cleanup(func() {
		if r.Failed() {
			r.Logf("%s:\n%s", cmd, process.Output())
		}
	})
	return process
}

// command runs the bridge with no mapping.
func (r *rig) command(flags ...string) *testenv.Process {
	args := []string{"sdk/node/bin/onelane.js", "bridge", "--from", r.library, "--queue", queue, "--redis", r.redis.URL(), "--lease", "1s"}
	return r.start(checkout.Node(r, slices.Concat(args, r.flags, flags)...))
}

func (r *rig) bridge(flags ...string) *testenv.Process {
	return r.command(append(flags, "--map", "test/bull/mapping.mjs")...)
}

// call has the producer do something.
func call[Answer any](r *rig, name string, argument any) (answer Answer) {
	r.Helper()
	r.must(json.NewEncoder(r.calls).Encode([]any{name, argument}))
	r.must(json.Unmarshal(testenv.Receive(r, "the producer to answer "+name, r.answers), &answer))
	return answer
}

func (r *rig) add(jobs ...sourceJob) []string { return call[[]string](r, "add", jobs) }

// ending is what finished or waitUntilFinished gives: JSON, or "failed: " and the reason.
func (r *rig) ending(id string) string { return call[string](r, "ending", id) }

func (r *rig) count(state string) int { return call[map[string]int](r, "counts", nil)[state] }

func (r *rig) awaitCount(state string, want int) {
	r.Helper()
	testenv.Eventually(r, fmt.Sprint(want, " ", state, " jobs in the source"), func() bool { return r.count(state) == want })
}

// addScans adds the jobs from one number up to another, for each of some keys in turn.
func (r *rig) addScans(keys, from, to int) {
	var jobs []sourceJob
	for n := from; n < to; n++ {
		for key := range keys {
			jobs = append(jobs, scan(fmt.Sprint("k", key), n))
		}
	}
	r.add(jobs...)
}

// jobs lists all that Onelane has in a queue, while nothing works on it.
func (r *rig) jobs(queue string) (jobs []onelane.JobInfo) {
	for job, err := range r.client.Jobs(r.Context(), onelane.JobFilter{Queue: queue}) {
		r.must(err)
		jobs = append(jobs, job)
	}
	return jobs
}

func (r *rig) awaitJobs(want int) {
	r.Helper()
	testenv.Eventually(r, fmt.Sprint(want, " jobs in Onelane"), func() bool { return len(r.jobs(queue)) >= want })
}

type payload struct {
	N    int
	Fail string
	Hang bool
}

// work runs a worker that notes the order of its jobs, and returns ten times their numbers.
func (r *rig) work() {
	worker, err := r.client.NewWorker(onelane.WorkerConfig{Queues: []string{queue}, Concurrency: 20})
	r.must(err)
	onelane.Kind[payload]{Name: "scan"}.Handle(worker, func(ctx context.Context, job *onelane.Job[payload]) error {
		r.mu.Lock()
		r.ran[job.Key] = append(r.ran[job.Key], job.Payload.N)
		r.mu.Unlock()
		if job.Payload.Fail != "" {
			return fmt.Errorf("%s on attempt %d", job.Payload.Fail, job.Attempt)
		}
		if job.Payload.Hang {
			<-ctx.Done()
			return ctx.Err()
		}
		return job.SetResult(10 * job.Payload.N)
	})
	var running sync.WaitGroup
	running.Go(func() { _ = worker.Run(r.Context()) })
	r.Cleanup(running.Wait)
}

// expectRan waits until Onelane has nothing left to run, and compares the numbers that a key's jobs had.
func (r *rig) expectRan(key string, want ...int) {
	r.Helper()
	testenv.Eventually(r, "the lane "+key+" to empty", func() bool {
		lane, err := r.client.Key(r.Context(), queue, key)
		return err == nil && lane.Backlog() == 0
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	if got := r.ran[key]; !slices.Equal(got, want) {
		r.Errorf("the key %s ran %v, want %v", key, got, want)
	}
}

// expectScans checks that the jobs of addScans completed in the source, and ran once each and in order.
func (r *rig) expectScans(keys, each int) {
	r.Helper()
	r.awaitCount("completed", keys*each)
	want := make([]int, each)
	for n := range want {
		want[n] = n
	}
	for key := range keys {
		r.expectRan(fmt.Sprint("k", key), want...)
	}
}

func (r *rig) expectText(what, got string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.Errorf("%s is %q, which lacks %q", what, got, part)
		}
	}
}
