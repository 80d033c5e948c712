package onelane

import (
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/store"
)

// Store is where jobs and locks are kept. Packages sqlitestore and redisstore
// open one, and New turns it into a Client.
type Store struct {
	backend store.Base
}

func init() {
	bridge.WrapStore = func(backend store.Base) any { return &Store{backend} }
	bridge.UnwrapStore = func(s any) store.Base { return s.(*Store).backend }
}

// String names the store for people. It holds no password.
func (s *Store) String() string { return s.backend.Describe() }

// Close releases a store that no Client has taken over; Client.Close does it
// for one that has. A Redis client that the store was lent stays open.
func (s *Store) Close() error { return s.backend.Close() }
