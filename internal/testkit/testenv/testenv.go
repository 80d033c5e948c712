// Package testenv starts real servers on free loopback ports for tests and
// benchmarks, and stops them when the test ends. Under -short, a test that
// needs PostgreSQL, MySQL, MariaDB or MongoDB is skipped.
package testenv

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// Patience bounds every wait in a test. It is long because a loaded machine
// must not fail a correct test; a passing test never waits it out.
const Patience = 60 * time.Second

// Require returns the path of a program, looking on PATH and then in
// extraDirs. If it is missing the test is skipped with howToGet, except under
// CI, where it fails.
func Require(tb testing.TB, program, howToGet string, extraDirs ...string) string {
	tb.Helper()
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	for _, dir := range extraDirs {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path
		}
	}
	Skip(tb, program+" is not installed: "+howToGet)
	return ""
}

// Skip skips the test, except under CI, where it fails.
func Skip(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}

// Slow skips the test under -short, which is what scripts/test --quick runs.
func Slow(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("too slow for -short")
	}
}

// ToolDir is where scripts/test puts the programs of a conda-forge package.
func ToolDir(pkg string) string {
	root := os.Getenv("ONELANE_TOOLS")
	if root == "" {
		home, _ := os.UserHomeDir()
		root = filepath.Join(home, ".cache", "onelane")
	}
	return filepath.Join(root, pkg, "bin")
}

// FreePort returns a loopback port that nothing listens on. For a minute, Linux gives it to nobody who asks for any port.
func FreePort(tb testing.TB) int {
	tb.Helper()
	forking.Lock()
	defer forking.Unlock()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatalf("find a free port: %v", err)
	}
	defer listener.Close()
	if err := leaveInTimeWait(listener); err != nil {
		tb.Fatalf("reserve a port: %v", err)
	}
	return listener.Addr().(*net.TCPAddr).Port
}

// leaveInTimeWait closes a connection from the listener's end first. A server can still bind the port by its number.
func leaveInTimeWait(listener net.Listener) error {
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer client.Close()
	accepted, err := listener.Accept()
	if err != nil {
		return err
	}
	return accepted.Close()
}

// Addr is the loopback address of a port.
func Addr(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Accepts reports whether a server takes connections at addr.
func Accepts(addr string) bool {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return false
	}
	conn.Close()
	return true
}

// Eventually waits until the condition holds, and fails the test after Patience.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Receive waits for a value from ch, and fails the test after Patience.
func Receive[T any](tb testing.TB, what string, ch <-chan T) T {
	tb.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(Patience):
		tb.Fatalf("gave up waiting for %s", what)
		panic("unreachable")
	}
}
