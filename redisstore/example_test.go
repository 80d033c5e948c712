package redisstore_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/redisstore"
)

// It needs a server, such as REDIS_URL=redis://127.0.0.1:6379.
func ExampleOpen() {
	ctx := context.Background()
	store, err := redisstore.Open(ctx, os.Getenv("REDIS_URL"), redisstore.WithPrefix("shop"))
	if err != nil {
		log.Fatal(err)
	}
	client, err := onelane.New(store, onelane.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	job, err := client.Enqueue(ctx, onelane.JobSpec{Kind: "mail", Key: "user:7"})
	fmt.Println(job.Outcome, err)
}

func ExampleWithPartitions() {
	_, err := redisstore.Open(context.Background(), "redis+cluster://127.0.0.1:7000", redisstore.WithPartitions(1000))
	fmt.Println(err)
	// Output: invalid input: Redis store: partitions must be from 1 to 256
}
