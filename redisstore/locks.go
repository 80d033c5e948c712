package redisstore

import (
	"context"
	"strconv"

	"github.com/onelane-go/onelane/internal/store"
)

var (
	lockStepsScript      = newScript("lock_steps")
	lockViewScript       = newScript("lock_view")
	lockSweepScript      = newScript("lock_sweep")
	lockRaiseFenceScript = newScript("lock_raise_fence")
)

var _ store.Locks = (*backend)(nil)

func (s settings) lockSlot(shard int) slot { return s.slot("l:" + strconv.Itoa(shard)) }

func (b *backend) StepLocks(ctx context.Context, call store.Call, shard int, steps store.Steps) (store.Stepped, error) {
	return b.step(ctx, lockStepsScript, b.lockSlot(shard), call, steps)
}

func (b *backend) Lock(ctx context.Context, key string) (store.Line, error) {
	rows, _, _, err := b.viewLines(ctx, lockViewScript, b.lockSlot(store.LockShardOf(key)), lineQuery{keys: []string{key}})
	return unpackLine(new(rows.row())), err
}

func (b *backend) ListLocks(ctx context.Context, shard int, cursor string, limit int) (lines []store.Line, next string, err error) {
	rows, next, _, err := b.viewLines(ctx, lockViewScript, b.lockSlot(shard), lineQuery{cursor: cursor, limit: max(limit, 1)})
	for len(rows) > 0 {
		lines = append(lines, unpackLine(new(rows.row())))
	}
	return lines, next, err
}

func (b *backend) SweepLocks(ctx context.Context, shard int) (store.Swept, error) {
	return b.sweepLines(ctx, lockSweepScript, b.lockSlot(shard))
}

func (b *backend) RaiseLockFence(ctx context.Context, shard int, floor int64) error {
	_, err := b.run(ctx, lockRaiseFenceScript, b.lockSlot(shard), b.arguments(0, floor))
	return err
}
