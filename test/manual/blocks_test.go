// Package manual compiles the Go in the README and the docs, and runs the README's commands.
package manual

import (
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/test/internal/checkout"
)

// block is fenced code. Its line is that of its first line of text.
type block struct {
	line int
	text string
}

// blocksOf returns a page's blocks that are in one of the languages.
func blocksOf(t *testing.T, page string, languages ...string) (blocks []block) {
	t.Helper()
	inside, wanted := false, false
	for i, line := range strings.Split(checkout.Read(t, checkout.Path(t, page)), "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence:
			inside = !inside
			wanted = inside && slices.Contains(languages, language)
			if wanted {
				blocks = append(blocks, block{line: i + 2})
			}
		case wanted:
			blocks[len(blocks)-1].text += line + "\n"
		}
	}
	if inside {
		t.Fatalf("%s ends inside a block", page)
	}
	return blocks
}

func (b block) isProgram() bool { return strings.HasPrefix(b.text, "package ") }
