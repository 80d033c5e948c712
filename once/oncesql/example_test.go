package oncesql_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncesql"
)

func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection would get its own memory
	_, err = db.ExecContext(ctx, `CREATE TABLE orders (id INTEGER PRIMARY KEY, qty INTEGER); INSERT INTO orders VALUES (7, 0)`)
	check(err)

	store, err := oncesql.New(db, oncesql.SQLite)
	check(err)
	check(store.Migrate(ctx))

	// In a job handler, Scope and ID come from the job.
	scan := once.Effect{Scope: "order:7", ID: "scan-91", Amounts: once.Amounts{"qty": 5}}
	for range 2 {
		result, err := oncesql.Do(ctx, store, scan, func(ctx context.Context, tx *sql.Tx) (total int64, err error) {
			err = tx.QueryRowContext(ctx, `UPDATE orders SET qty = qty + 5 WHERE id = 7 RETURNING qty`).Scan(&total)
			return total, err
		})
		check(err)
		fmt.Println("total:", result.Value, "duplicate:", result.Duplicate)
	}

	_, err = db.ExecContext(ctx, `UPDATE orders SET qty = 6`) // without a receipt
	check(err)
	report, err := store.Audit(ctx, once.AuditConfig{Table: "orders", Field: "qty", ScopePrefix: "order:"})
	check(err)
	fmt.Printf("%+v\n", report.Mismatches)
	// Output:
	// total: 5 duplicate: false
	// total: 5 duplicate: true
	// [{Scope:order:7 Live:6 Recorded:5 Missing:false}]
}
