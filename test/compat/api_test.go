package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

func TestGoAPI(t *testing.T) {
	t.Parallel()
	paths := checkout.PublicPackages(t)
	importer := checkout.Importer(t, ".", paths...)
	unclaimed, err := filepath.Glob("testdata/api/*")
	expect.OK(t, err)
	for _, path := range paths {
		name := "onelane" + strings.ReplaceAll(strings.TrimPrefix(path, checkout.Module), "/", ".")
		snapshot := filepath.Join("testdata", "api", name+".txt")
		unclaimed = without(unclaimed, []string{snapshot})
		t.Run(name, func(t *testing.T) {
			current, err := importer.Import(path)
			expect.OK(t, err)
			declared := declarations(t, current)
			// Declarations that said less than the package does would guard less.
			if report := apidiff.Changes(typeCheck(t, importer, path, declared), current); len(report.Changes) > 0 {
				t.Fatalf("a snapshot cannot yet express all of this package:\n%s", report)
			}
			if !exists(t, snapshot) {
				holdTo(t, snapshot, declared, nil, []string{"the whole package"})
				return
			}
			changes := map[bool][]string{}
			for _, change := range apidiff.Changes(typeCheck(t, importer, path, checkout.Read(t, snapshot)), current).Changes {
				changes[change.Compatible] = append(changes[change.Compatible], change.Message)
			}
			holdTo(t, snapshot, declared, changes[false], changes[true])
		})
	}
	for _, snapshot := range unclaimed {
		t.Errorf("the package that %s promises is gone", snapshot)
	}
}

func typeCheck(t *testing.T, importer types.Importer, path, source string) *types.Package {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "snapshot", source, parser.SkipObjectResolution)
	expect.OK(t, err)
	config := types.Config{Importer: importer, IgnoreFuncBodies: true}
	pkg, err := config.Check(path, files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatalf("the snapshot of %s names something that is gone: %v", path, err)
	}
	return pkg
}
