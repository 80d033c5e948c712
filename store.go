package onelane

import "github.com/onelane-go/onelane/internal/bridge"

// Store is where jobs and locks are kept. Packages sqlitestore, redisstore and
// pgstore open one, and New turns it into a Client.
type Store bridge.Store

// String names the store for people. It holds no password.
func (s *Store) String() string { return bridge.UnwrapStore(s).Describe() }

// Close releases a store that no Client has taken over; Client.Close does it
// for one that has. A Redis client that the store was lent stays open.
func (s *Store) Close() error { return bridge.UnwrapStore(s).Close() }
