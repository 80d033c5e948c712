//go:build !race

package storetest

const (
	crowd = 20_000 // far more jobs than one call may deal with
	games = 50     // of the property test

	// disturbedInFull marks a group that is disturbed only in a full run.
	disturbedInFull = disturbed
)
