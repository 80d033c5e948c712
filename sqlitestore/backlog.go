package sqlitestore

import (
	"iter"
	"slices"
)

// chunkSize is how many entries of a backlog are kept together.
const chunkSize = 16

// backlog is the jobs of a lane that have not started, in order of turn. The
// lane's row holds both ends, and the backlogs table the chunks between them,
// so most jobs join and leave without a write to any other page.
type backlog struct {
	size        int
	first, last []entry // first is empty only if the whole backlog is
}

func (b *backlog) hasChunks() bool { return b.size > len(b.first)+len(b.last) }

const selectChunks = "SELECT last_turn, record FROM backlogs WHERE part = ? AND key = ? AND last_turn >= ? ORDER BY last_turn"

func chunkOf(r row) (chunk []entry) {
	unpack(r.bytes(1), func(c *codec) { entries(c, &chunk) })
	return chunk
}

func (p *partition) saveChunk(l *lane, lastTurn int64, chunk []entry) {
	if len(chunk) == 0 {
		p.exec("DELETE FROM backlogs WHERE part = ? AND key = ? AND last_turn = ?", p.id, l.key, lastTurn)
		return
	}
	p.exec("REPLACE INTO backlogs VALUES (?, ?, ?, ?)", p.id, l.key, lastTurn, pack(func(c *codec) { entries(c, &chunk) }))
}

func (p *partition) pushBacklog(l *lane, e entry) {
	b := &l.backlog
	if b.size == len(b.first) && b.size < chunkSize {
		b.first = append(b.first, e)
	} else if b.last = append(b.last, e); len(b.last) == chunkSize {
		if b.size < len(b.first)+chunkSize { // its first chunk: any other was left by a lane that is gone
			p.exec("DELETE FROM backlogs WHERE part = ? AND key = ?", p.id, l.key)
		}
		p.saveChunk(l, e.turn, b.last)
		b.last = nil
	}
	b.size++
}

// dropBacklog takes an entry out of the backlog, if it is there.
func (p *partition) dropBacklog(l *lane, e entry) {
	b := &l.backlog
	drop := func(from *[]entry) bool {
		i := slices.IndexFunc(*from, e.is)
		if i >= 0 {
			*from = slices.Delete(*from, i, i+1)
			b.size--
		}
		return i >= 0
	}
	if !drop(&b.first) && !drop(&b.last) {
		if r := p.one(selectChunks, p.id, l.key, e.turn); r != nil {
			if chunk := chunkOf(r); drop(&chunk) {
				p.saveChunk(l, r.int(0), chunk)
			}
		}
	}
	if len(b.first) == 0 {
		p.refillBacklog(l)
	}
}

func (e entry) is(other entry) bool { return e.seq == other.seq && e.turn == other.turn }

func (p *partition) refillBacklog(l *lane) {
	b := &l.backlog
	if b.hasChunks() {
		if r := p.one(selectChunks, p.id, l.key, 0); r != nil {
			b.first = chunkOf(r)
			p.saveChunk(l, r.int(0), nil)
			return
		}
	}
	*b = backlog{size: len(b.last), first: b.last}
}

// entriesAfter yields the lane's jobs in order, from the first with a later turn. The loop must not write.
func (p *partition) entriesAfter(l *lane, turn int64) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		all := func(chunk []entry) bool {
			return !slices.ContainsFunc(chunk, func(e entry) bool { return e.turn > turn && !yield(e) })
		}
		if !all(l.started) || !all(l.backlog.first) {
			return
		}
		if l.backlog.hasChunks() {
			for r := range p.each(selectChunks, p.id, l.key, turn+1) {
				if !all(chunkOf(r)) {
					return
				}
			}
		}
		all(l.backlog.last)
	}
}

// firstEntries returns up to limit of the lane's jobs that have a later turn.
func (p *partition) firstEntries(l *lane, turn int64, limit int) []entry {
	var found []entry
	for e := range p.entriesAfter(l, turn) {
		if found = append(found, e); len(found) >= limit {
			break
		}
	}
	return found
}
