package sqlitestore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/sqlitestore"
)

func ExampleOpen() {
	dir, err := os.MkdirTemp("", "onelane")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "onelane.db"))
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
	fmt.Println(result.Outcome) // the job is on disk now
	// Output: created
}
