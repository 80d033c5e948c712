package mongotable

import (
	"context"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
)

var (
	waiting      = bson.M{"set_aside_at": nil}
	newTimestamp = bson.M{"$type": "timestamp"}
)

func asideAfter(at bson.Timestamp) bson.M { return bson.M{"set_aside_at": bson.M{"$gt": at}} }

// find takes nothing about a document on trust, since no schema has checked it.
func (t *Table) find(ctx context.Context, filter bson.M, order string, limit, maxJob int) ([]relay.Row, error) {
	size := bson.M{"$cond": bson.A{bson.M{"$eq": bson.A{bson.M{"$type": "$job"}, "string"}}, bson.M{"$strLenBytes": "$job"}, -1}}
	job := bson.M{"$cond": bson.A{bson.M{"$and": bson.A{bson.M{"$gte": bson.A{size, 0}}, bson.M{"$lte": bson.A{size, maxJob}}}}, "$job", ""}}
	cursor, err := t.rows.Find(ctx, filter, options.Find().SetSort(bson.M{order: 1}).SetLimit(int64(limit)).SetBatchSize(int32(limit)).
		SetProjection(bson.M{"queue": 1, "job": job, "size": size, "written_at": 1, "set_aside_at": 1, "error_code": 1, "error_detail": 1}))
	if err != nil {
		return nil, err
	}
	defer cursor.Close(ctx)
	var rows []relay.Row
	for cursor.Next(ctx) {
		rows = append(rows, rowOf(cursor.Current))
	}
	return rows, cursor.Err()
}

func rowOf(document bson.Raw) relay.Row {
	text := func(field string) string {
		value, _ := document.Lookup(field).StringValueOK()
		return value
	}
	version, size := numberOf(document.Lookup("written_at")), int(document.Lookup("size").AsInt64())
	row := relay.Row{
		Ref: relay.Ref{ID: spellID(document.Lookup("_id")), Version: version}, WrittenAt: time.Unix(int64(uint64(version)>>32), 0),
		Queue: limits.Cut(text("queue"), 2*limits.MaxName), Job: []byte(text("job")), Size: max(size, 0),
		Code: text("error_code"), Detail: text("error_detail"), Cursor: strconv.FormatInt(numberOf(document.Lookup("set_aside_at")), 10),
	}
	switch queue := document.Lookup("queue"); {
	case size < 0:
		row.Flaw = limits.Invalid("job", "must be a string of JSON")
	case !queue.IsZero() && queue.Type != bson.TypeString:
		row.Flaw = limits.Invalid("queue", "must be a string")
	case version == 0:
		row.Flaw = limits.Invalid("written_at", "must be inserted as an empty timestamp, by which the server orders the rows")
	}
	return row
}

// numberOf packs a timestamp, and is zero for anything else.
func numberOf(value bson.RawValue) int64 {
	seconds, count, _ := value.TimestampOK()
	return int64(seconds)<<32 | int64(count)
}

func timestampOf(number int64) bson.Timestamp {
	return bson.Timestamp{T: uint32(number >> 32), I: uint32(number)}
}

// otherID starts an id that is no ObjectId. Its type and bytes follow, in hex.
const otherID = "x"

func spellID(id bson.RawValue) string {
	if objectID, ok := id.ObjectIDOK(); ok {
		return objectID.Hex()
	}
	return otherID + hex.EncodeToString(append([]byte{byte(id.Type)}, id.Value...))
}

func parseID(text string) (id any, ok bool) {
	digits, isOther := strings.CutPrefix(text, otherID)
	if !isOther {
		objectID, err := bson.ObjectIDFromHex(text)
		return objectID, err == nil
	}
	raw, err := hex.DecodeString(digits)
	if err != nil || len(raw) == 0 {
		return nil, false
	}
	value := bson.RawValue{Type: bson.Type(raw[0]), Value: raw[1:]}
	return value, value.Validate() == nil
}

