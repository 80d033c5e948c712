package redisstore

import (
	"embed"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

//go:embed lua
var luaFiles embed.FS

// script is a file of lua/, put together when it is first run.
type script func() *redis.Script

func newScript(name string) script {
	return sync.OnceValue(func() *redis.Script { return redis.NewScript(bundle(name)) })
}

// Redis has no require, so each script carries this one and the modules of
// lua/lib that it may ask for. A module costs a call nothing until it is asked for.
const requireFunction = `
local sources, modules = {}, {}
local function require(name)
  local module = modules[name]
  if not module then
    module = sources[name]()
    modules[name] = module
  end
  return module
end
`

var requireCall = regexp.MustCompile(`require\('(\w+)'\)`)

func bundle(name string) string {
	shebang, body, _ := strings.Cut(luaSource(name), "\n")
	var out strings.Builder
	out.WriteString(shebang + requireFunction)
	included := map[string]bool{}
	var include func(source string)
	include = func(source string) {
		for _, match := range requireCall.FindAllStringSubmatch(source, -1) {
			if module := match[1]; !included[module] {
				included[module] = true
				source := luaSource("lib/" + module)
				fmt.Fprintf(&out, "function sources.%s()\n%s\nend\n", module, source)
				include(source)
			}
		}
	}
	include(body)
	return out.String() + body
}

func luaSource(name string) string {
	source, err := luaFiles.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err) // the files are embedded, so this is a misspelt name
	}
	return strings.ReplaceAll(string(source), "\r\n", "\n")
}
