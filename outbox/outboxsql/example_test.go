package outboxsql_test

import (
	"context"
	"database/sql"
	"log"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/outbox/outboxsql"
)

var (
	client *onelane.Client
	db     *sql.DB
)

// The example of package outbox is a whole program.
func Example() {
	ctx := context.Background()
	box, err := outboxsql.New(client, db, outboxsql.MySQL)
	if err != nil {
		log.Fatal(err)
	}
	pay := func(order string) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // does nothing after the commit
		if _, err := tx.ExecContext(ctx, `UPDATE orders SET paid = true WHERE id = ?`, order); err != nil {
			return err
		}
		if err := box.Enqueue(ctx, tx, onelane.JobSpec{Kind: "ship", Key: "order:" + order}); err != nil {
			return err
		}
		return tx.Commit()
	}
	log.Print(pay("7"))
}
