package pgstore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/pgstore"
)

func ExampleOpen() {
	ctx := context.Background()
	store, err := pgstore.Open(ctx, os.Getenv("DATABASE_URL")) // postgres://app:secret@db.internal/shop
	if err != nil {
		log.Fatal(err)
	}
	client, err := onelane.New(store, onelane.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close() // closes the store too

	greet := onelane.Kind[string]{Name: "greet"}
	result, err := greet.Enqueue(ctx, client, "world")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Outcome) // the job is committed now
}

func ExampleMigrations() {
	migrations, err := pgstore.Migrations(pgstore.WithSchema("jobs"))
	if err != nil {
		log.Fatal(err)
	}
	firstLine, _, _ := strings.Cut(migrations[0], "\n")
	fmt.Println(firstLine)
	// Output: DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'jobs') THEN CREATE SCHEMA "jobs"; END IF; END $$;
}
