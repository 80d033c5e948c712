package oncemongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/onelane-go/onelane/once/internal/core"
)

// Prune removes the receipts that are older than olderThan, in small batches,
// and returns how many. Their sums stay for the audit; so do fences,
// adjustments, and the few receipts that are still inside a document.
//
// A repeat of a pruned effect is applied again, so olderThan must be longer
// than any job or request can take to come back.
func (s *Store) Prune(ctx context.Context, olderThan time.Duration) (int, error) {
	old := bson.M{"reason": "", "made_at": bson.M{"$lt": time.Now().Add(-olderThan)}}
	increments, err := core.Prune(olderThan, func() (int, error) {
		removed, err := removeBatch(ctx, s.increments, old) // their sums are in their documents
		return len(removed), err
	})
	if err != nil {
		return increments, err
	}
	receipts, err := core.Prune(olderThan, func() (int, error) {
		if standalone, err := s.isStandalone(ctx); standalone || err != nil {
			return 0, err // it holds only adjustments
		}
		return core.Retry(ctx, func() (int, error) { return s.foldBatch(ctx, old) })
	})
	return increments + receipts, err
}

// foldBatch replaces old receipts by their sums.
func (s *Store) foldBatch(ctx context.Context, old bson.M) (int, error) {
	return transact(ctx, s, func(ctx context.Context) (int, error) {
		removed, err := removeBatch(ctx, s.receipts, old)
		if err != nil {
			return 0, err
		}
		return len(removed), s.keepSums(ctx, removed)
	})
}

func removeBatch(ctx context.Context, collection *mongo.Collection, old bson.M) ([]receipt, error) {
	cursor, err := collection.Find(ctx, old, options.Find().SetLimit(core.PruneBatch).SetProjection(bson.M{"amounts": 1}))
	if err != nil {
		return nil, err
	}
	var batch []receipt
	if err := cursor.All(ctx, &batch); err != nil || len(batch) == 0 {
		return nil, err
	}
	keys := make([]receiptKey, len(batch))
	for i, r := range batch {
		keys[i] = r.Key
	}
	_, err = collection.DeleteMany(ctx, bson.M{"_id": bson.M{"$in": keys}, "made_at": old["made_at"]})
	return batch, err
}

func (s *Store) keepSums(ctx context.Context, removed []receipt) error {
	sums := core.Sums{}
	for _, r := range removed {
		sums.Add(r.Key.Scope, r.Amounts.byName())
	}
	if len(sums) == 0 {
		return nil
	}
	var additions []mongo.WriteModel
	for counter, sum := range sums {
		key := bson.D{{Key: "scope", Value: counter.Scope}, {Key: "name", Value: counter.Name}}
		additions = append(additions, mongo.NewUpdateOneModel().
			SetFilter(bson.M{"_id": key}).SetUpdate(bson.M{"$inc": bson.M{"amount": sum}}).SetUpsert(true))
	}
	_, err := s.pruned.BulkWrite(ctx, additions)
	return err
}
