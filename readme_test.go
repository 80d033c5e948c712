package onelane_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheReadmeProgramRuns(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	source := regexp.MustCompile("(?s)```go\r?\n(package main.*?)```").FindSubmatch(readme)
	if source == nil {
		t.Fatal("the README has no program")
	}
	dir := t.TempDir()
	file, program := filepath.Join(dir, "main.go"), filepath.Join(dir, "main.exe")
	if err := os.WriteFile(file, source[1], 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, file).CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, output)
	}
	run := exec.CommandContext(t.Context(), program)
	run.Dir = dir
	const want = "order:7 1\norder:7 2\norder:7 3\n"
	if output, err := run.CombinedOutput(); err != nil || string(output) != want {
		t.Fatalf("the program printed %q, %v; want %q", output, err, want)
	}
}
