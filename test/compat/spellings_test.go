package compat

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// A spelling is a way in which the product's source names something that users depend on.
type spelling struct {
	language, pattern string
	fact              string // with the pattern's groups as $1 and $2
}

func TestErrorCodes(t *testing.T) {
	t.Parallel()
	// The classes of the SDKs' errors, with their codes, are in the records of their APIs.
	holdToLines(t, "testdata/error-codes.txt", spelled(t,
		spelling{".go", `\{(?:\w+\.)?(Err\w+), "(\w+)"\}`, "Go calls $1 $2"},
		spelling{".go", `"(\w+)": +http\.Status(\w+),`, "HTTP answers $1 as $2"},
		spelling{".go", `refusalf\(http\.Status(\w+), "(\w+)"`, "HTTP answers $2 as $1"},
		spelling{".go", `http\.Status(\w+): +"(\w+)",`, "the gate's proxy answers $2 as $1"},
		spelling{".go", `(?:\bCoded\(.*, |\bCode(?::| =) +|\b[cC]ode[A-Z]\w* += )"([a-z_]+)"`, "Go gives the code $1"},
		spelling{".go", `\bReason[A-Z]\w* += "(\w+)"`, "a job ends for the reason $1"},
		spelling{".ts", `\bcode(?::|(?:: string)? =) "(\w+)"`, "Node gives the code $1"},
		spelling{".py", `\bcode(?:":|(?:: str)? ?=) ?"(\w+)"`, "Python gives the code $1"},
		spelling{".py", `\bcode="\w+" if .* else "(\w+)"`, "Python gives the code $1"},
	))
}

func TestEnvironmentVariables(t *testing.T) {
	t.Parallel()
	holdToLines(t, "testdata/environment.txt", spelled(t,
		spelling{".go", `os\.(?:Getenv|LookupEnv)\("(\w+)"`, "the binary reads $1"},
		spelling{".go", `"(ONELANE_\w+)=" ?\+`, "the binary gives its programs $1"},
		spelling{".ts", `process\.env(?:\.|\[")(\w+)`, "Node reads $1"},
		spelling{".py", `os\.(?:environ\.get\(|environ\[|getenv\()"(\w+)"`, "Python reads $1"},
	))
}

// spelled returns a fact for each match in the source of the binary, which has the library in it, and of the SDKs.
func spelled(t *testing.T, spellings ...spelling) (facts []string) {
	sources := productSources(t)
	for _, s := range spellings {
		pattern, before := regexp.MustCompile(s.pattern), len(facts)
		for _, line := range sources[s.language] {
			for _, match := range pattern.FindAllStringSubmatchIndex(line, -1) {
				facts = append(facts, string(pattern.ExpandString(nil, s.fact, line, match)))
			}
		}
		if len(facts) == before {
			t.Errorf("nothing is spelled %s any more, so teach this test how it is now", s.pattern)
		}
	}
	return facts
}

// productSources returns the lines that may name something, by their files' extension.
func productSources(t *testing.T) map[string][]string {
	const listFiles = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	packages := append(checkout.PublicPackages(t), "./cmd/onelane")
	paths := strings.Split(checkout.Go(t, slices.Concat([]string{"list", "-deps", "-f", listFiles}, packages)...), "\n")
	for _, dir := range []string{"sdk/node/src", "sdk/python/onelane"} {
		expect.OK(t, filepath.WalkDir(checkout.Path(t, dir), func(path string, _ fs.DirEntry, err error) error {
			paths = append(paths, path)
			return err
		}))
	}
	sources := map[string][]string{}
	for _, path := range paths {
		language := filepath.Ext(path)
		if !slices.Contains([]string{".go", ".ts", ".py"}, language) {
			continue
		}
		for line := range strings.Lines(checkout.Read(t, path)) {
			if strings.Contains(line, `"`) || strings.Contains(line, "env") || strings.Contains(line, "exit") { // which spares the patterns most lines
				sources[language] = append(sources[language], line)
			}
		}
	}
	return sources
}
