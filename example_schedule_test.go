package onelane_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/sqlitestore"
)

func ExampleClient_SetSchedule() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "onelane")
	defer os.RemoveAll(dir)
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "onelane.db"))
	if err != nil {
		log.Fatal(err)
	}
	client, _ := onelane.New(store, onelane.Config{})
	defer client.Close()

	// Any running worker fires the ticks. One that finds the last report unfinished is skipped.
	info, err := client.SetSchedule(ctx, onelane.Schedule{
		Name: "nightly", Cron: "30 2 * * *", TimeZone: "Asia/Shanghai",
		Job: onelane.JobSpec{Kind: "report", Dedup: onelane.Dedup{ID: "nightly"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(info.NextAt.UTC().Format(time.Kitchen), "UTC")
	// Output: 6:30PM UTC
}
