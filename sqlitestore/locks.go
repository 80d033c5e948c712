package sqlitestore

import (
	"context"
	"strconv"

	"github.com/onelane-go/onelane/internal/store"
)

var _ store.Locks = (*database)(nil)

func (t *tx) openLocks(shard int) *lineSet { return t.openLines("locks:"+strconv.Itoa(shard), false) }

func (db *database) StepLocks(ctx context.Context, call store.Call, shard int, steps store.Steps) (store.Stepped, error) {
	return write(ctx, db, func(t *tx) store.Stepped { return t.openLocks(shard).step(call, store.GateTerms{}, steps) })
}

func (db *database) Lock(ctx context.Context, key string) (store.Line, error) {
	return read(ctx, db, func(t *tx) store.Line { return t.openLocks(store.LockShardOf(key)).line(key).describe() })
}

func (db *database) ListLocks(ctx context.Context, shard int, cursor string, limit int) ([]store.Line, string, error) {
	var next string
	lines, err := read(ctx, db, func(t *tx) (lines []store.Line) {
		s := t.openLocks(shard)
		var keys []string
		keys, next = s.pageOfKeys("SELECT key FROM key_lines WHERE scope = ? AND key > ? ORDER BY key", cursor, limit)
		for _, key := range keys {
			if line := s.line(key).describe(); line.Fence != 0 || line.Waiting > 0 {
				lines = append(lines, line)
			}
		}
		return lines
	})
	return lines, next, err
}

// pageOfKeys runs a query for the keys of a scope after a key, and returns the next cursor too.
func (s *scope) pageOfKeys(query, cursor string, limit int) (keys []string, next string) {
	var after string
	position := func(c *codec) { c.text(&after) }
	unpackCursor(cursor, "keys", position)
	limit = min(max(limit, 1), batchSize)
	if keys = s.texts(limit+1, query, s.id, after); len(keys) <= limit {
		return keys, ""
	}
	after = keys[limit-1]
	return keys[:limit], packCursor("keys", position)
}

func (db *database) SweepLocks(ctx context.Context, shard int) (store.Swept, error) {
	return readOrWrite(ctx, db, func(t *tx) store.Swept { return t.openLocks(shard).sweepAndReport() })
}

func (db *database) RaiseLockFence(ctx context.Context, shard int, floor int64) error {
	return db.writer.do(ctx, func(t *tx) {
		s := t.openLocks(shard)
		s.lastFence = max(s.lastFence, floor)
		s.save()
	})
}
