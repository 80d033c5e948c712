//go:build race

package storetest

// crowd is only several batches here, since the race detector slows SQLite
// twentyfold and the rules that use it have one caller.
const crowd = 2400
