// Package outboxmongo is an outbox in MongoDB 5 or later, on a replica set or a sharded cluster.
package outboxmongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/relay/mongotable"
	"github.com/onelane-go/onelane/outbox"
)

// Outbox adds Enqueue to an [outbox.Outbox].
type Outbox struct {
	*outbox.Outbox
	table *mongotable.Table
}

// New returns the outbox in db, which feeds the client's store. It makes no query.
func New(client *onelane.Client, db *mongo.Database) (*Outbox, error) {
	if db == nil {
		return nil, limits.Invalid("database", "is required")
	}
	table := mongotable.New(db)
	inner, err := relay.New(client, table)
	if err != nil {
		return nil, err
	}
	return &Outbox{(*outbox.Outbox)(inner), table}, nil
}

// Enqueue writes jobs, in order, in the transaction of the session that ctx carries, as that of
// WithTransaction's callback does. It refuses a context with none. The jobs first pass the client's
// enqueue middleware and its checks: if one is invalid, nothing is written and the transaction stays usable.
func (o *Outbox) Enqueue(ctx context.Context, jobs ...onelane.JobSpec) error {
	if session := mongo.SessionFromContext(ctx); session == nil || !session.TransactionRunning() {
		return limits.Invalid("ctx", "must carry a session that is in a transaction")
	}
	return (*relay.Outbox)(o.Outbox).Write(ctx, jobs, o.table.Insert)
}
