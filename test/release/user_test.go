package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// user has an empty folder, no network, no Go, and nothing of this process's environment.
type user struct {
	t        *testing.T
	dir, bin string
	env      []string
	// command is how this user runs the binary.
	command []string
}

// newUser has only the given programs on the path.
func newUser(t *testing.T, programs ...string) user {
	t.Helper()
	u := user{t: t, dir: t.TempDir(), bin: t.TempDir()}
	u.env = []string{"PATH=" + u.bin, "HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "npm_config_offline=true", "PIP_NO_INDEX=1"}
	for _, program := range programs {
		link(t, testenv.Require(t, program, "scripts/install-tools"), filepath.Join(u.bin, filepath.Base(program)))
	}
	return u
}

// nodeUser has installed the npm package and this platform's binary from dist.
func nodeUser(t *testing.T, dist string) user {
	t.Helper()
	u := newUser(t, "node", "npm", "npx", "sh")
	platform := strings.TrimSpace(u.run("node", "-p", "`${process.platform}-${process.arch}`"))
	checkout.Write(t, filepath.Join(u.dir, "package.json"), "{}")
	u.run("npm", "install", "--no-audit", only(t, dist, "onelane-[0-9]*.tgz"), only(t, dist, "onelane-"+platform+"-*.tgz"))
	u.command = []string{"npx", "onelane"}
	return u
}

// pythonUser has a new virtual environment, into which pip has chosen a wheel from dist.
func pythonUser(t *testing.T, dist string) user {
	t.Helper()
	u := newUser(t)
	checkout.Output(t, checkout.Python(t, "-m", "venv", filepath.Join(u.bin, "venv")))
	u.bin = filepath.Join(u.bin, "venv", "bin")
	u.env = append(u.env, "PATH="+u.bin)
	u.run("pip", "install", "--pre", "--find-links", dist, "onelane")
	u.command = []string{"onelane"}
	return u
}

// run runs a program on the user's path, which must succeed, and returns its output.
func (u user) run(program string, args ...string) string {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), filepath.Join(u.bin, program), args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return checkout.Output(u.t, cmd)
}

func (u user) onelane(args ...string) string {
	u.t.Helper()
	return u.run(u.command[0], slices.Concat(u.command[1:], args)...)
}

// write saves a file in the user's folder, and returns its name.
func (u user) write(name, text string) string {
	u.t.Helper()
	checkout.Write(u.t, filepath.Join(u.dir, name), text)
	return name
}

const thisTarget = runtime.GOOS + "/" + runtime.GOARCH

func link(t *testing.T, target, name string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(target, name); err != nil {
		t.Fatal(err)
	}
}

func glob(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// only returns the one file that matches a pattern.
func only(t *testing.T, dir, pattern string) string {
	t.Helper()
	paths := glob(t, dir, pattern)
	if len(paths) != 1 {
		t.Fatalf("want one %s among %q", pattern, glob(t, dir, "*"))
	}
	return paths[0]
}
