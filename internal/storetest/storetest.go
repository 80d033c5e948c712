// Package storetest is the conformance suite that every store passes.
package storetest

import (
	"testing"

	"github.com/onelane-go/onelane/internal/store"
)

// Subject is a kind of store under test. Each hook is given a store that Open
// returned, and leaves the other open stores alone.
type Subject struct {
	// Open returns a fresh, empty store, which t's cleanup closes. Many are
	// open at once, and the suite gives each a frozen clock.
	Open func(t *testing.T) store.Store
	// LoseJob removes a job's record, and leaves all that refers to it.
	LoseJob func(t *testing.T, s store.Store, p store.Partition, id store.ID)
	// LoseLease removes a running job's lease deadline, and nothing else.
	LoseLease func(t *testing.T, s store.Store, p store.Partition, id store.ID)
	// LoseAll removes all data, counters included, and leaves the store open.
	LoseAll func(t *testing.T, s store.Store)
	// Size counts the store's rows or entries.
	Size func(t *testing.T, s store.Store) int
	// Disturb, if set, does something that must not matter. One run of the
	// rules calls it before every operation.
	Disturb func(t *testing.T, s store.Store)
}

// Run checks a store against the contract.
func Run(t *testing.T, subject Subject) {
	t.Run("a new store answers a ping", func(t *testing.T) {
		if _, err := subject.Open(t).Ping(t.Context()); err != nil {
			t.Fatal(err)
		}
	})
}
