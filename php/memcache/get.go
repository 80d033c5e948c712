package memcache

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/onelane-go/onelane/php/internal/pool"
	"github.com/onelane-go/onelane/php/internal/wire"
)

// Item is a value as it is stored. Given to a command in place of a Go value,
// its Value and Flags are stored as they are.
type Item struct {
	// Key is the key that was asked for, without the prefix.
	Key   string
	Value []byte
	Flags uint32
	// CAS changes whenever the item does.
	CAS uint64

	codec Codec
}

// Decode stores the item's value in what dst points to, with the codec of the client that read it.
func (i Item) Decode(dst any) error {
	if i.codec == nil {
		return errors.New("memcache: only an item that a Client returned has a codec to decode it")
	}
	return i.codec.Decode(i.Value, i.Flags, dst)
}

func (c *Client) itemOf(key string, stored wire.Item) Item {
	return Item{Key: key, Value: stored.Value, Flags: stored.Flags, CAS: stored.CAS, codec: c.config.Codec}
}

// Get decodes key's value into what dst points to, or returns [ErrNotFound].
func (c *Client) Get(ctx context.Context, key string, dst any) error {
	item, err := c.GetItem(ctx, key)
	if err != nil {
		return err
	}
	return item.Decode(dst)
}

var errMiss = wrap(ErrNotFound)

// GetItem returns key's item with its CAS value (memcached's gets), or [ErrNotFound].
func (c *Client) GetItem(ctx context.Context, key string) (Item, error) {
	sent, hashed, err := c.config.prepare(key)
	if err != nil {
		return Item{}, wrap(err)
	}
	var reply wire.Reply
	err = c.onPool(func(p *pool.Pool) (err error) {
		reply, _, err = p.Do(ctx, hashed, wire.Get(sent))
		return err
	})
	switch {
	case err != nil:
		return Item{}, err
	case len(reply.Items) == 0:
		return Item{}, errMiss
	}
	return c.itemOf(key, reply.Items[0]), nil
}

// GetMulti returns the items that exist, by key, asking all servers at once. If
// some servers fail it returns the items of the others along with the error.
func (c *Client) GetMulti(ctx context.Context, keys ...string) (map[string]Item, error) {
	var wanted []wantedKey
	for _, key := range keys {
		sent, hashed, err := c.config.prepare(key)
		if err != nil {
			return nil, wrap(err)
		}
		wanted = append(wanted, wantedKey{key, sent, hashed})
	}
	m := &multiGet{client: c, items: make(map[string]Item, len(keys))}
	err := c.onPool(func(p *pool.Pool) error { return m.fromPool(ctx, p, wanted, nil, nil) })
	return m.items, err
}

type wantedKey struct{ key, sent, hashed string }

type multiGet struct {
	client *Client
	mu     sync.Mutex
	items  map[string]Item
}

// fromPool gets keys from their servers, other than those that have failed with cause.
func (m *multiGet) fromPool(ctx context.Context, p *pool.Pool, keys []wantedKey, failed []int, cause error) error {
	groups := map[int][]wantedKey{}
	for _, k := range keys {
		server := p.Route(k.hashed, failed)
		groups[server] = append(groups[server], k)
	}
	errs := make([]error, len(p.Nodes))
	var servers sync.WaitGroup
	for server, group := range groups {
		if slices.Contains(failed, server) {
			errs[server] = cause
			continue
		}
		servers.Go(func() {
			err := m.fromNode(ctx, p.Nodes[server], group)
			if errors.Is(err, ErrUnavailable) {
				err = m.fromPool(ctx, p, group, append(slices.Clip(failed), server), err)
			}
			errs[server] = err
		})
	}
	servers.Wait()
	return errors.Join(errs...)
}

func (m *multiGet) fromNode(ctx context.Context, node *wire.Node, keys []wantedKey) error {
	const keysPerCommand = 200
	for chunk := range slices.Chunk(keys, keysPerCommand) {
		var sent []string
		askedAs := make(map[string][]string, len(chunk)) // cleaning can make two keys one
		for _, k := range chunk {
			if askedAs[k.sent] == nil {
				sent = append(sent, k.sent)
			}
			askedAs[k.sent] = append(askedAs[k.sent], k.key)
		}
		reply, err := node.Do(ctx, wire.Get(sent...))
		if err != nil {
			return err
		}
		m.mu.Lock()
		for _, stored := range reply.Items {
			for _, key := range askedAs[stored.Key] {
				m.items[key] = m.client.itemOf(key, stored)
			}
		}
		m.mu.Unlock()
	}
	return nil
}
