package sqlitestore

import (
	"context"
	"maps"

	"github.com/onelane-go/onelane/internal/store"
)

var _ store.Gates = (*database)(nil)

// openGate opens a gate under a process's fallback policy, or under the latest for nil.
func (t *tx) openGate(gate string, fallback store.Fields) *lineSet {
	s := t.openLines("gate:"+gate, true)
	if fallback != nil && !maps.Equal(fallback.Patched(nil), s.fallback) {
		s.fallback = fallback.Patched(nil)
		s.revision++
	}
	return s
}

func (db *database) StepGate(ctx context.Context, call store.Call, gate string, terms store.GateTerms, steps store.Steps) (store.Stepped, error) {
	return write(ctx, db, func(t *tx) store.Stepped { return t.openGate(gate, terms.Fallback).step(call, terms, steps) })
}

func (db *database) ConfigureGate(ctx context.Context, call store.Call, gate string, keys []string, patch store.Fields) error {
	return db.writer.do(ctx, func(t *tx) {
		s := t.openGate(gate, nil)
		t.once(s.name, call, func(*codec) {}, func() {
			s.create()
			for _, key := range keys {
				if s.configure(key, patch); key != wholeScope {
					s.line(key).stirred = true
				}
			}
			s.close("")
		})
	})
}

func (db *database) GateKeys(ctx context.Context, gate string, fallback store.Fields, keys []string) (store.GatePage, error) {
	return read(ctx, db, func(t *tx) store.GatePage { return t.openGate(gate, fallback).describeGate(keys, "") })
}

func (db *database) ListGateKeys(ctx context.Context, gate, cursor string, limit int) (store.GatePage, error) {
	return read(ctx, db, func(t *tx) store.GatePage {
		s := t.openGate(gate, nil)
		return s.describeGate(s.pageOfKeys(`SELECT key FROM key_lines WHERE scope = ?1 AND key > ?2
			UNION SELECT key FROM policies WHERE scope = ?1 AND key > ?2
			UNION SELECT key FROM paces WHERE scope = ?1 AND key > ?2 ORDER BY key`, cursor, limit))
	})
}

func (s *lineSet) describeGate(keys []string, next string) store.GatePage {
	page := store.GatePage{Now: timeOf(s.now), Fields: s.settings, Fallback: s.fallback, Next: next}
	for _, key := range keys {
		l := s.line(key)
		described := store.GateKey{Line: l.describe(), Fields: s.policy(key).overrides, Pace: s.standing(key)}
		if described.Skipping, _ = l.describeQueue(skipQueue); l.heldUntil > s.now {
			described.HeldUntil = timeOf(l.heldUntil)
		}
		page.Keys = append(page.Keys, described)
	}
	return page
}

func (db *database) SweepGate(ctx context.Context, gate string) (store.Swept, error) {
	return readOrWrite(ctx, db, func(t *tx) store.Swept { return t.openGate(gate, nil).sweepAndReport() })
}
