package pgstore

import (
	"maps"
	"slices"

	"github.com/onelane-go/onelane/internal/rules"
)

// A row of leases lists the jobs that were given a deadline, and goes once none
// of them has it any more. Only a job's own row says whether it still does.

// runningJobs are the deadline and seq of the running jobs in the leases that meet a condition, in that order.
func runningJobs(condition string) string {
	return `(SELECT deadline, seqs FROM onelane.leases WHERE scope = $1 AND ` + condition + ` ORDER BY deadline) AS lease,
		LATERAL (SELECT unnest(seqs) AS member) AS members,
		LATERAL (SELECT seq FROM onelane.jobs WHERE scope = $1 AND seq = member AND deadline = lease.deadline OFFSET 0) AS job`
}

var (
	selectRunning = newStatement("SELECT seq FROM " + runningJobs("deadline BETWEEN $2 AND $4") + " WHERE (deadline, member) > ($2, $3) LIMIT $5")
	countRunning  = newStatement("SELECT count(*) FROM (SELECT FROM " + runningJobs("deadline >= $2") + " LIMIT $3) AS counted")

	joinLease = newStatement(`INSERT INTO onelane.leases AS old VALUES ($1, $2, cardinality($3), $3) ON CONFLICT (scope, deadline)
		DO UPDATE SET running = old.running + excluded.running, seqs = ARRAY(SELECT DISTINCT unnest(old.seqs || excluded.seqs) ORDER BY 1)`)
	leaveLeases = newStatement(`WITH left_over AS (` + forEach("deadline, leaving",
		"SELECT ctid AS found_at, running - u.leaving AS remaining FROM onelane.leases WHERE scope = $1 AND deadline = u.deadline") + `),
		emptied AS (` + deleteFound("leases", "SELECT found_at FROM left_over WHERE remaining <= 0") + `)
		UPDATE onelane.leases SET running = remaining FROM left_over WHERE ctid = found_at AND remaining > 0`)
	deleteLeases = newStatement(deleteFound("leases", "SELECT ctid FROM onelane.leases WHERE scope = $1 AND deadline >= $2 AND deadline < $3"))
)

func (p *partitionTables) runningIn(r rules.Range) []*rules.Job {
	return p.Jobs(query(p.conn, selectRunning, firstInt, p.scope.id, r.After.At, r.After.Seq, r.Through, r.Limit))
}

func (p *partitionTables) countRunning(limit int64) int64 {
	return query(p.conn, countRunning, firstInt, p.scope.id, p.scope.floors.of(rules.Running), limit)[0]
}

// LapsedJobs goes through no more jobs than workers held.
func (p *partitionTables) LapsedJobs(now int64, limit int) []*rules.Job {
	seqs := query(p.conn, selectRunning, firstInt, p.scope.id, p.scope.floors.of(rules.Running), 0, now, int64(rules.Never))
	slices.Sort(seqs)
	slices.Reverse(seqs)
	return p.Jobs(seqs[:min(len(seqs), limit)])
}

func (p *partitionTables) writeLeases(jobs rules.Edits[*rules.Job]) {
	leaving, joining := map[int64]int64{}, map[int64][]int64{}
	for _, j := range slices.Concat(jobs.Delete, jobs.Put) {
		if j.StoredShelf == rules.Running {
			leaving[p.jobs[j.Seq()].at]++
		}
		if j.Shelf == rules.Running {
			joining[j.Deadline] = append(joining[j.Deadline], j.Seq())
		}
	}
	sendBatch(p.tx, leaveLeases, slices.Collect(maps.Keys(leaving)), func(c *cells, deadline int64) { c.int(deadline).int(leaving[deadline]) })
	for deadline, seqs := range joining { // one for each length of lease
		slices.Sort(seqs)
		p.send(joinLease, p.scope.id, deadline, seqs)
	}
}

// dropPassedLeases deletes what a lost job has left below the floor.
func (p *partitionTables) dropPassedLeases() {
	if from, to := p.storedFloors.of(rules.Running), p.scope.floors.of(rules.Running); from < to {
		p.send(deleteLeases, p.scope.id, from, to)
	}
}
