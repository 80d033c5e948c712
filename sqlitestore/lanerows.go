package sqlitestore

var (
	loadLanes = newBulk("SELECT id, key, record FROM (VALUES {(?,?)}) CROSS JOIN lanes ON part = column1 AND key = column2")
	saveLanes = newBulk("INSERT OR FAIL INTO lanes VALUES {(?,?,?,?)} ON CONFLICT (id) DO UPDATE SET record = excluded.record")
	dropLanes = newBulk("DELETE FROM lanes WHERE id IN ({?})")
)

// maxKeptLanes bounds the memory of keptLanes to about ten megabytes.
const maxKeptLanes = 8192

// keptLanes are the lanes that the writer wrote last, which spares most calls
// from reading them. It is emptied when a call fails or another process writes.
type keptLanes map[laneName]*lane

type laneName struct {
	part int64
	key  string
}

// loadLanes reads at once the lanes that the call is about to ask for.
func (p *partition) loadLanes(keys ...string) {
	var args []any
	for _, key := range keys {
		if key == "" || p.lanes[key] != nil {
			continue
		}
		l := p.kept[laneName{p.id, key}]
		if l == nil {
			l, args = &lane{key: key}, append(args, p.id, key)
		}
		p.lanes[key] = l
	}
	p.queryBulk(loadLanes, args, func(r row) {
		l := p.lanes[r.text(1)]
		l.id = r.int(0)
		unpack(r.bytes(2), l.fields)
	})
}

func (p *partition) loadLanesOf(jobs []*job) {
	keys := make([]string, len(jobs))
	for i, j := range jobs {
		keys[i] = j.spec.Key
	}
	p.loadLanes(keys...)
}

// lane returns a key's lane, which may be empty, or nil for no key.
func (p *partition) lane(key string) *lane {
	if l := p.lanes[key]; l != nil || key == "" {
		return l
	}
	p.loadLanes(key)
	return p.lanes[key]
}

// lanesAfter returns up to limit lanes in order of key.
func (p *partition) lanesAfter(key string, limit int) (lanes []*lane) {
	p.flushLanes()
	keys := p.texts(limit, "SELECT key FROM lanes WHERE part = ? AND key > ? ORDER BY key", p.id, key)
	p.loadLanes(keys...)
	for _, key := range keys {
		lanes = append(lanes, p.lanes[key])
	}
	return lanes
}

// touchLane marks a lane to be written.
func (p *partition) touchLane(l *lane) {
	p.willWrite()
	if !l.changed {
		l.changed = true
		p.changedLanes = append(p.changedLanes, l)
	}
}

func (p *partition) flushLanes() {
	var dropped []any
	var lastID int64
	saved := make([]any, 0, 4*len(p.changedLanes))
	for _, l := range p.changedLanes {
		if l.changed = false; l.unfinished() == 0 && !l.halted() {
			if l.id != 0 {
				dropped, l.id = append(dropped, l.id), 0
				delete(p.kept, laneName{p.id, l.key})
			}
			continue
		}
		if l.id == 0 {
			if lastID == 0 {
				lastID = p.one("SELECT max(id) FROM lanes").int(0)
			}
			lastID++
			l.id = lastID
		}
		saved = append(saved, l.id, p.id, l.key, p.packer.pack(l.fields))
		if len(p.kept) >= maxKeptLanes {
			clear(p.kept)
		}
		p.kept[laneName{p.id, l.key}] = l
	}
	p.changedLanes = p.changedLanes[:0]
	p.execBulk(dropLanes, dropped)
	p.execBulk(saveLanes, saved)
}
