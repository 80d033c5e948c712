package oncepgx_test

import (
	"context"
	"fmt"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncepgx"
)

func Example() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, "postgres://localhost/shop")
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()
	receipts, err := oncepgx.New(pool)
	if err != nil {
		log.Fatal(err)
	}
	// In a job handler, Scope and ID come from the job.
	scan := once.Effect{Scope: "order:7", ID: "scan-91", Amounts: once.Amounts{"qty": 5}}
	result, err := oncepgx.Do(ctx, receipts, scan, func(ctx context.Context, tx pgx.Tx) (total int64, err error) {
		err = tx.QueryRow(ctx, `UPDATE orders SET qty = qty + 5 WHERE id = 7 RETURNING qty`).Scan(&total)
		return total, err
	})
	fmt.Println(result.Value, result.Duplicate, err)
}
