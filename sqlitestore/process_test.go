//go:build unix

package sqlitestore

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

const childPath = "ONELANE_TEST_CHILD_PATH"

// child is a command that runs the present test again, where childPath is set.
func child(t *testing.T, path string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childPath+"="+path, "GORACE=atexit_sleep_ms=0")
	return cmd
}

func wantSuccess(t *testing.T, p *testenv.Process) {
	t.Helper()
	if code := p.Wait(t); code != 0 {
		t.Fatalf("a process exited with %d:\n%s", code, p.Output())
	}
}

func TestTwentyProcessesCreateTheFileAndOneWinsTheKey(t *testing.T) {
	t.Parallel()
	if path := os.Getenv(childPath); path != "" {
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin) // ends when all are ready
		c := openClient(t, path)
		if c.Enqueue(store.NewJob{Spec: store.Spec{Key: "user", Exclusive: true}})[0].Code == store.OK {
			fmt.Println("won")
		}
		c.Fill(10, 2, 1)
		return
	}
	path := tempPath(t)
	gun, trigger, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer gun.Close()
	var processes []*testenv.Process
	for range 20 {
		cmd := child(t, path)
		cmd.Stdin = gun
		p := testenv.Start(t, cmd)
		p.WaitReady(t, func() bool { return strings.Contains(p.Output(), "ready") })
		processes = append(processes, p)
	}
	trigger.Close()
	winners := 0
	for _, p := range processes {
		wantSuccess(t, p)
		winners += strings.Count(p.Output(), "won")
	}
	if done := openClient(t, path).Drain(10); winners != 1 || done != 201 {
		t.Errorf("%d processes won and %d jobs ran, want 1 and 201", winners, done)
	}
}

func TestAcknowledgedJobsSurviveKilledWriters(t *testing.T) {
	t.Parallel()
	const batch = 7
	if path := os.Getenv(childPath); path != "" {
		for c := openClient(t, path); ; fmt.Println("acknowledged") {
			c.Fill(batch, 3, batch)
		}
	}
	path, acknowledged := tempPath(t), 0
	for round := range 5 {
		p := testenv.Start(t, child(t, path))
		p.WaitReady(t, func() bool { return strings.Count(p.Output(), "acknowledged") > 3*round })
		p.Kill()
		for lines := bufio.NewScanner(strings.NewReader(p.Output())); lines.Scan(); {
			acknowledged += batch
		}
	}
	c := openClient(t, path)
	if found := c.findings(false); found != 0 {
		t.Errorf("Check found %d problems", found)
	}
	if done := c.Drain(10); done < acknowledged || done%batch != 0 {
		t.Errorf("%d jobs ran, want whole batches of %d and at least %d", done, batch, acknowledged)
	}
}

func TestAFileSizeLimitRefusesWritesUntilItIsLifted(t *testing.T) {
	t.Parallel()
	path := os.Getenv(childPath)
	if path == "" {
		wantSuccess(t, testenv.Start(t, child(t, tempPath(t))))
		return
	}
	c := openClient(t, path)
	var usual syscall.Rlimit
	c.ok(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	c.ok(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	accepted := c.fillUntilFull()
	if waiting := c.stats().Counts[store.Waiting]; accepted < 15 || waiting != int64(accepted) {
		t.Errorf("%d jobs were accepted and %d wait, want at least the 15 that fit", accepted, waiting)
	}
	c.ok(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	c.Fill(1, 1, 1)
	if done := c.Drain(10); done != accepted+1 {
		t.Errorf("%d jobs ran, want %d", done, accepted+1)
	}
}
