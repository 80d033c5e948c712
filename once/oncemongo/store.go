// Package oncemongo makes an effect on MongoDB happen exactly once.
//
// [Do] runs any function in a transaction with a receipt, and needs a replica
// set or a sharded cluster. [Store.Increment] adds to the counters of a single
// document, and also works on a standalone server.
package oncemongo

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/onelane-go/onelane/once/internal/core"
)

// Store keeps receipts in the database that the effects change. It is safe for
// concurrent use, also by several processes.
type Store struct {
	db         *mongo.Database
	receipts   *mongo.Collection // of Do and Adjust
	fences     *mongo.Collection
	pruned     *mongo.Collection // the sums of pruned receipts
	increments *mongo.Collection // the receipts of Increment that have left their document
}

// New returns a store on db, whose client stays the caller's to disconnect. It
// makes no query. Whatever the client's settings, the store reads from the
// primary and waits for a majority, so a failover loses no answered effect.
func New(db *mongo.Database) (*Store, error) {
	if db == nil {
		return nil, core.Invalid("the database is nil")
	}
	db = db.Client().Database(db.Name(), options.Database().
		SetBSONOptions(&options.BSONOptions{}). // the stored format is not the client's to change
		SetReadPreference(readpref.Primary()).
		SetReadConcern(readconcern.Majority()).
		SetWriteConcern(writeconcern.Majority()))
	return &Store{
		db:         db,
		receipts:   db.Collection("onelane_receipts"),
		fences:     db.Collection("onelane_fences"),
		pruned:     db.Collection("onelane_pruned"),
		increments: db.Collection("onelane_increments"),
	}, nil
}

// Migrate creates the store's collections, and the indexes that make pruning
// fast, if they are missing. Several processes may call it at the same time.
func (s *Store) Migrate(ctx context.Context) error {
	const namespaceExists = 48
	for _, collection := range []*mongo.Collection{s.fences, s.pruned} {
		if err := s.db.CreateCollection(ctx, collection.Name()); err != nil && !hasCode(err, namespaceExists) {
			return fmt.Errorf("once: create %s: %w", collection.Name(), err)
		}
	}
	byAge := mongo.IndexModel{Keys: bson.D{{Key: "reason", Value: 1}, {Key: "made_at", Value: 1}}}
	for _, collection := range []*mongo.Collection{s.receipts, s.increments} {
		if _, err := collection.Indexes().CreateOne(ctx, byAge); err != nil {
			return fmt.Errorf("once: index %s: %w", collection.Name(), err)
		}
	}
	return nil
}

// transact commits what work does. The driver starts over whenever it loses a race.
func transact[T any](ctx context.Context, s *Store, work func(context.Context) (T, error)) (value T, err error) {
	session, err := s.db.Client().StartSession()
	if err != nil {
		return value, fmt.Errorf("once: start a session: %w", err)
	}
	defer session.EndSession(ctx)
	settings := options.Transaction().
		SetReadPreference(readpref.Primary()).
		SetReadConcern(readconcern.Snapshot()).
		SetWriteConcern(writeconcern.Majority())
	_, err = session.WithTransaction(ctx, func(ctx context.Context) (_ any, err error) {
		value, err = work(ctx)
		return nil, err
	}, settings)
	// A stall can outlast the server's limit, and the driver does not retry that.
	const transactionTooOld = 290
	if hasCode(err, transactionTooOld) {
		err = fmt.Errorf("%w: %w", core.ErrConflict, err)
	}
	return value, err
}

func (s *Store) isStandalone(ctx context.Context) (bool, error) {
	var hello struct {
		ReplicaSet string `bson:"setName"`
		Message    string `bson:"msg"`
	}
	err := s.db.RunCommand(ctx, bson.M{"hello": 1}).Decode(&hello)
	return hello.ReplicaSet == "" && hello.Message != "isdbgrid", err
}

// refuseNesting keeps an effect out of a caller's transaction, which could be
// rolled back after the effect had been answered.
func refuseNesting(ctx context.Context) error {
	if session := mongo.SessionFromContext(ctx); session != nil && session.TransactionRunning() {
		return core.Invalid("an effect cannot be made inside another transaction")
	}
	return nil
}

func hasCode(err error, code int) bool {
	var server mongo.ServerError
	return errors.As(err, &server) && server.HasErrorCode(code)
}
