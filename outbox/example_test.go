package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/outbox/outboxsql"
	"github.com/onelane-go/onelane/sqlitestore"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "jobs.db"))
	check(err)
	client, err := onelane.New(store, onelane.Config{})
	check(err)
	defer client.Close()
	db, err := sql.Open("sqlite", filepath.Join(dir, "shop.db"))
	check(err)
	defer db.Close()

	box, err := outboxsql.New(client, db, outboxsql.SQLite)
	check(err)
	check(box.Migrate(ctx))

	for order, end := range map[string]func(*sql.Tx) error{"order:7": (*sql.Tx).Commit, "order:8": (*sql.Tx).Rollback} {
		tx, err := db.BeginTx(ctx, nil)
		check(err)
		check(box.Enqueue(ctx, tx, onelane.JobSpec{Kind: "ship", Key: order}))
		check(end(tx))
	}

	worker, err := client.NewWorker(onelane.WorkerConfig{Outbox: box, Drain: true})
	check(err)
	worker.Handle("ship", func(_ context.Context, job *onelane.RawJob) error {
		fmt.Println("shipping", job.Key)
		return nil
	})
	check(worker.Run(ctx))
	// Output: shipping order:7
}