// matching finds rows that have passed their checks. No two rows have had one timestamp, so any that has both an id and a timestamp is meant.
func matching(refs []relay.Ref) bson.M {
	ids, timestamps := make(bson.A, len(refs)), make(bson.A, len(refs))
	for i, ref := range refs {
		ids[i], _ = parseID(ref.ID) // spellID wrote it
		timestamps[i] = timestampOf(ref.Version)
	}
	return bson.M{"_id": bson.M{"$in": ids}, "written_at": bson.M{"$in": timestamps}}
}

// Waiting implements relay.Table.
func (t *Table) Waiting(ctx context.Context, limit, maxJob int) ([]relay.Row, error) {
	return t.find(ctx, waiting, "written_at", limit, maxJob)
}

// Read implements relay.Table.
func (t *Table) Read(ctx context.Context, refs []relay.Ref, maxJob int) ([]relay.Row, error) {
	return t.find(ctx, bson.M{"$and": bson.A{matching(refs), waiting}}, "_id", len(refs), maxJob)
}

// Remove implements relay.Table.
func (t *Table) Remove(ctx context.Context, refs []relay.Ref) (int, error) {
	result, err := t.rows.DeleteMany(ctx, matching(refs))
	if err != nil {
		return 0, err
	}
	return int(result.DeletedCount), nil
}

// SetAside implements relay.Table.
func (t *Table) SetAside(ctx context.Context, refusals []relay.Refusal) (int, error) {
	changes := make([]mongo.WriteModel, len(refusals))
	for i, refusal := range refusals {
		id, _ := parseID(refusal.ID) // spellID wrote it
		filter := bson.M{"_id": bson.M{"$eq": id}, "set_aside_at": nil, "written_at": timestampOf(refusal.Version)}
		if refusal.Version == 0 {
			delete(filter, "written_at")
			filter["$expr"] = bson.M{"$or": bson.A{
				bson.M{"$ne": bson.A{bson.M{"$type": "$written_at"}, "timestamp"}}, bson.M{"$eq": bson.A{"$written_at", bson.Timestamp{}}},
			}}
		}
		changes[i] = mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(bson.M{
			"$set": bson.M{"error_code": refusal.Code, "error_detail": refusal.Detail}, "$currentDate": bson.M{"set_aside_at": newTimestamp},
		})
	}
	return t.change(ctx, changes)
}

// ListAside implements relay.Table.
func (t *Table) ListAside(ctx context.Context, after string, limit, maxJob int) ([]relay.Row, error) {
	from, err := strconv.ParseInt(after, 10, 64)
	if err != nil && after != "" {
		return nil, limits.Invalid("cursor", "is not one that a listing gave")
	}
	return t.find(ctx, asideAfter(timestampOf(from)), "set_aside_at", limit, maxJob)
}

// Retry implements relay.Table. The rows go to the back, in the order given.
func (t *Table) Retry(ctx context.Context, ids []string) (int, error) {
	return t.changeAside(ctx, ids, func(filter bson.M) mongo.WriteModel {
		return mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(bson.M{
			"$unset": bson.M{"set_aside_at": 1, "error_code": 1, "error_detail": 1}, "$currentDate": bson.M{"written_at": newTimestamp},
		})
	})
}

// Delete implements relay.Table.
func (t *Table) Delete(ctx context.Context, ids []string) (int, error) {
	return t.changeAside(ctx, ids, func(filter bson.M) mongo.WriteModel { return mongo.NewDeleteOneModel().SetFilter(filter) })
}

func (t *Table) changeAside(ctx context.Context, ids []string, changeOf func(filter bson.M) mongo.WriteModel) (int, error) {
	var changes []mongo.WriteModel
	for _, text := range ids {
		if id, ok := parseID(text); ok { // any other text names no row
			filter := asideAfter(bson.Timestamp{})
			filter["_id"] = bson.M{"$eq": id}
			changes = append(changes, changeOf(filter))
		}
	}
	if len(changes) == 0 {
		return 0, nil
	}
	return t.change(ctx, changes)
}

func (t *Table) change(ctx context.Context, changes []mongo.WriteModel) (int, error) {
	result, err := t.rows.BulkWrite(ctx, changes)
	if err != nil {
		return 0, err
	}
	return int(result.MatchedCount + result.DeletedCount), nil
}
