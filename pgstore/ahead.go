package pgstore

import (
	"slices"

	"github.com/onelane-go/onelane/internal/sqlstore"
)

// The rules ask for one kind of row after another, and each round trip is made
// under the scope's lock. Reading ahead brings the usual enqueue down to two,
// and the usual exchange to three.

var (
	selectJobsAhead  = newStatement(jobsOf(namedScopeID))
	selectLanesAhead = newStatement(lanesOf(namedScopeID))
	selectHeadAhead  = newStatement(pagesAfter(namedScopeID, "(SELECT fronts FROM "+namedScope+")"))
)

func (t *tx) Expect(e sqlstore.Expected) {
	if e.Reply.Seq != 0 {
		t.askForReply(e.Reply)
	}
	if len(e.Records) > 0 {
		t.askForRecords(e.Records)
	}
	if !t.writing { // such a try only looks whether anything is ready
		e.Turns = min(e.Turns, 1)
	}
	t.settles = len(e.Jobs) > 0
	keys := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(e.Lanes))), func(key string) bool { return key == "" })

	if !t.db.kept.servedLastCall(t.name) {
		t.askAhead(e.Jobs, keys)
	}
	if e.Turns > 0 {
		t.ask(selectHeadAhead, func(rows []row) { t.partitionTables().receiveHead(rows, e.Turns) }, t.name, 0, e.Turns)
	}
	t.flush()
	if t.writing && len(e.Jobs)+e.Turns > 0 {
		t.partitionTables().readAhead(e.Jobs, e.Turns)
	}
}

// askAhead queues the reading of jobs and lanes behind the scope's opening.
func (t *tx) askAhead(seqs []int64, keys []string) {
	if len(seqs) > 0 {
		t.ask(selectJobsAhead, func(rows []row) { t.partitionTables().receiveJobs(rows) }, t.name, seqs)
	}
	if len(keys) > 0 {
		t.ask(selectLanesAhead, func(rows []row) {
			for _, key := range keys {
				t.kept.lanes[key] = laneRow{}
			}
			t.partitionTables().receiveLanes(rows)
		}, batchArgs(t.name, keys, textCell)...)
	}
}

// readAhead reads the lanes of some jobs, and all that the first entries of the ready list name.
func (p *partitionTables) readAhead(seqs []int64, turns int) {
	keys := make([]string, 0, len(seqs)+turns)
	for _, seq := range seqs {
		if r := p.jobs[seq]; r != nil {
			keys = append(keys, p.job(r).Spec.Key)
		}
	}
	seqs = slices.Clip(seqs)
	for _, e := range p.ready.head[:min(len(p.ready.head), turns)] {
		keys, seqs = append(keys, e.Key), append(seqs, e.Seq)
	}
	p.askForLanes(keys)
	p.askForJobs(seqs)
	p.flush()
}
