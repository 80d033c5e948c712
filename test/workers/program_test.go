//go:build linux

package workers

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// settings are a worker's. Those left out are one slot, no runs, and a lease and grace that do not run out.
type settings struct {
	concurrency, perKey int
	lease, grace        time.Duration
}

// event is what a handler reports.
type event string

const (
	began    event = "began"
	told     event = "told" // to stop
	returned event = "returned"
)

// report is one line of a worker's standard output.
type report struct {
	event event
	id    string
	fence int64
}

// worker is a running program of the subject's.
type worker struct {
	*testenv.Process
	stage          *stage
	stdin          *os.File
	stdout, stderr string // files, since a pipe would stay open while any child of the worker lived
}

func (s *stage) start(with settings) *worker {
	cmd, dir := s.subject.command(s), s.TempDir()
	cmd.Env = append(cmd.Env, "ONELANE_URL=http://"+s.link.addr, "ONELANE_TOKEN="+token,
		fmt.Sprint("WORKER_CONCURRENCY=", max(with.concurrency, 1)),
		fmt.Sprint("WORKER_PER_KEY=", max(with.perKey, 1)),
		fmt.Sprintf("WORKER_LEASE=%.0fs", cmp.Or(with.lease, longLease).Seconds()),
		fmt.Sprintf("WORKER_GRACE=%.0fs", cmp.Or(with.grace, 2*testenv.Patience).Seconds()))
	if !s.usesServer() {
		cmd.Env = append(cmd.Env, "ONELANE_STORE=redis://"+s.link.addr)
	}
	create := func(path string) *os.File {
		file, err := os.Create(path)
		expect.OK(s, err)
		s.Cleanup(func() { file.Close() })
		return file
	}
	theirs, ours, err := os.Pipe()
	expect.OK(s, err)
	defer theirs.Close()
	w := &worker{stage: s, stdin: ours, stdout: filepath.Join(dir, "stdout"), stderr: filepath.Join(dir, "stderr")}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, create(w.stdout), create(w.stderr)
	s.Cleanup(func() {
		if ours.Close(); s.Failed() {
			s.Logf("%s printed:\n%s%s", cmd, checkout.Read(s, w.stdout), checkout.Read(s, w.stderr))
		}
	})
	w.Process = testenv.Start(s, cmd)
	s.workers = append(s.workers, w)
	return w
}

// reports returns, in order, those of one event for some jobs.
func (w *worker) reports(of event, ids ...string) (found []report) {
	for line := range strings.Lines(checkout.Read(w.stage, w.stdout)) {
		var r report
		_, err := fmt.Sscanln(line, &r.event, &r.id, &r.fence)
		if err == nil && strings.HasSuffix(line, "\n") && r.event == of && slices.Contains(ids, r.id) {
			found = append(found, r)
		}
	}
	return found
}

// await returns the first report of an event for a job.
func (w *worker) await(of event, id string) report {
	w.stage.Helper()
	return w.awaitNth(1, of, id)
}

func (w *worker) awaitNth(n int, of event, id string) report {
	w.stage.Helper()
	testenv.Eventually(w.stage, fmt.Sprintf("the report %q, number %d", of, n), func() bool { return len(w.reports(of, id)) >= n })
	return w.reports(of, id)[n-1]
}

func (w *worker) unblock() {
	_, err := w.stdin.WriteString("\n")
	expect.OK(w.stage, err)
}

func (w *worker) expectCleanExit() {
	w.stage.Helper()
	if code := w.Wait(w.stage); code != 0 {
		w.stage.Fatalf("the worker exited with %d", code)
	}
}

func (w *worker) expectExitWithError() {
	w.stage.Helper()
	if code := w.Wait(w.stage); code <= 0 {
		w.stage.Fatalf("the worker exited with %d, and not with an error", code)
	}
}
