package pgstore

import (
	"fmt"
	"strings"

	"github.com/onelane-go/onelane/internal/rules"
)

// Rows leave an index by time at its early end, where they lie dead until a
// vacuum may take them. So a scan starts at a floor, below which nothing is
// live. A write lowers it as it must, and a scan raises it to what it finds.

// floors are a partition's, by index. One that is left out is Never.
type floors []int64

// The floor of a shelf has the shelf's number, and these follow.
const (
	expiryFloor = int(rules.Halting) + 1 + iota
	paceFloor
	firstIDFloor // and one for each further kind
)

func (f floors) get(index int) int64 {
	if index < len(f) {
		return f[index]
	}
	return rules.Never
}

func (f floors) of(shelf rules.Shelf) int64 { return f.get(int(shelf)) }

func (f *floors) set(index int, at int64) {
	for len(*f) <= index {
		*f = append(*f, rules.Never)
	}
	(*f)[index] = at
}

func (f *floors) lower(index int, at int64) {
	if at < f.get(index) {
		f.set(index, at)
	}
}

func (p *partitionTables) moveFloors(c *rules.PartitionChanges) {
	f := &p.scope.floors
	for _, j := range c.Jobs.Put {
		shelf, at := listing(j)
		f.lower(int(shelf), at)
		f.lower(int(j.Shelf), j.At())
		if j.Expires != 0 {
			f.lower(expiryFloor, j.Expires)
		}
	}
	for _, l := range c.PacedLanes.Put {
		f.lower(paceFloor, l.Until)
	}
	for kind, ids := range c.IDs {
		for _, id := range ids.Put {
			if id.Expires != 0 {
				f.lower(firstIDFloor+kind, id.Expires)
			}
		}
	}
	p.timersAreExact = false
	p.emptied = nil
	for _, shelf := range []rules.Shelf{rules.Running, rules.Scheduled, rules.Retrying} {
		if c.Row.Counts[shelf] == 0 && f.of(shelf) != rules.Never {
			p.emptied = append(p.emptied, shelf)
		}
	}
}

var raiseFloor = map[rules.Shelf]statement{
	rules.Running:   raiseFloorTo(rules.Running, "SELECT deadline FROM onelane.leases WHERE scope = $1 AND deadline >= $2 ORDER BY deadline LIMIT 1"),
	rules.Scheduled: raiseFloorTo(rules.Scheduled, earliestOn(rules.Scheduled, "$2")),
	rules.Retrying:  raiseFloorTo(rules.Retrying, earliestOn(rules.Retrying, "$2")),
}

func raiseFloorTo(shelf rules.Shelf, earliest string) statement {
	return newStatement(fmt.Sprintf("UPDATE onelane.scopes SET floors[%d] = coalesce((%s), $3) WHERE ctid = (SELECT ctid FROM %s)",
		shelf+1, earliest, strings.Replace(namedScope, "$1", "$4", 1)))
}

// raiseEmptiedFloors follows saveScope, and spares a later call the query in Timers.
// It goes by the rows, since a count may be wrong.
func (p *partitionTables) raiseEmptiedFloors() {
	for _, shelf := range p.emptied {
		p.send(raiseFloor[shelf], p.scope.id, p.scope.floors.of(shelf), int64(rules.Never), p.name)
	}
}

func earliestOn(shelf rules.Shelf, floor string) string {
	return fmt.Sprintf("SELECT at FROM onelane.jobs WHERE scope = $1 AND %s AND shelf = %d AND at >= %s ORDER BY at, seq LIMIT 1", byShelf, shelf, floor)
}

// timerFloors are in the order of selectTimers.
var timerFloors = [...]int{int(rules.Running), int(rules.Scheduled), int(rules.Retrying), expiryFloor, paceFloor}

var selectTimers = newStatement(`SELECT
	(SELECT deadline FROM ` + runningJobs("deadline >= $2") + ` LIMIT 1),
	(` + earliestOn(rules.Scheduled, "$3") + `),
	(` + earliestOn(rules.Retrying, "$4") + `),
	(SELECT expires FROM onelane.jobs WHERE scope = $1 AND expires >= $5 ORDER BY expires, seq LIMIT 1),
	(SELECT until FROM onelane.paced_lanes WHERE scope = $1 AND until >= $6 ORDER BY until, key LIMIT 1)`)

// Timers are the floors, which may be early. So they cost no query until one of them has come.
func (p *partitionTables) Timers() rules.Timers {
	f := &p.scope.floors
	args, isDue := []any{p.scope.id}, false
	for _, index := range timerFloors {
		args, isDue = append(args, f.get(index)), isDue || f.get(index) <= p.now
	}
	if isDue && !p.timersAreExact {
		exact := query(p.conn, selectTimers, wholeRow, args...)[0]
		for i, index := range timerFloors {
			f.set(index, rules.Never)
			if !exact.isNull(i) {
				f.set(index, exact.int(i))
			}
		}
		p.timersAreExact = true
	}
	return rules.Timers{
		Lapse: f.of(rules.Running), Join: f.of(rules.Scheduled), Retry: f.of(rules.Retrying), Expiry: f.get(expiryFloor), Pace: f.get(paceFloor),
	}
}
