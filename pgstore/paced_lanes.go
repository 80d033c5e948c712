package pgstore

import "github.com/onelane-go/onelane/internal/rules"

var (
	selectPacedLanes = newStatement("SELECT key, until FROM onelane.paced_lanes WHERE scope = $1 AND until BETWEEN $2 AND $3 ORDER BY until, key LIMIT $4")
	putPacedLanes    = newStatement("INSERT INTO onelane.paced_lanes SELECT $1, * FROM " + given("until, key") + " ON CONFLICT DO NOTHING")
	deletePacedLanes = newStatement(deleteEach("paced_lanes", "until, key", "until = u.until AND key = u.key"))
)

func (p *partitionTables) PacedLanes(now int64, limit int) []rules.PacedLane {
	scan := func(r row) rules.PacedLane { return rules.PacedLane{Key: r.text(0), Until: r.int(1)} }
	return query(p.conn, selectPacedLanes, scan, p.scope.id, p.scope.floors.get(paceFloor), now, limit)
}

func (p *partitionTables) writePacedLanes(edits rules.Edits[rules.PacedLane]) {
	fill := func(c *cells, l rules.PacedLane) { c.int(l.Until).text(l.Key) }
	sendBatch(p.tx, deletePacedLanes, edits.Delete, fill)
	sendBatch(p.tx, putPacedLanes, edits.Put, fill)
}
