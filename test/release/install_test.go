//go:build install

// Building without cgo and with -trimpath shares nothing with the other tests'
// build cache, and so takes minutes.

package release

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/test/internal/checkout"
)

func TestTheBinaryOfAnArchiveRunsTheDemo(t *testing.T) {
	const version = "v1.2.3-test"
	dir := t.TempDir()
	release := checkout.Command(t, dir, checkout.Path(t, "scripts/release"), version, runtime.GOOS+"/"+runtime.GOARCH)
	release.Env = append(release.Env, "ONELANE_DIST="+dir)
	checkout.Output(t, release)

	name := fmt.Sprintf("onelane_%s_%s_%s", version[1:], runtime.GOOS, runtime.GOARCH)
	archive := filepath.Join(dir, version, name+".tar.gz")
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(checkout.Read(t, archive))), name)
	if sums := checkout.Read(t, filepath.Join(dir, version, "SHA256SUMS")); sums != want {
		t.Errorf("the checksums are %q, want %q", sums, want)
	}
	checkout.Output(t, checkout.Command(t, dir, "tar", "-xzf", archive))
	for _, file := range []string{"LICENSE", "README.md"} {
		if checkout.Read(t, filepath.Join(dir, name, file)) != checkout.Read(t, checkout.Path(t, file)) {
			t.Errorf("the archive has another %s", file)
		}
	}
	wantWorking(t, filepath.Join(dir, name, "onelane"), version)
}

// This installs the last commit as a published module would be, but with git
// sent to a local clone and the dependencies taken from the module cache.
func TestTheBinaryInstalledFromGitRunsTheDemo(t *testing.T) {
	const version = "v1.2.3"
	dir := t.TempDir()
	origin := filepath.Join(dir, "origin")
	checkout.Output(t, checkout.Command(t, dir, "git", "clone", "--quiet", "--no-tags", checkout.Path(t, "."), origin))
	checkout.Output(t, checkout.Command(t, origin, "git", "tag", "--no-sign", version))
	checkout.Go(t, "mod", "download")
	cache := strings.TrimSpace(checkout.Go(t, "env", "GOMODCACHE"))

	install := checkout.Command(t, dir, "go", "install", "-trimpath", "-modcacherw", checkout.Module+"/cmd/onelane@"+version)
	install.Env = append(install.Env,
		"CGO_ENABLED=0", "GOBIN="+dir, "GOMODCACHE="+filepath.Join(dir, "modules"),
		"GOPROXY=file://"+cache+"/cache/download", "GONOPROXY="+checkout.Module, "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+origin+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+checkout.Module)
	checkout.Output(t, install)
	wantWorking(t, filepath.Join(dir, "onelane"), version)
}

func wantWorking(t *testing.T, binary, version string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	if err != nil || !slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		t.Fatalf("the binary was not built without cgo: %v, %v", info, err)
	}
	elsewhere := t.TempDir()
	if said := checkout.Output(t, checkout.Command(t, elsewhere, binary, "version")); !strings.HasPrefix(said, "onelane "+version+" ") {
		t.Errorf("the binary says %q, want %s", said, version)
	}
	said := checkout.Output(t, checkout.Command(t, elsewhere, binary, "demo"))
	if !strings.Contains(said, "checks passed") {
		t.Errorf("the demo printed:\n%s", said)
	}
}
