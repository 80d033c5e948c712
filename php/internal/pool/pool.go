// Package pool joins placement to connections, for the cache client and the session store.
package pool

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/onelane-go/onelane/php/internal/placement"
	"github.com/onelane-go/onelane/php/internal/wire"
)

// Pool is a fixed list of servers. Nodes[i] serves Servers[i].
type Pool struct {
	*placement.Map
	Nodes []*wire.Node

	options wire.Options
}

// New connects to nothing. Options left zero take their defaults, except RetryInterval.
func New(rules placement.Rules, servers []placement.Server, options wire.Options) (*Pool, error) {
	options.Timeout = cmp.Or(options.Timeout, time.Second)
	options.DialTries = cmp.Or(options.DialTries, 5)
	options.DialPause = cmp.Or(options.DialPause, 10*time.Millisecond)
	options.Conns = cmp.Or(options.Conns, 2)
	return (&Pool{Map: &placement.Map{Rules: rules}, options: options}).WithServers(servers)
}

// WithServers returns a pool with the same rules, which shares the nodes of the servers that stay.
func (p *Pool) WithServers(servers []placement.Server) (*Pool, error) {
	m, err := placement.New(p.Rules, servers)
	if err != nil {
		return nil, err
	}
	nodes := map[string]*wire.Node{}
	for _, node := range p.Nodes {
		nodes[node.Addr] = node
	}
	next := &Pool{Map: m, options: p.options}
	for _, s := range m.Servers {
		network, addr := s.Dial()
		if nodes[addr] == nil {
			nodes[addr] = wire.NewNode(network, addr, p.options)
		}
		next.Nodes = append(next.Nodes, nodes[addr])
	}
	return next, nil
}

// Close closes the nodes, except those to keep.
func (p *Pool) Close(keep ...*wire.Node) {
	for _, node := range p.Nodes {
		if !slices.Contains(keep, node) {
			node.Close()
		}
	}
}

// Route is key's server, avoiding those that are marked down or that failed this caller.
func (p *Pool) Route(key string, failed []int) int {
	return p.Find(key, func(i int) bool { return p.Nodes[i].Down() || slices.Contains(failed, i) })
}

// Do sends a command to key's server, failing over for as long as that is safe
// and the rules allow. It returns the last server that it tried.
func (p *Pool) Do(ctx context.Context, key string, command wire.Command) (reply wire.Reply, server int, err error) {
	var failed []int
	for server = p.Route(key, nil); ; {
		reply, err = p.Nodes[server].Do(ctx, command)
		if err == nil || !errors.Is(err, wire.ErrUnavailable) {
			return reply, server, err
		}
		failed = append(failed, server)
		next := p.Route(key, failed)
		if slices.Contains(failed, next) {
			return reply, server, err
		}
		server = next
	}
}
