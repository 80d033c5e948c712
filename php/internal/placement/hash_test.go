package placement

import (
	"hash/fnv"
	"testing"
)

// The vectors come from a processor with a signed char. With an unsigned one, FNV is the standard one.
func TestUnsignedChar(t *testing.T) {
	standard := fnv.New32a()
	standard.Write([]byte("ключ"))
	for _, unsigned := range []bool{true, false} {
		m, err := New(Rules{Extension: Memcache, Hash: "fnv", UnsignedChar: unsigned}, []Server{{Host: "cache.invalid"}})
		if err != nil {
			t.Fatal(err)
		}
		if agrees := m.hash("ключ") == standard.Sum32(); agrees != unsigned {
			t.Errorf("with UnsignedChar %v, agreement with hash/fnv is %v", unsigned, agrees)
		}
	}
}
