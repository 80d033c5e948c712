package compat

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/test/internal/checkout"
)

// flagInHelp finds a flag's short form, its name, and the word for its value if it takes one.
var flagInHelp = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)( \S)?`)

func TestCommands(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	binary := filepath.Join(dir, "onelane.exe")
	checkout.Go(t, "build", "-ldflags=-s -w", "-o", binary, "./cmd/onelane")
	ask := func(args ...string) string { return checkout.Output(t, checkout.Command(t, dir, binary, args...)) }

	var facts []string
	var visit func(words, inherited []string)
	visit = func(words, inherited []string) {
		command := strings.Join(append([]string{"onelane"}, words...), " ")
		help := ask(append(words, "--help")...)
		flags := flagsIn(help)
		facts = append(facts, command)
		for _, flag := range without(flags, inherited) {
			facts = append(facts, command+" "+flag)
		}
		if len(words) == 0 {
			inherited = flags
		}
		if command == "onelane help" || !strings.Contains(help, command+" [command]") {
			return
		}
		for line := range strings.Lines(ask(slices.Concat([]string{"__complete"}, words, []string{""})...)) {
			if name, _, ok := strings.Cut(line, "\t"); ok && !strings.HasPrefix(name, "-") {
				visit(slices.Concat(words, []string{name}), inherited)
			}
		}
	}
	visit(nil, nil)
	holdToLines(t, "testdata/commands.txt", facts)
}

func flagsIn(help string) (flags []string) {
	_, section, _ := strings.Cut(help, "\nFlags:\n")
	for _, match := range flagInHelp.FindAllStringSubmatch(section, -1) {
		short, long, value := match[1], match[2], ""
		if match[3] != "" {
			value = " VALUE"
		}
		flags = append(flags, long+value)
		if short != "" {
			flags = append(flags, short+" is "+long)
		}
	}
	return flags
}
