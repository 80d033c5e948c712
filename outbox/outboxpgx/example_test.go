package outboxpgx_test

import (
	"context"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/outbox/outboxpgx"
)

var (
	client *onelane.Client
	pool   *pgxpool.Pool
)

func Example() {
	ctx := context.Background()
	box, err := outboxpgx.New(client, pool)
	if err != nil {
		log.Fatal(err)
	}
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `UPDATE orders SET paid = true WHERE id = 7`); err != nil {
			return err
		}
		return box.Enqueue(ctx, tx, onelane.JobSpec{Kind: "ship", Key: "order:7"})
	})
	log.Print(err)
}
