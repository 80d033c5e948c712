// Package outboxpgx is an outbox in PostgreSQL, through pgx. Its tables are those of package outboxsql.
package outboxpgx

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/relay/sqltable"
	"github.com/onelane-go/onelane/internal/sqlconn/pgxconn"
	"github.com/onelane-go/onelane/outbox"
)

// Outbox adds Enqueue to an [outbox.Outbox].
type Outbox struct{ *outbox.Outbox }

// New returns the outbox in the pool's database, which feeds the client's store.
// It makes no query, and the pool stays the caller's to close.
func New(client *onelane.Client, pool *pgxpool.Pool) (*Outbox, error) {
	if pool == nil {
		return nil, limits.Invalid("pool", "is required")
	}
	inner, err := relay.New(client, sqltable.New(pgxconn.Unprepared(pool), sqltable.Postgres))
	if err != nil {
		return nil, err
	}
	return &Outbox{(*outbox.Outbox)(inner)}, nil
}

// Enqueue writes jobs in your transaction, in order. They first pass the client's enqueue
// middleware and its checks: if one is invalid, nothing is written and tx stays usable.
// After any other error, roll back.
func (o *Outbox) Enqueue(ctx context.Context, tx pgx.Tx, jobs ...onelane.JobSpec) error {
	if tx == nil {
		return limits.Invalid("tx", "is required")
	}
	return (*relay.Outbox)(o.Outbox).Write(ctx, jobs, func(ctx context.Context, rows []relay.NewRow) error {
		statement, args := sqltable.Postgres.Insertion(rows)
		_, err := tx.Exec(ctx, statement, args...)
		return sqltable.Explain(err)
	})
}
