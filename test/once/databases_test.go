//go:build unix

// Package once_test holds the once packages of Go, Node and Python to the same receipts, and their outboxes to the same jobs.
package once_test

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	_ "modernc.org/sqlite"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/once/oncesql"
)

// database has the orders whose counter, qty, the tests change.
type database struct {
	kind string // postgres, mysql, sqlite, mongodb, or standalone for a MongoDB that has only increments
	url  string // as onelane audit takes it

	sql   *sql.DB // one of these two
	mongo *mongo.Database
}

var servers = []string{"postgres", "mariadb", "mysql", "sqlite", "mongodb", "standalone"}

// start returns a database on a server of its own.
func start(t *testing.T, server string) *database { return serve(t, server)(t) }

// serve starts a server, and returns a function that makes a database on it.
func serve(t *testing.T, server string) func(*testing.T) *database {
	var create func(t *testing.T, name string) *database
	switch server {
	case "postgres":
		create = onPostgres(testenv.StartPostgres(t))
	case "mariadb":
		create = onMySQL(testenv.StartMariaDB(t))
	case "mysql":
		create = onMySQL(testenv.StartMySQL(t))
	case "sqlite":
		create = onSQLite
	case "mongodb":
		create = onMongo(server, testenv.StartMongoReplicaSet(t))
	case "standalone":
		create = onMongo(server, testenv.StartMongo(t))
	}
	made := 0
	return func(t *testing.T) *database {
		made++
		db := create(t, fmt.Sprint("shop", made))
		if db.sql != nil {
			db.exec(t, "CREATE TABLE orders (id VARCHAR(64) PRIMARY KEY, qty BIGINT NOT NULL)")
		}
		return db
	}
}

func onPostgres(server *testenv.Postgres) func(*testing.T, string) *database {
	return func(t *testing.T, name string) *database {
		_, err := openSQL(t, "pgx", server.URL()).ExecContext(t.Context(), "CREATE DATABASE "+name)
		expect.OK(t, err)
		url := strings.Replace(server.URL(), "/postgres?", "/"+name+"?", 1)
		return &database{kind: "postgres", url: url, sql: openSQL(t, "pgx", url)}
	}
}

func onMySQL(server *testenv.MySQL) func(*testing.T, string) *database {
	return func(t *testing.T, name string) *database {
		_, err := openSQL(t, "mysql", server.DSN("")).ExecContext(t.Context(), "CREATE DATABASE "+name)
		expect.OK(t, err)
		return &database{kind: "mysql", url: "mysql://root@" + server.Addr + "/" + name, sql: openSQL(t, "mysql", server.DSN(name))}
	}
}

