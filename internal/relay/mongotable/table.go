// Package mongotable is an outbox in MongoDB. It needs no transaction of its own.
package mongotable

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/wire"
)

// Schema is what Migrate does, for the shell.
const Schema = "db.onelane_outbox.createIndex({ set_aside_at: 1, written_at: 1 })\n"

// Table implements relay.Table.
type Table struct{ rows, state *mongo.Collection }

// New returns the outbox in a database. It reads from snapshots: any other scan
// could pass a transaction's first row before the commit, and meet its second after.
func New(db *mongo.Database) *Table {
	open := func(name string, concern *readconcern.ReadConcern) *mongo.Collection {
		return db.Collection(name, options.Collection().SetReadPreference(readpref.Primary()).SetReadConcern(concern).SetWriteConcern(writeconcern.Majority()))
	}
	return &Table{open("onelane_outbox", readconcern.Snapshot()), open("onelane_outbox_state", readconcern.Majority())}
}

// Insert is a relay.Insert. The server fills in each empty timestamp, which is what orders the rows.
func (t *Table) Insert(ctx context.Context, rows []relay.NewRow) error {
	documents := make([]bson.D, len(rows))
	for i, row := range rows {
		documents[i] = bson.D{{Key: "queue", Value: row.Queue}, {Key: "job", Value: string(row.Job)}, {Key: "written_at", Value: bson.Timestamp{}}}
	}
	_, err := t.rows.InsertMany(ctx, documents)
	return err
}

// Migrate implements relay.Table.
func (t *Table) Migrate(ctx context.Context) error {
	_, err := t.rows.Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.D{{Key: "set_aside_at", Value: 1}, {Key: "written_at", Value: 1}}})
	return err
}

// Exists implements relay.Table. The first write makes a collection.
func (*Table) Exists(context.Context) (bool, error) { return true, nil }

type state struct {
	ID     int    `bson:"_id"`
	Number int64  `bson:"number"`
	Batch  string `bson:"batch"`
}

// Load implements relay.Table.
func (t *Table) Load(ctx context.Context) (number int64, batch []byte, err error) {
	var found state
	err = t.state.FindOne(ctx, bson.M{"_id": 1}).Decode(&found)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return 0, nil, nil
	}
	return found.Number, []byte(found.Batch), err
}

// Swap implements relay.Table.
func (t *Table) Swap(ctx context.Context, from, to int64, batch []byte) (bool, error) {
	next := state{1, to, string(batch)}
	if from == 0 {
		_, err := t.state.InsertOne(ctx, next)
		if mongo.IsDuplicateKeyError(err) {
			return false, nil
		}
		return err == nil, err
	}
	result, err := t.state.ReplaceOne(ctx, bson.M{"_id": 1, "number": from}, next)
	return err == nil && result.MatchedCount == 1, err
}

// Count implements relay.Table.
func (t *Table) Count(ctx context.Context) (stats wire.OutboxStats, err error) {
	stats.Waiting, err = t.rows.CountDocuments(ctx, waiting)
	if err != nil {
		return stats, err
	}
	stats.SetAside, err = t.rows.CountDocuments(ctx, asideAfter(bson.Timestamp{}))
	if err != nil {
		return stats, err
	}
	first, err := t.Waiting(ctx, 1, 0)
	if len(first) == 1 && first[0].Version != 0 {
		stats.OldestWaiting = wire.Duration(max(time.Since(first[0].WrittenAt), 0).Truncate(time.Second))
	}
	return stats, err
}
