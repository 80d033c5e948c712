package oncemongo_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncemongo"
)

func ExampleStore_Increment() {
	client, err := mongo.Connect(options.Client().ApplyURI("mongodb://localhost"))
	if err != nil {
		log.Fatal(err)
	}
	store, err := oncemongo.New(client.Database("factory"))
	if err != nil {
		log.Fatal(err)
	}

	order := oncemongo.Document{Collection: "orders", ID: "7", Max: once.Amounts{"input": 500}}
	scan := once.Effect{Scope: "order:7", ID: "scan-91", Amounts: once.Amounts{"input": 5}}
	result, err := store.Increment(context.Background(), order, scan)
	switch {
	case errors.Is(err, oncemongo.ErrOverMax):
		fmt.Println("the order is full")
	case err != nil:
		log.Fatal(err)
	default:
		fmt.Println("total:", result.Value["input"], "duplicate:", result.Duplicate)
	}
}

func ExampleDo() {
	client, err := mongo.Connect(options.Client().ApplyURI("mongodb://localhost/?replicaSet=rs0"))
	if err != nil {
		log.Fatal(err)
	}
	db := client.Database("factory")
	store, err := oncemongo.New(db)
	if err != nil {
		log.Fatal(err)
	}

	// In a job handler, Scope and ID come from the job.
	shipment := once.Effect{Scope: "order:7", ID: "shipment-3"}
	result, err := oncemongo.Do(context.Background(), store, shipment, func(ctx context.Context) (bson.ObjectID, error) {
		invoice := bson.NewObjectID()
		_, err := db.Collection("invoices").InsertOne(ctx, bson.M{"_id": invoice, "order": "7"})
		return invoice, err
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("invoice:", result.Value.Hex())
}
