package pgstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/relay/sqltable"
	"github.com/onelane-go/onelane/internal/sqlconn"
	"github.com/onelane-go/onelane/internal/sqlconn/pgxconn"
)

// Outbox returns the outbox on the pool's search path, which workers and servers relay if its tables exist.
func (db *database) Outbox(client *onelane.Client) onelane.Outbox {
	return relay.NewOwn(client, sqltable.New(pgxconn.Unprepared(db.pool), sqltable.Postgres), db.isOnlyStore)
}

const selectStores = `SELECT schemaname::text FROM pg_tables WHERE tablename IN ('store', 'scopes', 'replies') GROUP BY 1 HAVING count(*) = 3 ORDER BY 1`

// isOnlyStore keeps a race from deciding which of several stores a new outbox feeds.
func (db *database) isOnlyStore(ctx context.Context) error {
	var schemas []string
	err := pgxconn.Unprepared(db.pool).Query(ctx, selectStores, nil, func(scan sqlconn.Scan) error {
		schemas = append(schemas, "")
		return scan(&schemas[len(schemas)-1])
	})
	if err == nil && len(schemas) > 1 {
		return fmt.Errorf("the database has stores in the schemas %s: run onelane outbox attach with the one that its outbox is to feed", strings.Join(schemas, ", "))
	}
	return err
}
