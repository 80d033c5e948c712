package pgstore

import (
	"fmt"

	"github.com/onelane-go/onelane/internal/rules"
)

// byShelf lets a statement use the index of that name.
const byShelf = "seq > 0"

// shelfScans go through a shelf from a mark, as far as a time.
type shelfScans struct{ forward, backward statement }

func newShelfScans(condition string) shelfScans {
	jobs := "SELECT " + jobColumns + " FROM onelane.jobs WHERE scope = $1 AND shelf = $2 AND deadline IS NULL AND " + condition
	return shelfScans{
		forward:  newStatement(jobs + " AND (at, seq) > ($3, $4) AND at <= $5 ORDER BY at, seq LIMIT $6"),
		backward: newStatement(jobs + " AND (at, seq) < ($3, $4) AND at >= $5 ORDER BY at DESC, seq DESC LIMIT $6"),
	}
}

var (
	wholeShelf = newShelfScans(byShelf)
	shelfOfKey = newShelfScans("key = $7")

	countShelf = newStatement(`SELECT count(*) FROM (SELECT FROM onelane.jobs
		WHERE scope = $1 AND shelf = $2 AND deadline IS NULL AND ` + byShelf + ` AND at >= $3 ORDER BY at, seq LIMIT $4) AS counted`)
	selectExpired = newStatement("SELECT " + jobColumns + " FROM onelane.jobs WHERE scope = $1 AND expires BETWEEN $2 AND $3 ORDER BY expires, seq LIMIT $4")

	scheduledOfKey  = fmt.Sprintf("SELECT seq FROM onelane.jobs WHERE scope = $1 AND key = u.key AND shelf = %d ORDER BY at, seq", rules.Scheduled)
	selectScheduled = newStatement(`SELECT key, (SELECT count(*) FROM (` + scheduledOfKey + ` LIMIT $3) AS counted), (` + scheduledOfKey + ` LIMIT 1)
		FROM ` + given("key"))

	selectShelves = newStatement(`SELECT seq, shelf, deadline IS NOT NULL AND
			(SELECT seq = ANY (seqs) FROM onelane.leases WHERE scope = $1 AND deadline = job.deadline) IS NOT TRUE
		FROM onelane.jobs AS job WHERE scope = $1 AND seq > $2 ORDER BY seq LIMIT $3`)
)

func (p *partitionTables) queryJobs(s statement, args ...any) []*rules.Job {
	return collect(query(p.conn, s, scanJob, args...), p.job)
}

func (p *partitionTables) JobsIn(r rules.Range) []*rules.Job {
	floor := p.scope.floors.of(r.Shelf)
	if !r.Backward && r.After.At < floor {
		r.After = rules.Mark{At: floor}
	}
	switch {
	case !r.Backward && r.Through < floor:
		return nil
	case r.Shelf == rules.Running:
		return p.runningIn(r)
	}
	scans, args := wholeShelf, []any{p.scope.id, int64(r.Shelf), r.After.At, r.After.Seq, r.Through, r.Limit}
	if r.Key != "" {
		scans, args = shelfOfKey, append(args, r.Key)
	}
	if r.Backward {
		args[4] = floor
		return p.queryJobs(scans.backward, args...)
	}
	jobs := p.queryJobs(scans.forward, args...)
	if r.Key == "" && r.Shelf.Finished() && r.After == (rules.Mark{At: floor}) && len(jobs) > 0 {
		p.scope.floors.set(int(r.Shelf), jobs[0].At())
	}
	return jobs
}

func (p *partitionTables) ExpiredJobs(now int64, limit int) []*rules.Job {
	return p.queryJobs(selectExpired, p.scope.id, p.scope.floors.get(expiryFloor), now, limit)
}

func (p *partitionTables) CountJobs(shelf rules.Shelf, limit int64) int64 {
	if shelf == rules.Running {
		return p.countRunning(limit)
	}
	return query(p.conn, countShelf, firstInt, p.scope.id, int64(shelf), p.scope.floors.of(shelf), limit)[0]
}

func (p *partitionTables) ScheduledJobs(keys []string, limit int64) []rules.ScheduledJobs {
	scan := func(r row) rules.ScheduledJobs {
		return rules.ScheduledJobs{Key: r.text(0), Count: r.int(1), FirstSeq: r.int(2)}
	}
	return query(p.conn, selectScheduled, scan, append(batchArgs(p.scope.id, keys, textCell), limit)...)
}

// UnfinishedJobs also finds the running jobs that no row of leases lists, and shows them as having no deadline.
func (p *partitionTables) UnfinishedJobs(after int64, limit int) (seqs []int64, next int64) {
	var unlisted []int64
	rows := query(p.conn, selectShelves, wholeRow, p.scope.id, after, limit)
	for _, r := range rows {
		if shelf := rules.Shelf(r.int(1)); !shelf.Finished() || shelf == rules.Halting {
			seqs = append(seqs, r.int(0))
		}
		if r.bool(2) {
			unlisted = append(unlisted, r.int(0))
		}
	}
	for _, j := range p.Jobs(unlisted) {
		p.jobs[j.Seq()].at = 0
	}
	if len(rows) == limit {
		next = rows[limit-1].int(0)
	}
	return seqs, next
}
