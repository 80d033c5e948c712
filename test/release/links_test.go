// Package release tests what users get: the library's dependencies, the Node and
// Python packages, and a whole release.
package release

import (
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

var rootModules = []string{
	"github.com/netresearch/go-cron",
	checkout.Module,
	"golang.org/x/sync",
	"golang.org/x/text", // for the byte order mark of an export
}

func TestTheRootPackageLinksNoDriverAndNoFramework(t *testing.T) {
	expect.Equal(t, "the root package's modules", modulesOf(t, "."), rootModules)
}

func TestAProgramOnRedisLinksNoOtherDriver(t *testing.T) {
	withDriver := slices.Concat(rootModules, []string{
		"github.com/redis/go-redis/v9",
		"github.com/cespare/xxhash/v2", // these three are go-redis's
		"go.uber.org/atomic",
		"golang.org/x/sys",
	})
	for _, module := range modulesOf(t, "./redisstore") {
		if !slices.Contains(withDriver, module) {
			t.Errorf("redisstore links %s", module)
		}
	}
}

// modulesOf lists, in order, the modules that a package links.
func modulesOf(t *testing.T, path string) []string {
	linked := strings.FieldsSeq(checkout.Go(t, "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", path))
	return slices.Compact(slices.Sorted(linked))
}
