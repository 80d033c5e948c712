//go:build !race

package storetest

// crowd is far more jobs than one call may deal with.
const crowd = 20_000
