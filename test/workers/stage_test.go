//go:build linux

package workers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/internal/testkit/teststore"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

const (
	// shortLease is for scenarios that outlast it. The others leave a loaded machine more time.
	shortLease = 3 * time.Second
	longLease  = 30 * time.Second

	token = "the-token"
	key   = "lane"
)

// stage is one scenario's own Redis and server. The test itself talks straight to Redis.
type stage struct {
	*testing.T
	subject subject
	redis   *testenv.Redis
	client  *onelane.Client
	link    *link // from the workers to the server, or to Redis if they need none
	workers []*worker
	gates   string // the folder that handlers watch

	binary, serverAddr string
	server             *testenv.Process
}

func newStage(t *testing.T, binary string, subject subject) *stage {
	s := &stage{T: t, subject: subject, binary: binary, gates: t.TempDir()}
	s.redis = testenv.StartRedis(t, "--appendonly", "yes", "--appendfsync", "no") // enough to survive kill -9
	opened, err := teststore.Open(t.Context(), s.redis.URL())
	expect.OK(t, err)
	s.client, err = onelane.New(opened, onelane.Config{OutageWindow: testenv.Patience})
	expect.OK(t, err)
	t.Cleanup(func() { s.client.Close() })

	s.serverAddr = testenv.Addr(testenv.FreePort(t))
	s.startServer()
	if s.usesServer() {
		s.link = startLink(t, s.serverAddr)
	} else {
		s.link = startLink(t, s.redis.Addr)
	}
	return s
}

func (s *stage) usesServer() bool { return !slices.Contains(s.subject.lacks, overHTTP) }

// startServer starts one that soon answers 503 in an outage. It also does the upkeep while no worker lives.
func (s *stage) startServer() {
	s.server = testenv.Start(s, checkout.Command(s, s.gates, s.binary, "serve",
		"--store", s.redis.URL(), "--listen", s.serverAddr, "--token", token, "--outage-window", "500ms"))
	s.server.WaitReady(s, func() bool { return testenv.Accepts(s.serverAddr) })
}

// enqueue adds a job, and returns its id.
func (s *stage) enqueue(o orders, options ...onelane.Option) string {
	s.Helper()
	soon := onelane.WithBackoff(onelane.Backoff{Type: onelane.BackoffFixed, Delay: 10 * time.Millisecond})
	added, err := obey.Enqueue(s.Context(), s.client, o, append(options, soon)...)
	expect.OK(s, err)
	return added.ID
}

// enqueueLane adds jobs with one key.
func (s *stage) enqueueLane(all ...orders) (ids []string) {
	s.Helper()
	for _, o := range all {
		ids = append(ids, s.enqueue(o, onelane.WithKey(key)))
	}
	return ids
}

// waiting are the orders of a job that goes on until it is released, or told to stop.
func (s *stage) waiting() orders { return orders{Until: s.gates} }

// stubborn are those of one that goes on until it is released, whatever it is told.
func (s *stage) stubborn() orders { return orders{Until: s.gates, Stubborn: true} }

// release lets one attempt at a job go on.
func (s *stage) release(attempt report) {
	expect.OK(s, os.WriteFile(filepath.Join(s.gates, fmt.Sprint(attempt.fence)), nil, 0o600))
}

func (s *stage) job(id string) onelane.JobInfo {
	s.Helper()
	job, err := s.client.Job(s.Context(), id)
	expect.OK(s, err)
	return job
}

// await returns a job once something holds of it.
func (s *stage) await(id, what string, holds func(onelane.JobInfo) bool) (job onelane.JobInfo) {
	s.Helper()
	testenv.Eventually(s, "the job "+what, func() bool {
		job = s.job(id)
		return holds(job)
	})
	return job
}

func (s *stage) awaitEnd(id string) onelane.JobInfo {
	s.Helper()
	return s.await(id, "to finish", func(job onelane.JobInfo) bool { return job.State.Finished() })
}

func (s *stage) awaitLapse(id string) onelane.JobInfo {
	s.Helper()
	return s.await(id, "to lose its lease", func(job onelane.JobInfo) bool { return job.LostLeases > 0 })
}

// awaitRenewals waits until a job's lease has been moved on by some time.
func (s *stage) awaitRenewals(id string, by time.Duration) {
	s.Helper()
	before := s.job(id).LeaseUntil
	s.await(id, "to be renewed", func(job onelane.JobInfo) bool {
		return job.LeaseUntil.Sub(before) >= by || job.State != onelane.StateRunning // which the caller finds out
	})
}

// standing is what the store has counted of a job, and how often a handler was called for it.
type standing struct {
	State                                onelane.State
	Attempt, Failures, LostLeases, Calls int
}

func (s *stage) expect(job onelane.JobInfo, want standing) {
	s.Helper()
	got := standing{job.State, job.Attempt, job.Failures, job.LostLeases, 0}
	for _, w := range s.workers {
		got.Calls += len(w.reports(began, job.ID))
	}
	if got != want {
		s.Fatalf("job %s, with the errors %+v:\n got %+v\nwant %+v", job.ID, job.Errors, got, want)
	}
}

// expectDone waits for a job to succeed, with the result of its last attempt.
func (s *stage) expectDone(id string, want standing) {
	s.Helper()
	job := s.awaitEnd(id)
	want.State = onelane.StateDone
	s.expect(job, want)
	var last int64
	for _, w := range s.workers {
		for _, attempt := range w.reports(began, id) {
			last = max(last, attempt.fence)
		}
	}
	if result := fmt.Sprintf(`"%s%d"`, resultPrefix, last); string(job.Result) != result {
		s.Fatalf("job %s has the result %s, not %s", id, job.Result, result)
	}
}

// expectUnharmed waits for jobs to succeed as if nothing had happened.
func (s *stage) expectUnharmed(ids ...string) {
	s.Helper()
	for _, id := range ids {
		s.expectDone(id, standing{Attempt: 1, Calls: 1})
		for _, w := range s.workers {
			if len(w.reports(told, id)) > 0 {
				s.Fatalf("job %s was told to stop", id)
			}
		}
	}
}

// expectMoreWork shows that the worker still takes jobs.
func (s *stage) expectMoreWork() {
	s.Helper()
	s.expectUnharmed(s.enqueue(orders{}))
}

func (s *stage) expectErrorCode(job onelane.JobInfo, code string) {
	s.Helper()
	if len(job.Errors) != 1 || job.Errors[0].Code != code {
		s.Fatalf("job %s has the errors %+v, and not one with the code %s", job.ID, job.Errors, code)
	}
}
