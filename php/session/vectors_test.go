package session

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/php/internal/placement"
	"github.com/onelane-go/onelane/php/internal/vectors"
)

func TestVectors(t *testing.T) {
	t.Parallel()
	vectors.EachSet(t, func(t *testing.T, dir string) {
		for _, row := range vectors.Read[sessionRow](t, dir, "sessions.jsonl", 99) {
			row.check(t)
		}
		for _, row := range vectors.Read[placementRow](t, dir, "session_placement.jsonl", 10) {
			row.check(t)
		}
	})
}

type sessionRow struct {
	Handler, Desc string
	Raw           []byte
	Value         any
}

func (row sessionRow) check(t *testing.T) {
	s, err := decode(formats[row.Handler], "id", row.Raw)
	if err != nil {
		t.Errorf("%s, %s: %v", row.Handler, row.Desc, err)
		return
	}
	if diff := vectors.Diff(row.Value, s.Vars); diff != "" {
		t.Errorf("%s, %s:\n%s", row.Handler, row.Desc, diff)
	}
	if data, err := formats[row.Handler].Marshal(s.Vars); !bytes.Equal(data, row.Raw) {
		t.Errorf("%s, %s is written as %q, %v; want %q", row.Handler, row.Desc, data, err, row.Raw)
	}
}

type placementRow struct {
	SaveHandler string `json:"save_handler"`
	INI         map[string]string
	Servers     []placement.Server
	IDs         []string
	Expect      [][]int
}

// check connects to nothing: the servers of the vectors are long gone.
func (row placementRow) check(t *testing.T) {
	var path []string
	for _, s := range row.Servers {
		form := map[bool]string{true: "%s:%d:%d", false: "tcp://%s:%d?weight=%d"}[row.SaveHandler == "memcached"]
		path = append(path, fmt.Sprintf(form, s.Host, s.Port, s.Weight))
	}
	store, err := New(Config{SaveHandler: row.SaveHandler, SavePath: strings.Join(path, ","), INI: row.INI})
	if err != nil || len(row.IDs) != 50 {
		t.Fatal(len(row.IDs), err)
	}
	defer store.Close()
	for i, id := range row.IDs {
		if got := slices.Sorted(slices.Values(store.Holders(id))); !slices.Equal(got, row.Expect[i]) {
			t.Errorf("%s %v: %s is on %v, want %v", row.SaveHandler, row.INI, id, got, row.Expect[i])
			return
		}
	}
}

// Holders is the servers that get a session, the first one first. The other tests use it too.
func (s *Store) Holders(id string) []int {
	switch h := s.backend.(type) {
	case *memcacheHandler:
		return h.copies(id)
	case *memcachedHandler:
		return h.copies(h.pool.Route(id, nil))
	}
	h := s.backend.(*redisHandler)
	return []int{slices.Index(h.servers, h.place(id))}
}
