package oncemongo

import (
	"cmp"
	"context"
	"fmt"
	"regexp"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"

	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/internal/core"
)

// Audit compares a counter in every document of a collection with the sum of
// its receipts, from [Do], [Store.Increment] and [Store.Adjust] alike. It reads
// both in one snapshot, so effects can go on meanwhile, and it writes nothing.
// A mismatch is not an error: it is in the report, in the log, and in an event
// for the context's observer.
func (s *Store) Audit(ctx context.Context, config once.AuditConfig) (once.Report, error) {
	config.IDField = cmp.Or(config.IDField, "_id")
	return core.Audit(ctx, config, func(config once.AuditConfig, tally *core.Tally) error {
		counters, err := s.snapshotOf(ctx, config.Table)
		if err != nil {
			return err
		}
		settings := options.Aggregate().SetAllowDiskUse(true).SetCollation(&options.Collation{Locale: "simple"})
		cursor, err := counters.Aggregate(ctx, s.auditPipeline(config), settings)
		if err != nil {
			return err
		}
		defer cursor.Close(ctx)
		for cursor.Next(ctx) {
			row := cursor.Current
			live, recorded := numberText(row.Lookup("live")), numberText(row.Lookup("recorded"))
			if err := tally.Compare(row.Lookup("_id").StringValue(), live, recorded); err != nil {
				return err
			}
		}
		return cursor.Err()
	})
}

// snapshotOf returns a collection whose queries see counters and receipts at one moment.
func (s *Store) snapshotOf(ctx context.Context, name string) (*mongo.Collection, error) {
	listing := options.ListCollections().SetAuthorizedCollections(true)
	found, err := s.db.ListCollectionNames(ctx, bson.M{"name": name}, listing)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("the database %s has no collection %s", s.db.Name(), name)
	}
	standalone, err := s.isStandalone(ctx)
	if standalone {
		// It has no snapshots and needs none: a counter and its sum share a document.
		return s.db.Collection(name), err
	}
	return s.db.Collection(name, options.Collection().SetReadConcern(readconcern.Snapshot())), err
}

// auditPipeline gives {_id: scope, live, recorded} for each scope, in order.
func (s *Store) auditPipeline(config once.AuditConfig) bson.A {
	inScope := bson.Regex{Pattern: "^" + regexp.QuoteMeta(config.ScopePrefix)}
	receipts := bson.A{
		bson.M{"$match": bson.M{"_id.scope": inScope}},
		bson.M{"$unwind": "$amounts"},
		bson.M{"$match": bson.M{"amounts.name": config.Amount}},
		bson.M{"$project": bson.M{"scope": "$_id.scope", "recorded": "$amounts.value"}},
	}
	pruned := bson.A{
		bson.M{"$match": bson.M{"_id.scope": inScope, "_id.name": config.Amount}},
		bson.M{"$project": bson.M{"scope": "$_id.scope", "recorded": "$amount"}},
	}
	present := bson.M{"$ne": nil}
	return bson.A{
		bson.M{"$match": bson.M{config.IDField: present}},
		bson.M{"$project": bson.M{
			"scope":    bson.M{"$concat": bson.A{bson.M{"$literal": config.ScopePrefix}, bson.M{"$toString": "$" + config.IDField}}},
			"live":     "$" + config.Field,
			"recorded": "$" + sumsPath + "." + config.Amount,
		}},
		bson.M{"$match": bson.M{"$or": bson.A{bson.M{"live": present}, bson.M{"recorded": present}}}},
		bson.M{"$unionWith": bson.M{"coll": s.receipts.Name(), "pipeline": receipts}},
		bson.M{"$unionWith": bson.M{"coll": s.pruned.Name(), "pipeline": pruned}},
		bson.M{"$group": bson.M{
			"_id":      "$scope",
			"live":     bson.M{"$sum": "$live"},
			"greatest": bson.M{"$max": "$live"},
			"recorded": bson.M{"$sum": "$recorded"},
		}},
		// $sum makes zero of a counter that is absent or no number, which would hide that.
		bson.M{"$set": bson.M{"live": bson.M{"$cond": bson.A{bson.M{"$isNumber": "$greatest"}, "$live", "$greatest"}}}},
		bson.M{"$sort": bson.M{"_id": 1}},
	}
}
