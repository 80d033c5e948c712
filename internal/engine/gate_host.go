package engine

import (
	"context"

	"github.com/onelane-go/onelane/internal/store"
)

// Sync returns once the store has the gate's fallback, and every step posted so
// far. It does so by taking out of a line a ticket that never joined it.
func (g *Gate) Sync(ctx context.Context) error {
	_, err := g.lines.do(ctx, store.Step{Op: store.OpLeave, Key: g.Name, Ticket: g.engine.ear().newTicket()})
	return err
}

// Warn logs err, if there is one, but does not let a lasting trouble flood the log.
func (g *Gate) Warn(message string, err error) {
	g.engine.warn(g.engine.life, message, err, "gate", g.Name)
}
