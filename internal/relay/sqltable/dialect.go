package sqltable

import (
	_ "embed" // for the schemas
	"fmt"
	"strconv"
	"strings"
)

var (
	//go:embed schema/postgres.sql
	postgresSchema string
	//go:embed schema/mysql.sql
	mysqlSchema string
	//go:embed schema/sqlite.sql
	sqliteSchema string
)

// Dialect is everything in which the databases differ. Parameters are written "?".
type Dialect struct {
	Schema string
	// migration makes the statements that create the tables, beside others who do.
	migration   func(schema string) []string
	countTables string
	// unsafeSettings selects what would let a relay see uncommitted rows, or not commit its own.
	unsafeSettings string
	numbered       bool // parameters are $1, $2 and so on

	micros string // the time %s, in microseconds since 1970
	now    string
	later  string // now, or just after written_at if that is later
	size   string // of job, in bytes
	// firstWaiting follows the table's name, and reads the first %d waiting rows by their index, however wrong its statistics are.
	firstWaiting string
	// byID keeps a statement from scanning the table, and so from waiting for a writer's uncommitted row.
	byID         string
	deleteFrom   string
	insertAbsent string // inserts the values %s into the state, unless it has its row

	// idIn and refIn make a condition out of a list of ids, or of pairs of an id and a version.
	idIn  func(ids []int64) (string, []any)
	refIn func(version string, ids, versions []int64) (string, []any)
}

// Dialects has each dialect by name.
var Dialects = map[string]*Dialect{"postgres": Postgres, "mysql": mysql, "sqlite": sqlite}

// Postgres sends a list as the text of an array, which any driver can do, and which keeps a statement's text the same.
var Postgres = &Dialect{
	Schema: postgresSchema,
	migration: func(schema string) []string {
		return []string{"DO $$ BEGIN PERFORM pg_advisory_xact_lock(hashtext('onelane_outbox'));\n" + schema + "END $$"}
	},
	countTables:  `SELECT count(to_regclass(name)) FROM (VALUES ('onelane_outbox'), ('onelane_outbox_state')) AS tables (name)`,
	numbered:     true,
	micros:       `CAST(extract(epoch FROM %s) * 1000000 AS bigint)`,
	now:          `clock_timestamp()`,
	later:        `greatest(clock_timestamp(), written_at + interval '1 microsecond')`,
	size:         `octet_length(job)`,
	firstWaiting: ` WHERE error_code IS NULL ORDER BY id LIMIT (SELECT %d)`, // for a limit that it cannot see, the planner does not sort
	deleteFrom:   `DELETE FROM onelane_outbox`,
	insertAbsent: `INSERT INTO onelane_outbox_state (id, number, batch) VALUES (%s) ON CONFLICT DO NOTHING`,
	idIn: func(ids []int64) (string, []any) {
		return `id = ANY (` + postgresArray + `)`, []any{"{" + joined(ids) + "}"}
	},
	refIn: func(version string, ids, versions []int64) (string, []any) {
		pairs := "{" + strings.Join(spelled("%d:%d", ids, versions), ",") + "}"
		return `id || ':' || ` + version + ` IN (SELECT unnest(CAST(CAST(? AS text) AS text[])))`, []any{pairs}
	},
}

const postgresArray = `CAST(CAST(? AS text) AS bigint[])`

var mysql = &Dialect{
	Schema:      mysqlSchema,
	migration:   statementsOf,
	countTables: `SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name IN ('onelane_outbox', 'onelane_outbox_state')`,
	unsafeSettings: `SHOW VARIABLES WHERE Variable_name IN ('tx_isolation', 'transaction_isolation') AND Value = 'READ-UNCOMMITTED'
		OR Variable_name = 'autocommit' AND Value = 'OFF'`,
	micros:       `TIMESTAMPDIFF(MICROSECOND, '1970-01-01', %s)`,
	now:          `UTC_TIMESTAMP(6)`,
	later:        `GREATEST(UTC_TIMESTAMP(6), written_at + INTERVAL 1 MICROSECOND)`,
	size:         `LENGTH(job)`,
	firstWaiting: ` FORCE INDEX (onelane_outbox_waiting) WHERE error_code IS NULL ORDER BY id LIMIT %d`,
	byID:         ` FORCE INDEX (PRIMARY)`,
	deleteFrom:   `DELETE onelane_outbox FROM onelane_outbox FORCE INDEX (PRIMARY)`,
	insertAbsent: `INSERT IGNORE INTO onelane_outbox_state (id, number, batch) VALUES (%s)`,
	idIn:         idInList,
	refIn: func(version string, ids, versions []int64) (string, []any) {
		return `CONCAT(id, ':', ` + version + `) IN (` + strings.Join(spelled("'%d:%d'", ids, versions), ",") + `)`, nil
	},
}

var sqlite = &Dialect{
	Schema:       sqliteSchema,
	migration:    statementsOf,
	countTables:  `SELECT count(*) FROM sqlite_master WHERE name IN ('onelane_outbox', 'onelane_outbox_state')`,
	micros:       `coalesce(CAST(round((julianday(%s) - 2440587.5) * 86400000) AS INTEGER) * 1000, 0)`,
	now:          `'now'`,
	later:        `strftime('%Y-%m-%dT%H:%M:%fZ', max(julianday('now'), coalesce(julianday(written_at, '+0.001 seconds'), 0)))`,
	size:         `length(CAST(job AS BLOB))`,
	firstWaiting: ` WHERE error_code IS NULL ORDER BY id LIMIT %d`,
	deleteFrom:   `DELETE FROM onelane_outbox`,
	insertAbsent: `INSERT OR IGNORE INTO onelane_outbox_state (id, number, batch) VALUES (%s)`,
	idIn:         idInList,
	refIn: func(version string, ids, versions []int64) (string, []any) {
		return `id || ':' || ` + version + ` IN (` + strings.Join(spelled("'%d:%d'", ids, versions), ",") + `)`, nil
	},
}

func statementsOf(schema string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimSpace(schema), ";"), ";")
}

func idInList(ids []int64) (string, []any) { return `id IN (` + joined(ids) + `)`, nil }

func joined(numbers []int64) string {
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		texts[i] = strconv.FormatInt(number, 10)
	}
	return strings.Join(texts, ",")
}

func spelled(format string, ids, versions []int64) []string {
	pairs := make([]string, len(ids))
	for i := range ids {
		pairs[i] = fmt.Sprintf(format, ids[i], versions[i])
	}
	return pairs
}

func (d *Dialect) version() string { return fmt.Sprintf(d.micros, "written_at") }

// bind numbers a statement's parameters, if the dialect wants that.
func (d *Dialect) bind(statement string) string {
	if !d.numbered {
		return statement
	}
	parts := strings.Split(statement, "?")
	for i := range len(parts) - 1 {
		parts[i] += "$" + strconv.Itoa(i+1)
	}
	return strings.Join(parts, "")
}
