package memcache

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onelane-go/onelane/php/internal/wire"
)

// Flush empties every server, whatever the prefix. That includes any sessions on them.
func (c *Client) Flush(ctx context.Context) error {
	_, err := askAll(ctx, c, wire.Flush(), func(wire.Reply) bool { return true })
	return err
}

// Version returns each server's version by its address. Like the statistics, it
// returns the answers that came along with the errors of the other servers.
func (c *Client) Version(ctx context.Context) (map[string]string, error) {
	return askAll(ctx, c, wire.Version(), func(r wire.Reply) string { return r.Version })
}

// Stats returns each server's general statistics by its address.
func (c *Client) Stats(ctx context.Context) (map[string]map[string]string, error) {
	return c.stats(ctx, "")
}

// ItemStats returns each server's "stats items" by its address.
func (c *Client) ItemStats(ctx context.Context) (map[string]map[string]string, error) {
	return c.stats(ctx, "items")
}

// SlabStats returns each server's "stats slabs" by its address.
func (c *Client) SlabStats(ctx context.Context) (map[string]map[string]string, error) {
	return c.stats(ctx, "slabs")
}

func (c *Client) stats(ctx context.Context, group string) (map[string]map[string]string, error) {
	return askAll(ctx, c, wire.Stats(group), func(r wire.Reply) map[string]string {
		if r.Stats == nil {
			return map[string]string{}
		}
		return r.Stats
	})
}

// nodes lists each address once, even if the pool repeats it.
func (c *Client) nodes() (nodes []*wire.Node) {
	for _, node := range c.pool.Load().Nodes {
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func askAll[T any](ctx context.Context, c *Client, command wire.Command, result func(wire.Reply) T) (map[string]T, error) {
	nodes := c.nodes()
	replies, errs := make([]wire.Reply, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { replies[i], errs[i] = node.Do(ctx, command) })
	}
	asking.Wait()
	results := map[string]T{}
	for i, node := range nodes {
		if errs[i] == nil {
			results[node.Addr] = result(replies[i])
		}
	}
	return results, wrap(errors.Join(errs...))
}

// KeyInfo describes a stored item.
type KeyInfo struct {
	// Key is without the prefix.
	Key string `json:"key"`
	// Server is the address of the server that has it.
	Server string `json:"server"`
	// Size is the memory that it takes, in bytes.
	Size int `json:"size"`
	// Expires is zero if it never does.
	Expires time.Time `json:"expires,omitzero"`
}

// Keys streams the keys that have the client's prefix, one server after another.
// A server that fails yields an error, and the listing goes on with the next.
// Keys that change meanwhile may be left out.
func (c *Client) Keys(ctx context.Context) iter.Seq2[KeyInfo, error] {
	return func(yield func(KeyInfo, error) bool) {
		sample, _, _ := c.config.prepare("k") // New has checked it
		prefix := sample[:min(len(sample), len(c.config.Prefix))]
		more := true
		for _, node := range c.nodes() {
			err := node.Keys(ctx, func(info wire.KeyInfo) bool {
				if key, ok := strings.CutPrefix(info.Key, prefix); ok {
					more = yield(KeyInfo{Key: key, Server: node.Addr, Size: info.Size, Expires: info.Expires}, nil)
				}
				return more
			})
			if !more || err != nil && (!yield(KeyInfo{Server: node.Addr}, wrap(err)) || ctx.Err() != nil) {
				return
			}
		}
	}
}
