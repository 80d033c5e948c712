//go:build linux

package faults

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

var fullDisk = fault{"full disk", (*run).fillDisk, sawFullStore}

// mountsVariable is set once the tests have mounts of their own.
const mountsVariable = "ONELANE_FAULTS_MOUNTS"

// enterOwnMounts starts the tests again where their mounts are seen by nobody else, and end with them.
// That takes root. Otherwise it returns, and no disk is filled.
func enterOwnMounts() {
	if mayMount() {
		return
	}
	runtime.LockOSThread()
	self, err := os.Executable()
	if err == nil && unix.Unshare(unix.CLONE_NEWNS) == nil && unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") == nil {
		must(syscall.Exec(self, os.Args, append(os.Environ(), mountsVariable+"=1")))
	}
}

func mayMount() bool { return os.Getenv(mountsVariable) != "" }

// disk is a file system in memory, whose size can be changed.
type disk struct{ dir string }

const diskSize = 2 << 30

// mountDisk puts one in the place of an empty folder, or returns nil if it may not.
func mountDisk(t *testing.T, dir string) *disk {
	if !mayMount() {
		return nil
	}
	var folder unix.Stat_t
	succeed(t, unix.Stat(dir, &folder))
	succeed(t, unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%d,mode=0700,uid=%d,gid=%d", diskSize, folder.Uid, folder.Gid)))
	t.Cleanup(func() { succeed(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return &disk{dir}
}

func (d *disk) resize(size uint64) error {
	return unix.Mount("", d.dir, "", unix.MS_REMOUNT, fmt.Sprint("size=", size))
}

// shrink leaves no room.
func (d *disk) shrink() error {
	for {
		var use unix.Statfs_t
		if err := unix.Statfs(d.dir, &use); err != nil {
			return err
		}
		if err := d.resize((use.Blocks - use.Bfree) * uint64(use.Bsize)); !errors.Is(err, unix.EINVAL) { // or more has been written since
			return err
		}
	}
}

// possible leaves out a full disk if the site has none to fill.
func (s site) possible(faults []fault) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.name == fullDisk.name && s.disk == nil })
}

// fillDisk lasts for a while after a call has met it. A store may first have room left in its files.
func (r *run) fillDisk() {
	since := now()
	succeed(r, r.disk.shrink())
	if soon(func() bool { return saw(r.history, sawFullStore, since) }, 10*time.Millisecond) {
		time.Sleep(between(r.dice, 0, r.pastLease()))
	}
	succeed(r, r.disk.resize(diskSize))
	if r.isOnPostgres() && r.admin.PingContext(r.Context()) != nil { // it stops if it cannot write its log
		r.postgres.Restart(r)
	}
	if r.primaries != nil {
		r.rewriteAppendOnlyFile()
	}
}

// rewriteAppendOnlyFile does as docs/redis.md advises, since Redis may not be able to read what it wrote to a full disk.
func (r *run) rewriteAppendOnlyFile() {
	server := r.primaries[0]
	hasEnded := func() bool { return figure(r, server, "aof_rewrite_in_progress") == 0 }
	client := server.Client(r)
	defer client.Close()
	testenv.Eventually(r, "the append-only file to be rewritten", func() bool {
		if client.BgRewriteAOF(r.Context()).Err() != nil { // as while Redis is at it by itself
			return false
		}
		testenv.Eventually(r, "the rewrite to end", hasEnded)
		return says(r, server, "aof_last_bgrewrite_status:ok", "INFO")
	})
}
