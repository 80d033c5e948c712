package outboxmongo_test

import (
	"context"
	"log"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/outbox/outboxmongo"
)

var (
	client *onelane.Client
	shop   *mongo.Database
)

func Example() {
	ctx := context.Background()
	box, err := outboxmongo.New(client, shop)
	if err != nil {
		log.Fatal(err)
	}
	session, err := shop.Client().StartSession()
	if err != nil {
		log.Fatal(err)
	}
	defer session.EndSession(ctx)
	_, err = session.WithTransaction(ctx, func(ctx context.Context) (any, error) {
		if _, err := shop.Collection("orders").UpdateByID(ctx, 7, bson.M{"$set": bson.M{"paid": true}}); err != nil {
			return nil, err
		}
		return nil, box.Enqueue(ctx, onelane.JobSpec{Kind: "ship", Key: "order:7"})
	})
	log.Print(err)
}