func onSQLite(t *testing.T, name string) *database {
	path := filepath.Join(t.TempDir(), name+".db")
	return &database{kind: "sqlite", url: "sqlite:" + path, sql: openSQL(t, "sqlite", path+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)")}
}

func onMongo(kind string, server *testenv.Mongo) func(*testing.T, string) *database {
	return func(t *testing.T, name string) *database {
		url := server.URL() + "/" + name
		client, err := mongo.Connect(options.Client().ApplyURI(url))
		expect.OK(t, err)
		t.Cleanup(func() { _ = client.Disconnect(context.Background()) })
		return &database{kind: kind, url: url, mongo: client.Database(name)}
	}
}

func openSQL(t *testing.T, driver, address string) *sql.DB {
	db, err := sql.Open(driver, address)
	expect.OK(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// env tells the Node and Python programs which database to use.
func (db *database) env() []string {
	return []string{"DATABASE_KIND=" + db.kind, "DATABASE_URL=" + db.url}
}

func (db *database) exec(t *testing.T, statement string) {
	_, err := db.sql.ExecContext(t.Context(), statement)
	expect.OK(t, err)
}

// hurryJournal keeps a replica set from making calls wait up to 100 ms for a majority, until the test ends.
func (db *database) hurryJournal(t *testing.T) {
	flushEvery := func(ms int) {
		set := bson.D{{Key: "setParameter", Value: 1}, {Key: "journalCommitInterval", Value: ms}}
		expect.OK(t, db.mongo.Client().Database("admin").RunCommand(context.Background(), set).Err())
	}
	flushEvery(5)
	t.Cleanup(func() { flushEvery(100) })
}

// reset leaves no receipts, and only the order 7, at zero.
func (db *database) reset(t *testing.T) {
	if db.sql != nil {
		for _, table := range []string{"orders", "onelane_receipts", "onelane_fences"} {
			db.exec(t, "DELETE FROM "+table)
		}
		db.exec(t, "INSERT INTO orders VALUES ('7', 0)")
		return
	}
	for _, name := range collections {
		_, err := db.mongo.Collection(name).DeleteMany(t.Context(), bson.M{})
		expect.OK(t, err)
	}
	_, err := db.mongo.Collection("orders").InsertOne(t.Context(), bson.M{"_id": "7", "qty": int64(0)})
	expect.OK(t, err)
}

// add changes the counter of the order 7, in tx or in the transaction of ctx if there is one.
func (db *database) add(ctx context.Context, tx querier, qty int64) (total int64, err error) {
	if db.sql == nil {
		var order struct{ Qty int64 }
		after := options.FindOneAndUpdate().SetReturnDocument(options.After)
		err := db.mongo.Collection("orders").FindOneAndUpdate(ctx, bson.M{"_id": "7"}, bson.M{"$inc": bson.M{"qty": qty}}, after).Decode(&order)
		return order.Qty, err
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf("UPDATE orders SET qty = qty + %d WHERE id = '7'", qty)); err != nil {
		return 0, err
	}
	err = tx.QueryRowContext(ctx, "SELECT qty FROM orders WHERE id = '7'").Scan(&total)
	return total, err
}

type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func (db *database) dialect() oncesql.Dialect { return oncesql.Dialect(db.kind) }

var (
	collections = []string{"orders", "onelane_receipts", "onelane_fences", "onelane_increments"}

	// What may differ between two writers: a stamp's nonce, the process, the time, how often a fence was
	// raised, and how an adjustment says that it has no result.
	nonce      = regexp.MustCompile(`([0-9a-f]{16}\.)[\w-]{12}`)
	incidental = regexp.MustCompile(`[\w.-]+:\d{2,}\b|"\$date":\{.*?\}|"version":\{.*?\},|"result":"(null|\{\})",|\|(null|\{\})\|`)
)

// dump returns all that is stored, with MongoDB's types, as sorted lines.
func (db *database) dump(t *testing.T) []string {
	var lines []string
	if db.sql != nil {
		lines = db.dumpTables(t)
	} else {
		lines = db.dumpCollections(t)
	}
	for i, line := range lines {
		lines[i] = incidental.ReplaceAllString(nonce.ReplaceAllString(line, "$1"), "")
	}
	slices.Sort(lines)
	return lines
}

func (db *database) dumpTables(t *testing.T) (lines []string) {
	rows, err := db.sql.QueryContext(t.Context(), `
		SELECT scope, id, amounts, result, fence, made_by, reason FROM onelane_receipts
		UNION ALL SELECT scope, '', '{}', '', fence, '', '' FROM onelane_fences
		UNION ALL SELECT 'orders', '', '{}', '', qty, '', '' FROM orders`)
	expect.OK(t, err)
	defer rows.Close()
	for rows.Next() {
		cells := make([]string, 7)
		expect.OK(t, rows.Scan(&cells[0], &cells[1], &cells[2], &cells[3], &cells[4], &cells[5], &cells[6]))
		cells[2] = fmt.Sprint(decode[map[string]int64](t, cells[2])) // the order of an object's names means nothing
		lines = append(lines, strings.Join(cells, "|"))
	}
	expect.OK(t, rows.Err())
	return lines
}

func (db *database) dumpCollections(t *testing.T) (lines []string) {
	for _, name := range collections {
		cursor, err := db.mongo.Collection(name).Find(t.Context(), bson.M{})
		expect.OK(t, err)
		var documents []bson.Raw
		expect.OK(t, cursor.All(t.Context(), &documents))
		for _, document := range documents {
			lines = append(lines, name+" "+canonical(t, bson.RawValue{Type: bson.TypeEmbeddedDocument, Value: document}))
		}
	}
	return lines
}

// canonical sorts the fields of every document but an _id, where their order counts.
func canonical(t *testing.T, value bson.RawValue) string {
	if value.Type != bson.TypeEmbeddedDocument && value.Type != bson.TypeArray {
		return value.String()
	}
	elements, err := bson.Raw(value.Value).Elements()
	expect.OK(t, err)
	var fields []string
	for _, element := range elements {
		text := canonical(t, element.Value())
		if element.Key() == "_id" {
			text = element.Value().String()
		}
		fields = append(fields, fmt.Sprintf("%q:%s", element.Key(), text))
	}
	slices.Sort(fields)
	return "{" + strings.Join(fields, ",") + ",}"
}
