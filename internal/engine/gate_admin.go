package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

const gatePrefix = "gate/"

func (e *Engine) gates() (store.Gates, error) {
	if gates, ok := e.Base.(store.Gates); ok && e.store != nil {
		return gates, nil
	}
	return nil, fmt.Errorf("%s keeps only locks, and a gate needs SQLite or a single Redis, Sentinel or Cluster: %w",
		e.Base.Describe(), errors.ErrUnsupported)
}

// registerGate makes one try at giving a gate its record, by which it is listed and swept.
func (e *Engine) registerGate(ctx context.Context, name string) error {
	record, err := e.store.Record(ctx, gatePrefix+name)
	if err != nil || record.Version != 0 {
		return err
	}
	call := e.senders.take()
	defer e.senders.put(call)
	_, err = e.store.SwapRecord(ctx, call, store.Record{Name: gatePrefix + name, Value: []byte("{}")})
	return err
}

// GateNames returns the name of every gate that has been used or configured, in order.
func (e *Engine) GateNames(ctx context.Context) ([]string, error) {
	var names []string
	for after := ""; ; {
		records, err := Read(ctx, e, func(ctx context.Context, s store.Store) ([]store.Record, error) {
			return s.ScanRecords(ctx, gatePrefix, after, store.MaxBatch)
		})
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			names, after = append(names, strings.TrimPrefix(record.Name, gatePrefix)), record.Name
		}
		if len(records) < store.MaxBatch {
			return names, nil
		}
	}
}

// Exists reports whether the gate has been used or configured.
func (g *Gate) Exists(ctx context.Context) (bool, error) {
	record, err := Read(ctx, g.engine, func(ctx context.Context, s store.Store) (store.Record, error) {
		return s.Record(ctx, gatePrefix+g.Name)
	})
	return record.Version != 0, err
}

// Configure patches the gate's default policy, whose values the caller has checked.
func (g *Gate) Configure(ctx context.Context, patch store.Fields) error {
	return g.configure(ctx, []string{""}, patch)
}

// ConfigureKeys patches the overrides of each key.
func (g *Gate) ConfigureKeys(ctx context.Context, keys []string, patch store.Fields) error {
	if len(keys) == 0 {
		return limits.Invalid("keys", "is required")
	}
	if err := checkGateKeys(keys); err != nil {
		return err
	}
	return g.configure(ctx, keys, patch)
}

func (g *Gate) configure(ctx context.Context, keys []string, patch store.Fields) error {
	err := g.engine.Resend(ctx, func(ctx context.Context) error { return g.engine.registerGate(ctx, g.Name) })
	for batch := range slices.Chunk(keys, store.MaxBatch) {
		if err != nil || len(patch) == 0 {
			break
		}
		err = g.engine.Send(ctx, func(ctx context.Context, call store.Call) error {
			return g.store.ConfigureGate(ctx, call, g.Name, batch, patch)
		})
	}
	return err
}

// Status describes the gate and each of keys, in order. There may be none.
func (g *Gate) Status(ctx context.Context, keys ...string) (store.GatePage, error) {
	if err := checkGateKeys(keys); err != nil {
		return store.GatePage{}, err
	}
	var found []store.GateKey
	for {
		batch := keys[len(found):min(len(found)+store.MaxBatch, len(keys))]
		page, err := g.read(ctx, func(ctx context.Context) (store.GatePage, error) {
			return g.store.GateKeys(ctx, g.Name, g.config.Fallback, batch)
		})
		if found = append(found, page.Keys...); err != nil || len(found) == len(keys) {
			page.Keys = found
			return page, err
		}
	}
}

// Keys returns one page of the keys that are in use or have a policy, in no
// fixed order. It may be short or empty and still have a Next.
func (g *Gate) Keys(ctx context.Context, cursor string, limit int) (all store.GatePage, err error) {
	next, err := walk(cursor, 1, func(_ int, cursor string) (string, bool, error) {
		page, err := g.read(ctx, func(ctx context.Context) (store.GatePage, error) {
			return g.store.ListGateKeys(ctx, g.Name, cursor, limit-len(all.Keys))
		})
		page.Keys = append(all.Keys, page.Keys...)
		all = page
		return page.Next, len(all.Keys) >= limit, err
	})
	all.Next = next
	return all, err
}

func (g *Gate) read(ctx context.Context, read func(context.Context) (store.GatePage, error)) (page store.GatePage, err error) {
	err = g.engine.resendUntil(ctx, g.lines.deadline(), nil, func(ctx context.Context) (err error) {
		page, err = read(ctx)
		return err
	})
	return page, err
}

func checkGateKeys(keys []string) (err error) {
	for _, key := range keys {
		err = cmp.Or(err, limits.Key("key", key))
	}
	return err
}
