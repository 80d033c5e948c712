package pgstore

import (
	"context"
	"embed"
	"fmt"

	"github.com/onelane-go/onelane/internal/sqlstore"
)

//go:embed schema
var migrationFiles embed.FS

const oldestServer = 14

// Migrations returns the SQL of each migration in order, for a tool of your own
// to apply, each in one transaction. Later releases only add to the list. Where
// all have been applied, opening the store needs no right to change tables.
func Migrations(options ...Option) ([]string, error) {
	s, err := newSettings(options)
	if err != nil {
		return nil, err
	}
	migrations, err := readMigrations(s.schema)
	if err != nil {
		return nil, err
	}
	return collect(migrations, func(m sqlstore.Migration) string { return m.Statements }), nil
}

// createSchema does without IF NOT EXISTS, which needs a right on the database even if the schema is there.
const createSchema = `DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = '%s') THEN CREATE SCHEMA "%[1]s"; END IF; END $$;`

// readMigrations has the first make the schema, and gives each a last statement that notes it.
func readMigrations(schema string) ([]sqlstore.Migration, error) {
	migrations, err := sqlstore.ReadMigrations(migrationFiles, "schema")
	if err != nil {
		return nil, err
	}
	migrations[0].Statements = fmt.Sprintf(createSchema, schema) + "\n\n" + migrations[0].Statements
	for i, m := range migrations {
		migrations[i].Statements = inSchema(fmt.Sprintf("%s\nUPDATE onelane.store SET migrations = %d;\n", m.Statements, m.Number), schema)
	}
	return migrations, nil
}

func (db *database) migrate(ctx context.Context) error {
	migrations, err := readMigrations(db.schema)
	if err != nil {
		return err
	}
	err = sqlstore.Migrate(schema{db, ctx}, migrations)
	if err == nil {
		err = db.withConn(ctx, checkMayFlush)
	}
	if codeOf(err) == codeForbidden {
		return fmt.Errorf(`%w: grant this user its rights, and if it may not make tables, apply what "onelane postgres migrations" prints`, err)
	}
	return err
}

var selectMayFlush = newStatement("SELECT has_sequence_privilege('onelane.flushes', 'UPDATE')")

// checkMayFlush looks for the one right whose lack would show only after a commit.
func checkMayFlush(c *conn) {
	if !query(c, selectMayFlush, wholeRow)[0].bool(0) {
		sqlstore.Abort(fmt.Errorf("this user lacks a right: GRANT UPDATE ON ALL SEQUENCES IN SCHEMA %s", c.db.schema))
	}
}

// schema is the store's tables.
type schema struct {
	db  *database
	ctx context.Context
}

func (s schema) Read(work func(sqlstore.SchemaTx)) error {
	return s.db.withConn(s.ctx, func(c *conn) { work(&schemaTx{conn: c}) })
}

func (s schema) Write(work func(sqlstore.SchemaTx)) error {
	return s.db.withLocks(s.ctx, func(c *conn) {
		c.begin(beginWrite)
		c.lock("migrations")
		work(&schemaTx{conn: c})
		c.send(commit)
	})
}

type schemaTx struct{ *conn }

var (
	// The catalog is read as tables, since its caches may not know yet what the last holder of the lock has made.
	selectServer = newStatement(`SELECT current_setting('server_version_num')::bigint / 10000, ` + isReadOnly + `,
		EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'store')`)
	selectMigrated = newStatement("SELECT format, migrations FROM onelane.store")
)

func (t *schemaTx) Migrated() (migrated int) {
	server := query(t.conn, selectServer, wholeRow, text(t.db.schema))[0]
	switch {
	case server.int(0) < oldestServer:
		sqlstore.Abort(fmt.Errorf("the server is PostgreSQL %d, and Onelane needs %d or later", server.int(0), oldestServer))
	case server.bool(1):
		sqlstore.Abort(errStandby)
	case !server.bool(2):
		return 0
	}
	for _, r := range query(t.conn, selectMigrated, wholeRow) {
		checkFormat(r.int(0))
		migrated = int(r.int(1))
	}
	return migrated
}

func (t *schemaTx) Apply(m sqlstore.Migration) {
	if err := t.raw().Exec(t.ctx, m.Statements).Close(); err != nil {
		sqlstore.Abort(t.db.explain(t.ctx, err))
	}
}
