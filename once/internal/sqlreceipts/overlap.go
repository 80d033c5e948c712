package sqlreceipts

import (
	"context"
	"slices"
	"sync"

	"github.com/onelane-go/onelane/once/internal/core"
)

// Savepoints are a stack, so undoing an effect also undoes the writes of any that overlaps it.
// Effects in one transaction must therefore follow each other, or nest.

// underWay has the contexts of the effects in each session, outermost first.
var underWay = struct {
	sync.Mutex
	in map[any][]context.Context
}{in: map[any][]context.Context{}}

// turn is the key that marks an effect's context and those made from it.
type turn struct{ session any }

// enter admits an effect to the caller's transaction, if there is one. It returns the context for its function.
func (s *Store) enter(ctx context.Context) (inside context.Context, leave func(), err error) {
	if s.outer == nil || s.outer.Session == nil {
		return ctx, func() {}, nil
	}
	key := turn{s.outer.Session}
	underWay.Lock()
	defer underWay.Unlock()
	open := underWay.in[key.session]
	if len(open) > 0 && open[len(open)-1].Value(key) != ctx.Value(key) {
		return nil, nil, core.Invalid("another effect is under way in this transaction: make them one at a time, and give a nested one the context of its function")
	}
	inside = context.WithValue(ctx, key, new(byte))
	underWay.in[key.session] = append(open, inside)
	return inside, func() {
		underWay.Lock()
		defer underWay.Unlock()
		underWay.in[key.session] = slices.DeleteFunc(underWay.in[key.session], func(c context.Context) bool { return c == inside })
		if len(underWay.in[key.session]) == 0 {
			delete(underWay.in, key.session)
		}
	}, nil
}
