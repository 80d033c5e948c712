package sqlitestore

import (
	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
)

var (
	selectLanes = newSetQuery("SELECT id, key, record FROM (VALUES {(?)}) CROSS JOIN lanes ON part = ? AND key = column1")
	putLanes    = newSetQuery("INSERT OR FAIL INTO lanes VALUES {(?,?,?,?)} ON CONFLICT (id) DO UPDATE SET record = excluded.record")
	deleteLanes = newSetQuery("DELETE FROM lanes WHERE id IN ({?})")

	selectChunks = newSetQuery(`SELECT key, last_turn, record FROM (VALUES {(?,?,?)}) CROSS JOIN backlogs
		ON part = ? AND key = column1 AND last_turn >= column2 AND last_turn <= coalesce(
			(SELECT min(last_turn) FROM backlogs WHERE part = ? AND key = column1 AND last_turn >= column3), column3)`)
	putChunks      = newSetQuery("REPLACE INTO backlogs VALUES {(?,?,?,?)}")
	deleteChunks   = newSetQuery("DELETE FROM backlogs WHERE part = ? AND (key, last_turn) IN (SELECT * FROM (VALUES {(?,?)}))")
	deleteChunksOf = newSetQuery("DELETE FROM backlogs WHERE part = ? AND key IN ({?})")

	putPacedLanes    = newSetQuery("REPLACE INTO paced_lanes VALUES {(?,?,?)}")
	deletePacedLanes = newSetQuery("DELETE FROM paced_lanes WHERE part = ? AND (until, key) IN (SELECT * FROM (VALUES {(?,?)}))")
)

func (p *partitionTables) Lanes(keys []string) (lanes []*rules.Lane) {
	if p.kept != nil {
		lanes, keys = p.kept.lanes.get(p.id, keys)
	}
	return append(lanes, querySet(p.tx, selectLanes, keys, itself, func(r row) *rules.Lane {
		l := &rules.Lane{RowID: r.int(0), Key: r.text(1)}
		packed.Unpack(r.bytes(2), packed.Lane, l)
		return l
	}, p.id)...)
}

func (p *partitionTables) LaneKeys(after string, limit int) []string {
	return p.texts(limit, "SELECT key FROM lanes WHERE part = ? AND key > ? ORDER BY key", p.id, after)
}

func (p *partitionTables) writeLanes(edits rules.Edits[*rules.Lane]) {
	var lastID int64
	for _, l := range edits.Put {
		if l.RowID == 0 {
			if lastID == 0 {
				lastID = p.one("SELECT max(id) FROM lanes").int(0)
			}
			lastID++
			l.RowID = lastID
		}
		p.kept.lanes.put(p.id, l.Key, l)
	}
	for _, l := range edits.Delete {
		p.kept.lanes.drop(p.id, l.Key)
	}
	execSet(p.tx, deleteLanes, edits.Delete, func(args []any, l *rules.Lane) []any { return append(args, l.RowID) })
	execSet(p.tx, putLanes, edits.Put, func(args []any, l *rules.Lane) []any {
		return append(args, l.RowID, p.id, l.Key, packed.Pack(&p.packer, packed.Lane, l))
	})
}

func (p *partitionTables) Chunks(ranges []rules.TurnRange) []*rules.Chunk {
	turns := func(args []any, r rules.TurnRange) []any { return append(args, r.Key, r.From, r.Through) }
	return querySet(p.tx, selectChunks, ranges, turns, func(r row) *rules.Chunk {
		chunk := &rules.Chunk{Key: r.text(0), LastTurn: r.int(1)}
		packed.Unpack(r.bytes(2), packed.Entries, &chunk.Entries)
		return chunk
	}, p.id, p.id)
}

func (p *partitionTables) writeChunks(c *rules.PartitionChanges) {
	execSet(p.tx, deleteChunksOf, c.DropChunksOf, itself, p.id)
	execSet(p.tx, deleteChunks, c.Chunks.Delete, func(args []any, chunk *rules.Chunk) []any {
		return append(args, chunk.Key, chunk.LastTurn)
	}, p.id)
	execSet(p.tx, putChunks, c.Chunks.Put, func(args []any, chunk *rules.Chunk) []any {
		return append(args, p.id, chunk.Key, chunk.LastTurn, packed.Pack(&p.packer, packed.Entries, &chunk.Entries))
	})
}

func (p *partitionTables) PacedLanes(now int64, limit int) []rules.PacedLane {
	return queryFirst(p.tx, limit, func(r row) rules.PacedLane { return rules.PacedLane{Key: r.text(0), Until: r.int(1)} },
		"SELECT key, until FROM paced_lanes WHERE part = ? AND until <= ? ORDER BY until, key", p.id, now)
}

func (p *partitionTables) writePacedLanes(edits rules.Edits[rules.PacedLane]) {
	execSet(p.tx, deletePacedLanes, edits.Delete, func(args []any, l rules.PacedLane) []any { return append(args, l.Until, l.Key) }, p.id)
	execSet(p.tx, putPacedLanes, edits.Put, func(args []any, l rules.PacedLane) []any { return append(args, p.id, l.Until, l.Key) })
}
