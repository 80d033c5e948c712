// Package checkout lets tests read and build the repository that they are in.
package checkout

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Module is the path of the main module.
const Module = "github.com/onelane-go/onelane"

// Path is the absolute path of a file of the repository, for a test in a folder of test/.
func Path(tb testing.TB, name string) string {
	tb.Helper()
	path, err := filepath.Abs(filepath.Join("..", "..", name))
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Command is a command to run in dir, with none of the caller's settings for onelane.
func Command(tb testing.TB, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(tb.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "ONELANE_STORE=", "ONELANE_TOKEN=")
	return cmd
}

// Output runs a command that must succeed, and returns its standard output.
func Output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}

// Go runs the go command at the root of the repository.
func Go(tb testing.TB, args ...string) string {
	tb.Helper()
	return Output(tb, Command(tb, Path(tb, "."), "go", args...))
}

// Read returns a file that must exist.
func Read(tb testing.TB, path string) string {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

// Write writes a file, and makes its folder if need be.
func Write(tb testing.TB, path, text string) {
	tb.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		tb.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		tb.Fatal(err)
	}
}
