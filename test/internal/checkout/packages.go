package checkout

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
)

// PublicPackages lists the packages that users can import.
func PublicPackages(tb testing.TB) []string {
	tb.Helper()
	paths := strings.Fields(Go(tb, "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./..."))
	return slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path+"/", "/internal/") })
}

// Importer compiles packages as the module in a folder sees them, and imports them and all that they import.
func Importer(tb testing.TB, module string, paths ...string) types.Importer {
	tb.Helper()
	exports := map[string]string{}
	for line := range strings.Lines(Go(tb, append([]string{"-C", module, "list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exports[path] = file
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		if exports[path] == "" {
			return nil, fmt.Errorf("%s is not among the packages that were compiled", path)
		}
		return os.Open(exports[path])
	})
}
