package pgstore

import (
	"maps"
	"slices"
	"time"

	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
)

// A lane that empties keeps its row for a while. To learn that a key has no row
// takes a walk over all its dead ones, of which an open snapshot keeps one for each job.
const (
	maxIdleLanes = 2048 // in a partition
	idleLaneTime = int64(time.Minute / time.Microsecond)
)

const newestLane = "key = u.key ORDER BY generation DESC LIMIT 1"

func lanesOf(scopeID string) string {
	return forEach("key", "SELECT key, writes, idle_since, record, ctid FROM onelane.lanes WHERE scope = "+scopeID+" AND "+newestLane)
}

var (
	selectLanes = newStatement(lanesOf("$1"))
	insertLanes = newStatement("INSERT INTO onelane.lanes SELECT $1, key, writes / 16, writes, idle_since, record FROM " + given("key, writes, idle_since, record"))
	updateLanes = newStatement(updateEach("lanes", "key, writes, idle_since, record", "key", newestLane,
		"(generation, writes, idle_since, record) = (u.writes / 16, u.writes, u.idle_since, u.record)"))
	deleteLanes = newStatement(deleteEach("lanes", "key", newestLane))

	// walkLanes steps from key to key, and so past their dead rows. It stops at a number of lanes that are not idle.
	walkLanes = newStatement(`WITH RECURSIVE walk (key, idle_since, busy) AS (
			SELECT $2, NULL::bigint, 0::bigint
			UNION ALL
			SELECT next.key, next.idle_since, busy + (next.idle_since = 0)::int FROM walk, LATERAL (
				SELECT key, idle_since FROM onelane.lanes WHERE scope = $1 AND key > walk.key ORDER BY key, generation DESC LIMIT 1) AS next
			WHERE busy < $3)
		SELECT key, idle_since FROM walk WHERE idle_since <= $4`)
)

// laneRow is zero for a key that has none.
type laneRow struct {
	key               string
	writes, idleSince int64
	lane              *rules.Lane // nil unless it is busy
	location          location
}

func (p *partitionTables) laneCells(c *cells, r laneRow) {
	var record []byte
	if r.lane != nil {
		record = packed.Pack(&p.packer, packed.Lane, r.lane)
	}
	c.text(r.key).int(r.writes).int(r.idleSince).bytes(record)
}

// askForLanes queues the reading of those lanes that are not at hand.
func (p *partitionTables) askForLanes(keys []string) {
	var missing []string
	for _, key := range keys {
		if _, known := p.kept.lanes[key]; !known && key != "" {
			p.kept.lanes[key], missing = laneRow{}, append(missing, key)
		}
	}
	if len(missing) > 0 && p.scope.id != 0 {
		p.ask(selectLanes, p.receiveLanes, batchArgs(p.scope.id, missing, textCell)...)
	}
}

func (p *partitionTables) receiveLanes(rows []row) {
	for _, r := range rows {
		l := laneRow{key: r.text(0), writes: r.int(1), idleSince: r.int(2), location: location{read: r.tid(4)}}
		if l.idleSince == 0 {
			l.lane = &rules.Lane{Key: l.key}
			packed.Unpack(r.bytes(3), packed.Lane, l.lane)
		}
		p.kept.lanes[l.key] = l
	}
}

func (p *partitionTables) Lanes(keys []string) []*rules.Lane {
	p.askForLanes(keys)
	p.flush()
	lanes := make([]*rules.Lane, 0, len(keys))
	for _, key := range keys {
		if l := p.kept.lanes[key].lane; l != nil {
			lanes = append(lanes, l)
		}
	}
	return lanes
}

func (p *partitionTables) LaneKeys(after string, limit int) (keys []string) {
	for _, r := range query(p.conn, walkLanes, wholeRow, p.scope.id, after, limit, max(p.now-idleLaneTime, 0)) {
		if r.int(1) == 0 {
			keys = append(keys, r.text(0))
		} else {
			p.staleLanes[r.text(0)] = true
		}
	}
	return keys
}

func (p *partitionTables) writeLanes(edits rules.Edits[*rules.Lane]) {
	var inserted []laneRow
	updated := make([]laneRow, 0, len(edits.Put))
	var deleted []string
	put := func(key string, idleSince int64, lane *rules.Lane) {
		old := p.kept.lanes[key]
		l := laneRow{key, old.writes + 1, idleSince, lane, old.location}
		if old.writes == 0 {
			l.writes = p.scope.writes + 1 // more than any earlier row of the key had
			inserted, p.kept.lanes[key] = append(inserted, l), l
		} else {
			updated = append(updated, l)
		}
		if old.idleSince != 0 {
			p.scope.idleLanes--
		}
		delete(p.staleLanes, key)
	}
	for _, l := range edits.Put {
		put(l.Key, 0, l)
	}
	for _, l := range edits.Delete {
		if p.scope.idleLanes < maxIdleLanes {
			put(l.Key, max(p.now, 1), nil)
			p.scope.idleLanes++
		} else {
			deleted = append(deleted, l.Key)
		}
	}
	p.deleteLanes(deleted)
	sendUpdates(p.tx, updateLanes, updated, func(c *cells, l laneRow, to location) (from location) {
		p.laneCells(c, l)
		from, l.location = l.location, to
		p.kept.lanes[l.key] = l
		return from
	})
	sendBatch(p.tx, insertLanes, inserted, p.laneCells)
}

func (p *partitionTables) deleteLanes(keys []string) {
	for _, key := range keys {
		delete(p.kept.lanes, key)
	}
	sendBatch(p.tx, deleteLanes, keys, textCell)
}

// dropStaleLanes deletes those that a walk has passed.
func (p *partitionTables) dropStaleLanes() {
	if len(p.staleLanes) > 0 {
		p.deleteLanes(slices.Collect(maps.Keys(p.staleLanes)))
		p.scope.idleLanes -= int64(len(p.staleLanes))
		p.scope.changed = true
	}
}
