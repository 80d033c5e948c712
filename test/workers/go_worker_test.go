//go:build linux

package workers

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/teststore"
)

// goWorkerVariable makes the test binary the Go worker.
const goWorkerVariable = "ONELANE_GO_WORKER"

// orders is a job's payload, which every worker's handler obeys in the order of the fields.
type orders struct {
	Block    bool   `json:"block"`    // read a byte of standard input, and let nothing else run meanwhile
	Until    string `json:"until"`    // wait until this folder has a file named after the fence
	Stubborn bool   `json:"stubborn"` // go on waiting when told to stop
	Failures int    `json:"failures"` // throw in so many attempts
	Padding  int    `json:"padding"`  // add so many spaces to the result
}

var obey = onelane.Kind[orders]{Name: "obey"}

// resultPrefix begins every result, and so marks the requests that settle a success.
const resultPrefix = "result of "

func goWorker(tb testing.TB) *exec.Cmd {
	self, err := os.Executable()
	expect.OK(tb, err)
	cmd := atRoot(tb, self)
	cmd.Env = append(cmd.Env, goWorkerVariable+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

func runGoWorker() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	client := must(onelane.New(must(teststore.Open(ctx, os.Getenv("ONELANE_STORE"))), onelane.Config{}))
	defer client.Close()
	worker := must(client.NewWorker(onelane.WorkerConfig{
		Concurrency: must(strconv.Atoi(os.Getenv("WORKER_CONCURRENCY"))),
		PerKey:      must(strconv.Atoi(os.Getenv("WORKER_PER_KEY"))),
		Lease:       must(time.ParseDuration(os.Getenv("WORKER_LEASE"))),
		Grace:       must(time.ParseDuration(os.Getenv("WORKER_GRACE"))),
	}))
	obey.Handle(worker, handle)
	if err := worker.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

func handle(ctx context.Context, job *onelane.Job[orders]) error {
	fence := fmt.Sprint(job.Fence)
	fmt.Println(began, job.ID, fence)
	if job.Payload.Block {
		must(os.Stdin.Read(make([]byte, 1)))
	}
	for heard := false; job.Payload.Until != "" && !exists(filepath.Join(job.Payload.Until, fence)); time.Sleep(20 * time.Millisecond) {
		if ctx.Err() != nil && !heard {
			heard = true
			fmt.Println(told, job.ID, fence)
		}
		if heard && !job.Payload.Stubborn {
			return context.Cause(ctx)
		}
	}
	if job.Attempt <= job.Payload.Failures {
		return errors.New("a planned failure")
	}
	fmt.Println(returned, job.ID, fence)
	return job.SetResult(resultPrefix + fence + strings.Repeat(" ", job.Payload.Padding))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// must is for the worker, which has no test to fail.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
