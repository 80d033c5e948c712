package pgstore

import (
	"github.com/onelane-go/onelane/internal/rules"
	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/sqlstore/packed"
	"github.com/onelane-go/onelane/internal/sqlstore/record"
	"github.com/onelane-go/onelane/internal/store"
)

const (
	jobColumns = "ctid, seq, shelf, at, deadline, record"
	jobBatch   = "seq, shelf, at, deadline, expires, key, record"
	jobValues  = "u.shelf, u.at, nullif(u.deadline, -1), nullif(u.expires, 0), nullif(u.key, ''), u.record"
	// notRunning stands in a batch for a deadline that is NULL.
	notRunning = -1
)

func jobsOf(scopeID string) string {
	return forEach("seq", "SELECT "+jobColumns+" FROM onelane.jobs WHERE scope = "+scopeID+" AND seq = u.seq")
}

var (
	selectJobs = newStatement(jobsOf("$1"))
	insertJobs = newStatement("INSERT INTO onelane.jobs SELECT $1, u.seq, " + jobValues + " FROM " + given(jobBatch))
	updateJobs = newStatement(updateEach("jobs", jobBatch, "seq", "seq = u.seq", "(shelf, at, deadline, expires, key, record) = ("+jobValues+")"))
	deleteJobs = newStatement(deleteEach("jobs", "seq", "seq = u.seq"))

	selectAttachments = newStatement(forEach("seq, part",
		"SELECT seq, part, data FROM onelane.attachments WHERE scope = $1 AND seq = u.seq AND part = u.part"))
	putAttachments    = newStatement(putEach("attachments", "seq, part", "data"))
	deleteAttachments = newStatement(deleteEach("attachments", "seq, part", "seq = u.seq AND part = u.part"))
)

// jobRow is the columns that a job is read from.
type jobRow struct {
	location location
	seq, at  int64
	shelf    rules.Shelf
	record   []byte
}

func scanJob(r row) *jobRow {
	if shelf := r.int(2); shelf <= 0 || shelf > int64(rules.Halting) {
		sqlstore.Abort(record.ErrDamaged)
	}
	j := &jobRow{location: location{read: r.tid(0)}, seq: r.int(1), shelf: rules.Shelf(r.int(2)), at: r.int(3), record: r.bytes(5)}
	if !r.isNull(4) {
		j.shelf, j.at = rules.Running, r.int(4)
	}
	return j
}

// listing is where the index by shelf has a job.
func listing(j *rules.Job) (shelf rules.Shelf, at int64) {
	if j.Shelf == rules.Running {
		return rules.Waiting, 0
	}
	return j.Shelf, j.At()
}

// job unpacks a row, and notes that the transaction has it.
func (p *partitionTables) job(r *jobRow) *rules.Job {
	p.jobs[r.seq] = r
	j := &rules.Job{ID: store.NewID(r.seq, store.Salt{}), Shelf: r.shelf}
	packed.Unpack(r.record, packed.Job, j)
	if r.shelf == rules.Running {
		j.Deadline = r.at
	} else if r.shelf.Finished() {
		j.Finished = r.at
	}
	return j
}

// askForJobs queues the reading of those jobs that are not at hand.
func (p *partitionTables) askForJobs(seqs []int64) {
	var missing []int64
	for _, seq := range seqs {
		if _, known := p.jobs[seq]; known {
			continue
		}
		p.jobs[seq] = p.kept.runningJob(seq)
		if p.jobs[seq] == nil {
			missing = append(missing, seq)
		}
	}
	if len(missing) > 0 && p.scope.id != 0 {
		p.ask(selectJobs, p.receiveJobs, p.scope.id, missing)
	}
}

func (p *partitionTables) receiveJobs(rows []row) {
	for _, r := range rows {
		j := scanJob(r)
		p.jobs[j.seq] = j
	}
}

func (p *partitionTables) Jobs(seqs []int64) []*rules.Job {
	p.askForJobs(seqs)
	p.flush()
	jobs := make([]*rules.Job, 0, len(seqs))
	for _, seq := range seqs {
		if r := p.jobs[seq]; r != nil {
			jobs = append(jobs, p.job(r))
		}
	}
	return jobs
}

func (p *partitionTables) writeJobs(edits rules.Edits[*rules.Job]) {
	sendBatch(p.tx, deleteJobs, edits.Delete, func(c *cells, j *rules.Job) {
		delete(p.kept.running, j.Seq())
		c.int(j.Seq())
	})
	var inserted []*rules.Job
	updated := make([]*rules.Job, 0, len(edits.Put))
	for _, j := range edits.Put {
		if j.StoredShelf == 0 {
			inserted = append(inserted, j)
		} else {
			updated = append(updated, j)
		}
	}
	sendUpdates(p.tx, updateJobs, updated, func(c *cells, j *rules.Job, to location) location {
		p.kept.keepIfRunning(j, p.jobCells(c, j), to)
		return p.jobs[j.Seq()].location
	})
	sendBatch(p.tx, insertJobs, inserted, func(c *cells, j *rules.Job) { p.jobCells(c, j) })
}

func (p *partitionTables) jobCells(c *cells, j *rules.Job) (record []byte) {
	shelf, at := listing(j)
	deadline, record := int64(notRunning), packed.Pack(&p.packer, packed.Job, j)
	if j.Shelf == rules.Running {
		deadline = j.Deadline
	}
	c.int(j.Seq()).int(int64(shelf)).int(at).int(deadline).int(j.Expires).text(j.ListedKey()).bytes(record)
	return record
}

func contentCells(c *cells, id rules.ContentID) { c.int(id.Seq).int(int64(id.Part)) }

func (p *partitionTables) Contents(ids []rules.ContentID) map[rules.ContentID][]byte {
	contents := make(map[rules.ContentID][]byte, len(ids))
	for _, r := range lookUp(p.tx, selectAttachments, ids, contentCells, wholeRow) {
		contents[rules.ContentID{Seq: r.int(0), Part: rules.Part(r.int(1))}] = r.bytes(2)
	}
	return contents
}

func (p *partitionTables) writeAttachments(jobs rules.Edits[*rules.Job]) {
	edits := packed.Attachments(jobs)
	sendBatch(p.tx, deleteAttachments, edits.Delete, func(c *cells, a packed.Attachment) { contentCells(c, a.ContentID) })
	sendBatch(p.tx, putAttachments, edits.Put, func(c *cells, a packed.Attachment) { c.int(a.Seq).int(int64(a.Part)).bytes(a.Data) })
}
