package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/onelane-go/onelane/php/internal/placement"
	"github.com/onelane-go/onelane/php/internal/wire"
	"github.com/onelane-go/onelane/php/memcache"
)

// memcacheHandler keeps copies of a session, each with a lock beside it. The
// lock is a counter: whoever takes it from 0 to 1, or creates it, holds it.
type memcacheHandler struct {
	cache
	redundancy int
}

func newMemcache(ini *settings) backend {
	h := &memcacheHandler{redundancy: max(ini.number("memcache.session_redundancy", 2, 0, 1000), 1), cache: cache{
		prefix:   placement.CleanKey(ini.text("memcache.session_prefix_static_key", "")),
		codec:    memcache.ExtMemcacheCodec{CompressFrom: cmp.Or(ini.number("memcache.compress_threshold", 20000, 0, 1<<31-1), -1)},
		lifetime: ini.lifetime(1),
		lockFor:  ini.seconds("memcache.lock_timeout", 15, 1),
	}}
	if name := "memcache.session_prefix_host_key"; ini.flag(name, false) {
		ini.fail(name, errors.New("leave it off here, and add the site's host name to memcache.session_prefix_static_key"))
	}
	h.connect(ini, placement.Rules{
		Extension: placement.Memcache,
		Strategy:  ini.text("memcache.hash_strategy", ""),
		Hash:      ini.text("memcache.hash_function", ""),
	}, cmp.Or(ini.text("memcache.session_save_path", ""), ini.text("session.save_path", "")))
	return h
}

func (h *memcacheHandler) copies(id string) []int { return h.pool.Copies(h.prefix+id, h.redundancy) }

func (h *memcacheHandler) read(ctx context.Context, id string) ([]byte, error) {
	return h.dataOf(h.firstCopy(ctx, h.copies(id), id))
}

func (h *memcacheHandler) touch(ctx context.Context, id string) error {
	return h.touchCopies(ctx, h.copies(id), id)
}

// tryLock locks one copy after another until it finds the session.
func (h *memcacheHandler) tryLock(ctx context.Context, id string) (lock, error) {
	l := h.newLock(id)
	l.copies, l.main = h.copies(id), -1
	var held []int
	l.unlock = func(ctx context.Context) { _ = h.onCopies(ctx, held, h.setLock("set", id, "0")) }
	var errs []error
	for _, server := range l.copies {
		err := h.lockCopy(ctx, h.pool.Nodes[server], id)
		if err == nil {
			held = append(held, server)
			l.item, err = h.get(ctx, server, id)
		}
		switch {
		case unreachable(err):
			errs = append(errs, err)
		case errors.Is(err, ErrLocked):
			l.release(ctx)
			return nil, err
		case err != nil:
			l.release(ctx)
			return nil, wrap(err)
		case l.main < 0:
			l.main, l.onMain = server, l.item
		}
		if l.item != nil {
			break
		}
	}
	return l, allFailed(errs, l.copies)
}

func (h *memcacheHandler) lockKey(id string) string { return h.prefix + id + ".lock" }

func (h *memcacheHandler) setLock(verb, id, count string) wire.Command {
	const intFlags = 0x300
	return wire.Store(verb, wire.Item{Key: h.lockKey(id), Value: []byte(count), Flags: intFlags}, h.lockExpiry())
}

func (h *memcacheHandler) lockCopy(ctx context.Context, node *wire.Node, id string) error {
	reply, err := node.Do(ctx, wire.Count("incr", h.lockKey(id), 1))
	switch {
	case errors.Is(err, wire.ErrNotFound):
		_, err = node.Do(ctx, h.setLock("add", id, "1"))
	case err == nil && reply.Number == 1:
		// The counter has only what is left of the expiry from its last release.
		_, err = node.Do(ctx, wire.Touch(h.lockKey(id), h.lockExpiry()))
	case err == nil:
		return ErrLocked
	}
	if errors.Is(err, wire.ErrNotStored) || errors.Is(err, wire.ErrNotFound) {
		return ErrLocked
	}
	return err
}
