package sqlitestore

import "github.com/onelane-go/onelane/internal/store"

// Request ids and deduplication ids. Each is freed only by the job that it names.

func idOf(r row, column int) (id store.ID) {
	copy(id[:], r.bytes(column))
	return id
}

func (p *partition) freeRequest(j *job) {
	if j.spec.RequestID != "" {
		p.exec("DELETE FROM requests WHERE part = ? AND key = ? AND id = ? AND job = ?", p.id, j.spec.Key, j.spec.RequestID, j.id[:])
	}
}

// dedupOwner returns who owns a job's dedup id, if anyone does. A throttle
// may outlive its owner, so for one only the id is returned.
func (p *partition) dedupOwner(spec *store.Spec) (store.ID, *job) {
	if spec.DedupID == "" {
		return store.ID{}, nil
	}
	r := p.one("SELECT job, expires FROM dedups WHERE part = ? AND key = ? AND id = ?", p.id, spec.Key, spec.DedupID)
	switch {
	case r == nil:
	case r.int(1) > p.now:
		return idOf(r, 0), nil
	case r.int(1) == 0:
		if owner := p.mendDedup(spec.Key, spec.DedupID, idOf(r, 0)); owner != nil {
			return owner.id, owner
		}
	}
	return store.ID{}, nil
}

// takeDedup makes a job the owner of its dedup id, until a time if that is not zero.
func (p *partition) takeDedup(j *job, expires int64) {
	p.exec("REPLACE INTO dedups VALUES (?, ?, ?, ?, ?)", p.id, j.spec.Key, j.spec.DedupID, j.id[:], orNull(expires))
}

func (p *partition) freeDedup(j *job) {
	if j.spec.DedupID != "" {
		p.exec("DELETE FROM dedups WHERE part = ? AND key = ? AND id = ? AND job = ?", p.id, j.spec.Key, j.spec.DedupID, j.id[:])
	}
}

// forgetIDs drops a batch of the rows of requests or dedups that have run out,
// and reports whether there may be more.
func (p *partition) forgetIDs(table string) bool {
	old := p.all(batchSize, "SELECT key, id FROM "+table+" INDEXED BY "+table+"_by_expiry WHERE part = ? AND expires <= ?", p.id, p.now)
	remove := "DELETE FROM " + table + " WHERE part = ? AND key = ? AND id = ?"
	for _, r := range old {
		p.exec(remove, p.id, r[0], r[1])
	}
	return len(old) == batchSize
}
