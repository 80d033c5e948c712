package pgstore

import (
	"context"
	"fmt"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// A snapshot is long if its transaction is older than longTransaction, or than
// so many later ones. The second is all that can be seen of another user's.
const (
	longTransaction  = 5 * time.Minute
	manyTransactions = 1_000_000
)

// dangersIfOff are by setting.
var dangersIfOff = [][2]string{
	{"fsync", "a power cut can lose or damage the whole store"},
	{"full_page_writes", "a power cut can damage the whole store, unless the file system never tears a page"},
	{"synchronous_commit", "a crash can lose jobs that were acknowledged"},
	{"autovacuum", "the store's tables grow without end"},
	{"track_counts", "autovacuum does not run, and the store's tables grow without end"},
}

var (
	selectSetting = newStatement("SELECT current_setting($1)")
	selectHolders = newStatement(`
		SELECT 'the long transaction of process ' || pid FROM pg_stat_activity
		WHERE coalesce(datname, current_database()) = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
		AND coalesce(backend_xmin, backend_xid) IS NOT NULL
		AND (xact_start < to_timestamp($1) OR greatest(age(backend_xmin), age(backend_xid)) > $2)
		UNION ALL
		SELECT 'the prepared transaction ' || transaction FROM pg_prepared_xacts WHERE database = current_database() AND prepared < to_timestamp($1)
		UNION ALL
		SELECT 'the replication slot ' || slot_name FROM pg_replication_slots WHERE age(xmin) > $2
		LIMIT 10`)
)

func (db *database) CheckSettings(ctx context.Context) (findings []store.Finding, err error) {
	now, err := db.Now(ctx)
	if err != nil {
		return nil, err
	}
	report := func(format string, args ...any) {
		findings = append(findings, store.Finding{Problem: fmt.Sprintf(format, args...)})
	}
	err = db.withConn(ctx, func(c *conn) {
		for _, danger := range dangersIfOff {
			c.ask(selectSetting, func(rows []row) {
				if rows[0].text(0) == "off" {
					report("PostgreSQL has %s off, so %s; set it to on", danger[0], danger[1])
				}
			}, text(danger[0]))
		}
		for _, holder := range query(c, selectHolders, firstText, now.Add(-longTransaction).Unix(), manyTransactions) {
			report("%s holds back vacuum, so the store's tables grow until it ends", holder)
		}
	})
	return findings, err
}
