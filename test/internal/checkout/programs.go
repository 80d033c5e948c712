package checkout

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// Binary returns the program that ONELANE_BINARY names, as scripts/test sets it, or else builds one.
func Binary(tb testing.TB) string {
	tb.Helper()
	if path := os.Getenv("ONELANE_BINARY"); path != "" {
		return path
	}
	path := filepath.Join(tb.TempDir(), "onelane")
	Go(tb, "build", "-o", path, "./cmd/onelane")
	return path
}

// Node is a command that runs Node at the root of the repository, where "onelane" is the package in sdk/node.
func Node(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	program := testenv.Require(tb, "node", "apt-get install nodejs")
	if _, err := os.Stat(Path(tb, "node_modules/onelane/dist")); err != nil {
		testenv.Skip(tb, "the Node package is not built: npm ci && npm run build --workspace sdk/node")
	}
	return Command(tb, Path(tb, "."), program, args...)
}

// Python is a command that runs Python at the root of the repository, with the package in sdk/python and the drivers.
func Python(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	program := testenv.Require(tb, filepath.Join(testenv.ToolDir("python"), "python"), "scripts/install-tools")
	cmd := Command(tb, Path(tb, "."), program, args...)
	cmd.Env = append(cmd.Env, "PYTHONPATH="+Path(tb, "sdk/python"), "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}
