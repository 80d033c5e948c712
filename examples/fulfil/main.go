// Command fulfil takes each order through a chain of jobs that is exactly-once from end to end: the order
// commits with its first job, and each job's effect commits with its receipt and the next job.
// Run any number of workers, and kill them when you like.
//
//	go run ./examples/fulfil -database postgres://localhost/shop -redis redis://localhost &
//	go run ./examples/fulfil -database postgres://localhost/shop -redis redis://localhost -place 100
//	psql shop -c 'SELECT status, count(*) FROM orders GROUP BY 1' -c 'TABLE warehouse'
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/once/oncepgx"
	"github.com/onelane-go/onelane/outbox/outboxpgx"
	"github.com/onelane-go/onelane/redisstore"
)

var (
	databaseURL = flag.String("database", "postgres://localhost/shop", "the PostgreSQL that holds the orders")
	redisURL    = flag.String("redis", "redis://localhost", "the Redis that holds the queue")
	place       = flag.Int("place", 0, "place this many orders, and exit")
	lease       = flag.Duration("lease", 10*time.Second, "how long an order waits for a worker that has died")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	store, err := redisstore.Open(ctx, *redisURL)
	if err != nil {
		return err
	}
	client, err := onelane.New(store, onelane.Config{})
	if err != nil {
		return err
	}
	defer client.Close()
	pool, err := pgxpool.New(ctx, *databaseURL)
	if err != nil {
		return err
	}
	defer pool.Close()
	s, err := openShop(ctx, client, pool)
	if err != nil {
		return err
	}
	if *place == 0 {
		return s.work(ctx, client)
	}
	for range *place {
		if err := s.place(ctx, 3); err != nil {
			return err
		}
	}
	return nil
}

const schema = `
	SELECT pg_advisory_xact_lock(hashtext('fulfil'));
	CREATE TABLE IF NOT EXISTS orders (id bigserial PRIMARY KEY, qty bigint NOT NULL, status text NOT NULL DEFAULT 'placed');
	CREATE TABLE IF NOT EXISTS warehouse AS SELECT 0 AS reserved, 0 AS shipped`

func openShop(ctx context.Context, client *onelane.Client, pool *pgxpool.Pool) (s *shop, err error) {
	s = &shop{pool: pool}
	if s.receipts, err = oncepgx.New(pool); err != nil {
		return nil, err
	}
	if s.outbox, err = outboxpgx.New(client, pool); err != nil {
		return nil, err
	}
	if _, err := pool.Exec(ctx, schema); err != nil {
		return nil, err
	}
	return s, errors.Join(s.receipts.Migrate(ctx), s.outbox.Migrate(ctx))
}

func (s *shop) work(ctx context.Context, client *onelane.Client) error {
	worker, err := client.NewWorker(onelane.WorkerConfig{Outbox: s.outbox, Lease: *lease})
	if err != nil {
		return err
	}
	reserve.Handle(worker, s.reserve)
	ship.Handle(worker, s.ship)
	return worker.Run(ctx)
}
