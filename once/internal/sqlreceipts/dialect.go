package sqlreceipts

import (
	_ "embed" // for the schemas
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The dialects.
const (
	Postgres = "postgres"
	MySQL    = "mysql"
	SQLite   = "sqlite"
)

// Schema is empty for an unknown dialect.
func Schema(dialect string) string { return syntaxes[dialect].schema }

var (
	//go:embed schema/postgres.sql
	postgresSchema string
	//go:embed schema/mysql.sql
	mysqlSchema string
	//go:embed schema/sqlite.sql
	sqliteSchema string
)

// syntax is everything in which the dialects differ. Parameters are written "?".
type syntax struct {
	schema   string
	numbered bool   // parameters are $1, $2 and so on
	quote    string // around a name

	// A MySQL connection in utf8 cannot carry characters of four bytes, such as
	// emoji, so text that has one travels as bytes. Other text goes by the
	// connection's character set, in which it may already be stored.
	wideAsBytes bool

	countNamed   string // counts the tables and indexes named ? where the schema would create them
	lockSchema   string // keeps concurrent migrations apart
	lockWrites   string // starts a transaction that reads before it writes
	forUpdate    string // locks the rows that a query reads
	pastSnapshot string // makes a query read what is committed, whatever the snapshot

	ifAbsent   string // makes an INSERT skip a row that exists; if empty, it fails
	raiseFence string // makes an INSERT keep the greater fence
	addPruned  string // makes an INSERT add to the sum
	setResult  string // makes an INSERT give a receipt its result

	manyRows manyRows
	json     string // the JSON in the text ?

	now      string
	ago      string // the time ? microseconds before now
	amount   string // a receipt's amount named ?
	rowScope string // the prefix ? and then the id column %s, compared byte by byte

	isConflict func(error) bool // the transaction lost a race and may be run again
}

var syntaxes = map[string]syntax{
	Postgres: {
		schema:     postgresSchema,
		numbered:   true,
		quote:      `"`,
		countNamed: `SELECT count(*) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = current_schema() AND relname = ?`,
		lockSchema: `SELECT pg_advisory_xact_lock(hashtext('onelane_receipts'))`,
		forUpdate:  ` FOR UPDATE`,
		ifAbsent:   ` ON CONFLICT (scope, id) DO NOTHING`,
		raiseFence: ` ON CONFLICT (scope) DO UPDATE SET fence = GREATEST(onelane_fences.fence, excluded.fence)`,
		addPruned:  ` ON CONFLICT (scope, name) DO UPDATE SET amount = onelane_pruned.amount + excluded.amount`,
		setResult:  ` ON CONFLICT (scope, id) DO UPDATE SET result = excluded.result`,
		manyRows:   postgresRows{},
		json:       `CAST(? AS jsonb)`,
		now:        `now()`,
		ago:        `now() - CAST(? AS bigint) * interval '1 microsecond'`,
		amount:     `CAST(amounts ->> CAST(? AS text) AS bigint)`,
		rowScope:   `CAST(? AS text) || CAST(%s AS text) COLLATE "C"`,
		isConflict: isPostgresConflict,
	},
	MySQL: {
		schema:       mysqlSchema,
		quote:        "`",
		wideAsBytes:  true,
		countNamed:   `SELECT count(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?`,
		forUpdate:    ` FOR UPDATE`,
		pastSnapshot: ` LOCK IN SHARE MODE`,
		raiseFence:   ` ON DUPLICATE KEY UPDATE fence = GREATEST(fence, VALUES(fence))`,
		addPruned:    ` ON DUPLICATE KEY UPDATE amount = amount + VALUES(amount)`,
		setResult:    ` ON DUPLICATE KEY UPDATE result = VALUES(result)`,
		manyRows:     mysqlRows{},
		json:         `?`,
		now:          `UTC_TIMESTAMP(6)`,
		ago:          `UTC_TIMESTAMP(6) - INTERVAL ? MICROSECOND`,
		amount:       `CAST(JSON_EXTRACT(amounts, CONVERT(CONCAT('$."', ?, '"') USING utf8mb4)) AS SIGNED)`,
		rowScope:     `CONCAT(CAST(? AS BINARY), CAST(CONVERT(%s USING utf8mb4) AS BINARY))`,
		// A row changed since the snapshot, a lock wait timed out, a deadlock.
		isConflict: says(`\bError (1020|1205|1213)\b`),
	},
	SQLite: {
		schema:     sqliteSchema,
		quote:      `"`,
		countNamed: `SELECT count(*) FROM sqlite_master WHERE name = ?`,
		// database/sql has no BEGIN IMMEDIATE. A write that comes first does the same.
		lockWrites: `DELETE FROM onelane_pruned WHERE 0`,
		ifAbsent:   ` ON CONFLICT (scope, id) DO NOTHING`,
		raiseFence: ` ON CONFLICT (scope) DO UPDATE SET fence = max(fence, excluded.fence)`,
		addPruned:  ` ON CONFLICT (scope, name) DO UPDATE SET amount = amount + excluded.amount`,
		setResult:  ` ON CONFLICT (scope, id) DO UPDATE SET result = excluded.result`,
		manyRows:   sqliteRows{},
		json:       `?`,
		now:        `strftime('%Y-%m-%dT%H:%M:%fZ', 'now')`,
		ago:        `strftime('%Y-%m-%dT%H:%M:%fZ', 'now', printf('-%.3f seconds', ? / 1e6))`,
		amount:     `json_extract(amounts, '$."' || ? || '"')`,
		rowScope:   `? || CAST(%s AS TEXT)`,
		isConflict: says(`database (table )?is locked`),
	},
}

var (
	isMySQLDuplicate = says(`\bError 1062\b`)
	lacksOurTable    = says(`no such table: onelane_|onelane_(receipts|fences|pruned)['"] does(n't| not) exist`)
)

// says recognises an error by its text, since this package imports no driver.
func says(pattern string) func(error) bool {
	compiled := regexp.MustCompile(pattern)
	return func(err error) bool { return err != nil && compiled.MatchString(err.Error()) }
}

func isPostgresConflict(err error) bool {
	const serializationFailure, deadlock = "40001", "40P01"
	var coded interface{ SQLState() string }
	return errors.As(err, &coded) && (coded.SQLState() == serializationFailure || coded.SQLState() == deadlock)
}

// bind writes a query's parameters and their values as the dialect wants them.
func (s syntax) bind(query string, args ...any) (string, []any) {
	parts, args := strings.Split(query, "?"), slices.Clone(args)
	for i, arg := range args {
		text, _ := arg.(string)
		switch {
		case s.numbered:
			parts[i] += "$" + strconv.Itoa(i+1)
		case s.wideAsBytes && strings.ContainsFunc(text, isWide):
			parts[i] += "UNHEX(?)"
			args[i] = hex.EncodeToString([]byte(text))
		default:
			parts[i] += "?"
		}
	}
	return strings.Join(parts, ""), args
}

func isWide(r rune) bool { return r > 0xFFFF }

// text reads a column of text that bind has written.
func (s syntax) text(column string) string {
	if !s.wideAsBytes {
		return column
	}
	const hasWide = `LENGTH(CONVERT(%[1]s USING utf16)) > 2 * CHAR_LENGTH(%[1]s)`
	return fmt.Sprintf(`IF(`+hasWide+`, CAST(%[1]s AS BINARY), CAST(CAST(%[1]s AS CHAR) AS BINARY))`, column)
}

// quoted quotes the parts of a name, which must have passed core.CheckName.
func (s syntax) quoted(parts ...string) string {
	return s.quote + strings.Join(parts, s.quote+"."+s.quote) + s.quote
}
