// Package compat holds each release to what earlier ones promised: the APIs,
// routes, commands, codes and metrics, and the data that they wrote.
package compat

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/test/internal/checkout"
)

var record = flag.Bool("record", false, "add what is new to testdata; nothing is ever taken out")

const howToRecord = "go -C test test ./compat -record"

func exists(t *testing.T, path string) bool {
	t.Helper()
	_, err := os.Stat(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return err == nil
}

// holdTo judges the differences from a snapshot, which current would replace. Recording cannot excuse a break.
func holdTo(t *testing.T, path, current string, broken, added []string) {
	t.Helper()
	switch {
	case len(broken) > 0:
		t.Errorf("this breaks what %s promises:\n\t%s", path, strings.Join(broken, "\n\t"))
	case *record:
		checkout.Write(t, path, current)
	case len(added) > 0:
		t.Errorf("%s lacks:\n\t%s\nIf that is to be kept for ever, record it with: %s", path, strings.Join(added, "\n\t"), howToRecord)
	}
}

// holdToLines holds facts to a snapshot that has one on each line.
func holdToLines(t *testing.T, path string, facts []string) {
	t.Helper()
	promised, facts := promisedIn(t, path), sortedFacts(t, path, facts)
	holdTo(t, path, strings.Join(facts, "\n")+"\n", without(promised, facts), without(facts, promised))
}

func promisedIn(t *testing.T, path string) []string {
	t.Helper()
	if !exists(t, path) {
		return nil
	}
	return strings.Split(strings.TrimSpace(checkout.Read(t, path)), "\n")
}

func sortedFacts(t *testing.T, path string, facts []string) []string {
	t.Helper()
	if len(facts) == 0 {
		t.Fatalf("found nothing to compare with %s", path)
	}
	return slices.Compact(slices.Sorted(slices.Values(facts)))
}

func without(all, some []string) []string {
	some = slices.Sorted(slices.Values(some))
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool {
		_, found := slices.BinarySearch(some, s)
		return found
	})
}
