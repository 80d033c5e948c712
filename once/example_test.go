package once_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncesql"
)

// A holder that wakes after its lease cannot write once a newer one has. Under
// a lock or in a job, set Fenced and the number comes from the context.
func ExampleEffect_fence() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would get its own memory
	store, err := oncesql.New(db, oncesql.SQLite)
	if err != nil {
		log.Fatal(err)
	}
	if err := store.Migrate(ctx); err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	for _, effect := range []once.Effect{
		{Scope: "order:7", ID: "newer holder", Fence: 2},
		{Scope: "order:7", ID: "frozen holder", Fence: 1},
	} {
		_, err := oncesql.Do(ctx, store, effect, func(context.Context, *sql.Tx) (any, error) {
			fmt.Println(effect.ID, "writes")
			return nil, nil
		})
		if errors.Is(err, once.ErrStaleFence) {
			fmt.Println(effect.ID, "is refused")
		}
	}
	// Output:
	// newer holder writes
	// frozen holder is refused
}
