package lines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/store"
)

const gatePrefix = "gate/"

func (g *Gates) gateStore() (store.Gates, error) {
	if gates, ok := g.caller.Base.(store.Gates); ok && g.caller.Full != nil {
		return gates, nil
	}
	return nil, fmt.Errorf("%s keeps only locks, and a gate needs SQLite, PostgreSQL or a single Redis, Sentinel or Cluster: %w",
		g.caller.Base.Describe(), errors.ErrUnsupported)
}

// register makes one try at giving the gate its record, by which it is listed and swept.
func (g *Gate) register(ctx context.Context) error {
	record, err := g.caller.Full.Record(ctx, gatePrefix+g.Name)
	if err != nil || record.Version != 0 {
		return err
	}
	call := g.registrars.Take()
	defer g.registrars.Put(call)
	_, err = g.caller.Full.SwapRecord(ctx, call, store.Record{Name: gatePrefix + g.Name, Value: []byte("{}")})
	return err
}

// Names returns the name of every gate that has been used or configured, in order.
func (g *Gates) Names(ctx context.Context) ([]string, error) {
	var names []string
	err := g.caller.EachRecord(ctx, gatePrefix, store.MaxBatch, func(name string, _ store.Record) error {
		names = append(names, name)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// Exists reports whether the gate has been used or configured.
func (g *Gate) Exists(ctx context.Context) (bool, error) {
	record, err := g.caller.Record(ctx, gatePrefix+g.Name)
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
	err := g.settle(ctx)
	if err == nil {
		err = g.caller.Resend(ctx, g.register)
	}
	for batch := range slices.Chunk(keys, store.MaxBatch) {
		if err != nil || len(patch) == 0 {
			break
		}
		err = g.caller.Send(ctx, func(ctx context.Context, call store.Call) error {
			return g.store.ConfigureGate(ctx, call, g.Name, batch, patch)
		})
	}
	if err != nil {
		return err
	}
	return g.caller.Resend(ctx, g.register) // in case it was deleted meanwhile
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
		found = append(found, page.Keys...)
		if err != nil || len(found) == len(keys) {
			page.Keys = found
			return page, err
		}
	}
}

// Keys returns one page of the keys that are in use or have a policy, in no
// fixed order. It may be short or empty and still have a Next.
func (g *Gate) Keys(ctx context.Context, cursor string, limit int) (all store.GatePage, err error) {
	next, err := calls.FillPage(cursor, 1, func(_ int, cursor string) (string, bool, error) {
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
	err = g.caller.ResendUntil(ctx, g.lines.deadline(), nil, func(ctx context.Context) (err error) {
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
