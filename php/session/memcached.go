package session

import (
	"context"
	"errors"

	"github.com/onelane-go/onelane/php/internal/placement"
	"github.com/onelane-go/onelane/php/internal/wire"
	"github.com/onelane-go/onelane/php/memcache"
)

// memcachedHandler keeps a session on one server and its replicas on those that
// follow. The lock is an item of its own, usually on another server.
type memcachedHandler struct {
	cache
	replicas int
}

func newMemcached(ini *settings) backend {
	h := &memcachedHandler{cache: cache{
		prefix:   ini.text("memcached.sess_prefix", "memc.sess.key."),
		codec:    memcache.ExtMemcachedCodec{CompressFrom: -1},
		lifetime: ini.lifetime(0),
		lockFor:  ini.lockLifetime("memcached.sess_lock_expire"),
	}}
	if ini.flag("memcached.sess_binary_protocol", true) {
		h.replicas = ini.number("memcached.sess_number_of_replicas", 0, 0, 1000)
	}
	if name := "memcached.sess_sasl_username"; ini.text(name, "") != "" {
		ini.fail(name, errors.New("SASL is not supported"))
	}
	rules := placement.Rules{Extension: placement.Memcached, Failover: ini.flag("memcached.sess_remove_failed_servers", false)}
	if ini.flag("memcached.sess_consistent_hash", true) {
		rules.Strategy = choose(ini, "memcached.sess_consistent_hash_type", "ketama",
			map[string]string{"ketama": "ketama", "ketama_weighted": "ketama_weighted"})
	}
	h.connect(ini, rules, ini.text("session.save_path", ""))
	return h
}

// copies lists a session's server and then its replicas.
func (h *memcachedHandler) copies(first int) (servers []int) {
	for i := range min(h.replicas+1, len(h.pool.Nodes)) {
		servers = append(servers, (first+i)%len(h.pool.Nodes))
	}
	return servers
}

// find reads the session from its server, or else from a replica.
func (h *memcachedHandler) find(ctx context.Context, l *cacheLock) error {
	reply, main, err := h.pool.Do(ctx, l.id, wire.Get(h.prefix+l.id))
	l.main, l.copies = main, h.copies(main)
	if len(reply.Items) > 0 {
		l.onMain, l.item = &reply.Items[0], &reply.Items[0]
		return nil
	}
	if err == nil || unreachable(err) {
		l.item, _ = h.firstCopy(ctx, l.others(), l.id) // what counts is whether the main server answered
	}
	return wrap(err)
}

func (h *memcachedHandler) read(ctx context.Context, id string) ([]byte, error) {
	l := h.newLock(id)
	err := h.find(ctx, l)
	return h.dataOf(l.item, err)
}

func (h *memcachedHandler) touch(ctx context.Context, id string) error {
	_, main, err := h.pool.Do(ctx, id, wire.Touch(h.prefix+id, wire.ExpiryOf(h.lifetime)))
	if replicas := h.copies(main)[1:]; len(replicas) > 0 && h.touchCopies(ctx, replicas, id) == nil {
		return nil
	}
	if errors.Is(err, wire.ErrNotFound) {
		return ErrNotFound
	}
	return wrap(err)
}

func (h *memcachedHandler) tryLock(ctx context.Context, id string) (lock, error) {
	l, key := h.newLock(id), "lock."+id
	_, server, err := h.pool.Do(ctx, key, wire.Store("add", wire.Item{Key: h.prefix + key, Value: []byte("1")}, h.lockExpiry()))
	if errors.Is(err, wire.ErrNotStored) {
		return nil, ErrLocked
	}
	if err != nil {
		return nil, wrap(err)
	}
	l.unlock = func(ctx context.Context) { _ = h.onCopies(ctx, []int{server}, wire.Delete(h.prefix+key)) }
	if err := h.find(ctx, l); err != nil {
		l.release(ctx)
		return nil, err
	}
	return l, nil
}
