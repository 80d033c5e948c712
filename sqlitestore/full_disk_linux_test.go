package sqlitestore

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// wantUnhealthyOnceFull enqueues small jobs until one is refused. From then on
// the store must say so, until makeRoom is called.
func (c *client) wantUnhealthyOnceFull(makeRoom func()) {
	job := []store.NewJob{{Spec: store.Spec{Key: "key-0", Body: make([]byte, 2000)}}}
	for refusals := 0; refusals < 3; {
		_, err := c.db.Enqueue(c.Context(), c.Next(), testQueue, job, 0)
		if !errors.Is(err, store.ErrFull) {
			c.ok(err)
			continue
		}
		refusals++
		if _, err := c.db.Ping(c.Context()); !errors.Is(err, store.ErrFull) {
			c.Errorf("Ping = %v, want ErrFull", err)
		}
		findings, err := c.db.CheckSettings(c.Context())
		c.ok(err)
		if len(findings) != 1 || !strings.Contains(findings[0].Problem, "no room") {
			c.Errorf("the findings are %+v, want one of no room", findings)
		}
	}
	makeRoom()
	findings, err := c.db.CheckSettings(c.Context())
	if err != nil || len(findings) > 0 {
		c.Errorf("with room again, CheckSettings = %+v, %v", findings, err)
	}
}

func TestAStoreOnAFullDiskIsUnhealthy(t *testing.T) {
	t.Parallel()
	path := os.Getenv(childPath)
	if path == "" {
		cmd := child(t, tempPath(t))
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		return
	}
	disk := filepath.Dir(path)
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=2m"); err != nil {
		t.Fatal(err)
	}
	c := openClient(t, path)
	filler := filepath.Join(disk, "filler")
	c.ok(os.WriteFile(filler, make([]byte, 1<<20), 0o600))
	c.wantUnhealthyOnceFull(func() { c.ok(os.Remove(filler)) })
}

func TestAStoreAtItsFileSizeLimitIsUnhealthy(t *testing.T) {
	t.Parallel()
	path := os.Getenv(childPath)
	if path == "" {
		wantSuccess(t, testenv.Start(t, child(t, tempPath(t))))
		return
	}
	c := openClient(t, path)
	var usual syscall.Rlimit
	c.ok(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	c.ok(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 400 << 10, Max: usual.Max}))
	c.wantUnhealthyOnceFull(func() { c.ok(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual)) })
}
