package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// Each is a shell session. A line is an exit code and a command, or a comment.
const (
	firstExitCodes = "testdata/first-release/exit-codes.txt"
	laterExitCodes = "testdata/exit-codes.txt"
)

func TestExitCodes(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	binary := checkout.Binary(t)
	wantExitCodes(t, binary, firstExitCodes)
	wantExitCodes(t, binary, laterExitCodes)

	sessions := checkout.Read(t, firstExitCodes) + checkout.Read(t, laterExitCodes)
	for _, code := range spelled(t, spelling{".go", `\bexit[A-Z]\w* += (\d+)`, "$1"}) {
		if !regexp.MustCompile(`(?m)(^|exit )` + code + `\b`).MatchString(sessions) {
			t.Errorf("the binary has the exit code %s. If that is to be kept for ever, add a case of it to %s", code, laterExitCodes)
		}
	}
}

// wantExitCodes runs a session in an empty folder.
func wantExitCodes(t *testing.T, binary, session string) {
	dir, bin := t.TempDir(), t.TempDir()
	expect.OK(t, os.Symlink(binary, filepath.Join(bin, "onelane")))
	var script strings.Builder
	for i, line := range strings.Split(checkout.Read(t, session), "\n") {
		if want, command, ok := strings.Cut(line, " "); ok && want != "#" {
			const step = `{ %s; } >.output 2>&1; got=$?; [ $got = %s ] || { echo "%s:%d: exit code $got"; cat .output; }` + "\n"
			fmt.Fprintf(&script, step, command, want, session, i+1)
		}
	}
	shell := checkout.Command(t, dir, "sh", "-c", script.String())
	shell.Env = append(shell.Env, "ONELANE_DATABASE=", "ONELANE_OUTBOX=", "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	if complaints := checkout.Output(t, shell); complaints != "" {
		t.Errorf("this breaks what %s promises:\n%s", session, complaints)
	}
}
