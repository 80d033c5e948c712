package sqlitestore

import (
	"bytes"

	"github.com/onelane-go/onelane/internal/store"
)

// scope is a set of keys with a default policy, overrides and pacing history,
// as one call sees it. A partition is one; its name says what kind it is.
type scope struct {
	*tx
	name string
	id   int64 // zero, which matches no row, until the scope is first written

	settings  store.Fields
	revision  int64 // counts changes to settings
	overrides int64 // how many keys have a policy of their own

	// complete makes one policy of the settings and a key's overrides.
	complete func(settings, overrides store.Fields) store.Fields

	ownerFields func(*codec)
	stored      []byte
	policies    map[string]*policy
	paces       map[string]*pace
}

// policy is what is in force for a key.
type policy struct {
	overrides    store.Fields
	concurrency  int
	paused, halt bool
	maxBacklog   int
	mode         string // of a gate
	limits
}

// openScope loads a scope, and with it whatever else its owner keeps in its row.
func (t *tx) openScope(name string, ownerFields func(*codec)) *scope {
	s := &scope{tx: t, name: name, complete: store.Fields.Patched, ownerFields: ownerFields, policies: map[string]*policy{}, paces: map[string]*pace{}}
	if r := t.one("SELECT id, record FROM scopes WHERE name = ?", name); r != nil {
		s.id, s.stored = r.int(0), r.bytes(1)
		unpack(s.stored, s.fields)
	} else {
		s.stored = pack(s.fields)
	}
	return s
}

func (s *scope) fields(c *codec) {
	c.settings(&s.settings)
	number(c, &s.revision, &s.overrides)
	s.ownerFields(c)
}

// create gives the scope an id, which rows of other tables need.
func (s *scope) create() {
	if s.id == 0 {
		s.exec("INSERT INTO scopes (name, record) VALUES (?, ?)", s.name, s.stored)
		s.id = s.one("SELECT last_insert_rowid()").int(0)
	}
}

// save writes the scope's row, if it has changed.
func (s *scope) save() {
	if record := pack(s.fields); !bytes.Equal(record, s.stored) {
		s.create()
		s.exec("UPDATE scopes SET record = ? WHERE id = ?", record, s.id)
		s.stored = record
	}
}

// policy returns a key's policy. The empty key has the default one.
func (s *scope) policy(key string) *policy {
	if s.overrides == 0 {
		key = ""
	}
	known := s.policies[key]
	if known != nil {
		return known
	}
	if key == "" {
		known = s.newPolicy(nil)
	} else if r := s.one("SELECT record FROM policies WHERE scope = ? AND key = ?", s.id, key); r != nil {
		var overrides store.Fields
		unpack(r.bytes(0), func(c *codec) { c.settings(&overrides) })
		known = s.newPolicy(overrides)
	} else {
		known = s.policy("")
	}
	s.policies[key] = known
	return known
}

func (s *scope) newPolicy(overrides store.Fields) *policy {
	f := s.complete(s.settings, overrides)
	return &policy{
		overrides:   overrides,
		concurrency: int(f.Int(store.Concurrency, 1)),
		paused:      f.Int(store.Paused, 0) != 0,
		halt:        f.Int(store.Halt, 0) != 0,
		maxBacklog:  int(f.Int(store.MaxBacklog, 0)),
		mode:        f[store.Mode],
		limits: limits{
			rate:     f.Int(store.RateCount, 0),
			window:   f.Int(store.RateWindow, 0),
			minDelay: f.Duration(store.MinDelay, 0),
			maxDelay: f.Duration(store.MaxDelay, 0),
		},
	}
}

// configure patches a key's overrides, or the settings if the key is empty.
func (s *scope) configure(key string, patch store.Fields) {
	if key == "" {
		s.settings = s.settings.Patched(patch)
		s.revision++
		clear(s.policies)
		return
	}
	old := s.policy(key).overrides
	if len(old) > 0 {
		s.overrides--
	}
	if patched := old.Patched(patch); len(patched) > 0 {
		s.overrides++
		s.exec("REPLACE INTO policies VALUES (?, ?, ?)", s.id, key, pack(func(c *codec) { c.settings(&patched) }))
	} else {
		s.exec("DELETE FROM policies WHERE scope = ? AND key = ?", s.id, key)
	}
	delete(s.policies, key)
	s.exec("UPDATE paces SET review_at = 0 WHERE scope = ? AND key = ?", s.id, key)
}
