// Package userdb opens the user's database that a URL names, for its receipts and its outbox.
package userdb

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/connstring"
	_ "modernc.org/sqlite" // the driver

	"github.com/onelane-go/onelane/cmd/onelane/internal/storeurl"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/relay/mongotable"
	"github.com/onelane-go/onelane/internal/relay/sqltable"
	"github.com/onelane-go/onelane/internal/sqlconn"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncemongo"
	"github.com/onelane-go/onelane/once/oncesql"
)

// connectPatience bounds the first contact with a server.
const connectPatience = 10 * time.Second

// Database is a database of the user's. Its errors hold no password.
type Database struct {
	// Outbox may have no tables yet.
	Outbox relay.Table

	url      string
	receipts interface {
		Audit(context.Context, once.AuditConfig) (once.Report, error)
		Prune(context.Context, time.Duration) (int, error)
	}
	ping  func(context.Context) error
	close func() error
}

// Open connects to sqlite:PATH, or to a postgres, mysql or mongodb URL. It creates nothing.
func Open(ctx context.Context, rawURL string) (*Database, error) { return open(ctx, rawURL, "rw") }

// OpenReadOnly is Open that needs no right to write to a SQLite file.
func OpenReadOnly(ctx context.Context, rawURL string) (*Database, error) {
	return open(ctx, rawURL, "ro")
}

func open(ctx context.Context, rawURL, fileMode string) (*Database, error) {
	db, err := prepare(rawURL, fileMode)
	if err != nil {
		return nil, storeurl.HidePassword(err, rawURL)
	}
	db.url = rawURL
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	if err := db.ping(ctx); err != nil {
		db.Close()
		return nil, storeurl.HidePassword(fmt.Errorf("connect to %s: %w", rawURL, err), rawURL)
	}
	return db, nil
}

// Audit compares a counter with its receipts.
func (d *Database) Audit(ctx context.Context, config once.AuditConfig) (once.Report, error) {
	report, err := d.receipts.Audit(ctx, config)
	return report, storeurl.HidePassword(err, d.url)
}

// Prune removes old receipts.
func (d *Database) Prune(ctx context.Context, olderThan time.Duration) (int, error) {
	pruned, err := d.receipts.Prune(ctx, olderThan)
	return pruned, storeurl.HidePassword(err, d.url)
}

// Close disconnects. Every write has committed by then, so nothing can be lost.
func (d *Database) Close() { _ = d.close() }

func prepare(rawURL, fileMode string) (*Database, error) {
	if path, ok := storeurl.SQLitePath(rawURL); ok {
		return prepareSQLite(path, fileMode)
	}
	switch scheme, _, _ := strings.Cut(rawURL, "://"); scheme {
	case "postgres", "postgresql":
		return preparePostgres(rawURL)
	case "mysql", "mariadb":
		return prepareMySQL(rawURL)
	case "mongodb", "mongodb+srv":
		return prepareMongo(rawURL)
	default:
		return nil, limits.Invalid("database", "is sqlite:PATH, or a URL that starts with postgres://, mysql:// or mongodb://")
	}
}

func overSQL(db *sql.DB, dialect oncesql.Dialect) (*Database, error) {
	store, err := oncesql.New(db, dialect)
	outbox := sqltable.New(sqlconn.Std{Querier: db}, sqltable.Dialects[string(dialect)])
	return &Database{Outbox: outbox, receipts: store, ping: db.PingContext, close: db.Close}, err
}

func prepareSQLite(path, mode string) (*Database, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path)+"?mode="+mode+"&_pragma=busy_timeout(5000)")
	if err != nil {
		return nil, err
	}
	return overSQL(db, oncesql.SQLite)
}

func preparePostgres(rawURL string) (*Database, error) {
	// Left to itself, pgx takes what follows an @ in a password for the host, and prints it.
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(parsed.String())
	if err != nil {
		return nil, err
	}
	// A pooler may give each exchange another connection, so nothing is prepared ahead.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return overSQL(stdlib.OpenDB(*config), oncesql.Postgres)
}

var errNoName = limits.Invalid("database", "the URL must end in the database's name")

func prepareMongo(rawURL string) (*Database, error) {
	parsed, err := connstring.ParseAndValidate(rawURL)
	if err != nil {
		return nil, err
	}
	if parsed.Database == "" {
		return nil, errNoName
	}
	client, err := mongo.Connect(options.Client().ApplyURI(rawURL))
	if err != nil {
		return nil, err
	}
	receipts, err := oncemongo.New(client.Database(parsed.Database))
	if err != nil {
		return nil, err
	}
	return &Database{
		Outbox:   mongotable.New(client.Database(parsed.Database)),
		receipts: receipts,
		ping:     func(ctx context.Context) error { return client.Ping(ctx, nil) },
		close: func() error {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			return client.Disconnect(ctx)
		},
	}, nil
}
