// Package bridge lets the module's other packages make and open the root
// package's opaque values, so that none of that has to be exported.
// The root package sets these functions when it is initialised.
package bridge

import "github.com/onelane-go/onelane/internal/store"

var (
	// WrapStore returns a *onelane.Store.
	WrapStore func(store.Base) any
	// UnwrapStore opens a *onelane.Store. Unless it keeps only locks, the result is a store.Store.
	UnwrapStore func(any) store.Base
)
