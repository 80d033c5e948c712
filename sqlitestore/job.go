package sqlitestore

import (
	"github.com/onelane-go/onelane/internal/store"
)

// halting is the shelf of a failed job that halts its lane. Every other job's
// shelf is its state. Kept apart, such jobs are out of retention's way.
const halting = store.Cancelled + 1

// job is a row of the jobs table.
type job struct {
	id    store.ID
	shelf store.State // zero once the job is removed
	spec  store.Spec  // without its Body

	body, progress, result attachment

	held     bool // scheduled with no due time
	bornHeld bool // its start deadline does not move with its due time
	indexed  bool // finished, and in its key's history
	// position is its turn in its lane, or its place in the line if it has no key.
	position int64

	created, due, expires, finished int64
	reason                          string
	attempt, failures, lostLeases   int
	unhandledSince                  int64
	errors                          []attemptError

	// The latest attempt.
	fence, started, lease, deadline int64
	cancelRequested                 int64
	worker                          string
	gapFactor                       float64 // zero unless its start was paced

	stored, changed bool
}

type attemptError struct {
	attempt       int
	at            int64
	code, message string
}

func (j *job) fields(c *codec) {
	c.fixed(j.id[len(j.id)-len(store.Salt{}):])
	c.text(&j.spec.Key, &j.spec.RequestID, &j.spec.DedupID, &j.reason, &j.worker)
	c.flag(&j.spec.Exclusive, &j.held, &j.bornHeld, &j.indexed)
	number(c, &j.spec.Priority, &j.attempt, &j.failures, &j.lostLeases)
	number(c, &j.spec.DedupMode)
	number(c, &j.spec.ExpiresIn)
	c.offset(&j.created, j.seq())
	c.offset(&j.due, j.created)
	number(c, &j.position, &j.expires, &j.unhandledSince, &j.started, &j.lease, &j.cancelRequested)
	c.offset(&j.fence, j.started)
	c.float(&j.gapFactor)
	for i := range list(c, &j.errors) {
		e := &j.errors[i]
		number(c, &e.attempt)
		number(c, &e.at)
		c.text(&e.code, &e.message)
	}
	for _, a := range j.attachments() {
		a.fields(c)
	}
}

func (j *job) seq() int64 { return j.id.Seq() }

func (j *job) state() store.State {
	if j.shelf == halting {
		return store.Failed
	}
	return j.shelf
}

// at is what orders the job on its shelf.
func (j *job) at() int64 {
	switch {
	case j.shelf.Finished():
		return j.finished
	case j.shelf == store.Running:
		return j.deadline
	case j.shelf == store.Waiting:
		return 0
	case j.held:
		return never
	}
	return j.due
}

// holds reports whether the job is running under a valid lease with this fence.
func (j *job) holds(fence, now int64) bool {
	return j != nil && j.shelf == store.Running && j.fence == fence && now < j.deadline
}

// setDue moves the due time of a job that has not started, and its start deadline with it.
func (j *job) setDue(due int64) {
	j.due, j.held = due, false
	if j.spec.ExpiresIn > 0 && !j.bornHeld {
		j.expires = due + j.spec.ExpiresIn.Microseconds()
	}
}

func (j *job) addError(now int64, code, message string) {
	j.errors = append(j.errors, attemptError{j.attempt, now, code, message})
	j.errors = j.errors[max(0, len(j.errors)-store.MaxErrors):]
}

func (j *job) attemptErrors() []store.AttemptError {
	var errors []store.AttemptError
	for _, e := range j.errors {
		errors = append(errors, store.AttemptError{Attempt: e.attempt, At: timeOf(e.at), Code: e.code, Message: e.message})
	}
	return errors
}

const selectJobs = "SELECT seq, part, shelf, at, record FROM jobs "

var (
	loadJobs = newBulk("SELECT seq, part, shelf, at, record FROM (VALUES {(?)}) CROSS JOIN jobs ON seq = column1")
	saveJobs = newBulk(`INSERT OR FAIL INTO jobs VALUES {(?,?,?,?,?,?,?)} ON CONFLICT (seq) DO UPDATE SET
		shelf = excluded.shelf, at = excluded.at, key = excluded.key, expires = excluded.expires, record = excluded.record`)
	deleteJobs = newBulk("DELETE FROM jobs WHERE seq IN ({?})")
)

// adopt returns the job in a row of selectJobs, as this call has it.
func (p *partition) adopt(r row) *job {
	j := p.jobs[r.int(0)]
	if j != nil || r.int(1) != p.id {
		return j
	}
	if r.int(2) < int64(store.Scheduled) || r.int(2) > int64(halting) {
		abort(errDamaged)
	}
	j = &job{id: store.NewID(r.int(0), store.Salt{}), shelf: store.State(r.int(2)), stored: true}
	unpack(r.bytes(4), j.fields)
	if j.shelf == store.Running {
		j.deadline = r.int(3)
	} else if j.shelf.Finished() {
		j.finished = r.int(3)
	}
	p.jobs[j.seq()] = j
	return j
}

// findJobs returns up to limit jobs of a query that begins with selectJobs.
func (p *partition) findJobs(limit int, query string, args ...any) []*job {
	p.flushJobs()
	var jobs []*job
	for r := range p.each(query, args...) {
		if jobs = append(jobs, p.adopt(r)); len(jobs) >= limit {
			break
		}
	}
	return jobs
}

// loadJobs reads at once the jobs that the call is about to ask for.
func (p *partition) loadJobs(seqs ...int64) {
	var args []any
	for _, seq := range seqs {
		if _, known := p.jobs[seq]; !known {
			p.jobs[seq] = nil
			args = append(args, seq)
		}
	}
	p.queryBulk(loadJobs, args, func(r row) { p.adopt(r) })
}

// jobAt returns the job with a sequence number, or nil.
func (p *partition) jobAt(seq int64) *job {
	p.loadJobs(seq)
	if j := p.jobs[seq]; j != nil && j.shelf != 0 {
		return j
	}
	return nil
}

// job returns the job with an id, or nil.
func (p *partition) job(id store.ID) *job {
	if j := p.jobAt(id.Seq()); j != nil && j.id == id {
		return j
	}
	return nil
}

// loadNamed reads the jobs that items name, and returns those that exist.
func loadNamed[T any](p *partition, items []T, id func(T) store.ID) []*job {
	seqs := make([]int64, len(items))
	for i, item := range items {
		seqs[i] = id(item).Seq()
	}
	p.loadJobs(seqs...)
	jobs := make([]*job, 0, len(items))
	for _, item := range items {
		if j := p.job(id(item)); j != nil {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

func itself(id store.ID) store.ID { return id }

// touch marks a job to be written.
func (p *partition) touch(j *job) {
	p.willWrite()
	if !j.changed {
		j.changed = true
		p.changedJobs = append(p.changedJobs, j)
	}
}

// shelve moves a job to a shelf, or removes it if that is zero, and keeps the counts.
func (p *partition) shelve(j *job, shelf store.State) {
	p.touch(j)
	p.count(j, -1)
	if !j.shelf.Finished() {
		j.indexed = shelf.Finished() && (j.spec.Exclusive || p.settings.Int(store.KeyHistory, 0) != 0)
	}
	j.shelf = shelf
	p.count(j, +1)
}

func (p *partition) count(j *job, change int64) {
	if j.shelf != 0 {
		p.counts[j.shelf] += change
	}
	if j.shelf.Finished() && j.spec.Key != "" && !j.indexed {
		p.unindexed += change
	}
}

func (p *partition) flushJobs() {
	var deleted []any
	saved := make([]any, 0, 7*len(p.changedJobs))
	for _, j := range p.changedJobs {
		p.saveAttachments(j)
		if j.shelf != 0 {
			saved = append(saved, j.seq(), p.id, int64(j.shelf), j.at(), j.indexKey(), orNull(j.expires), p.packer.pack(j.fields))
		} else if j.stored {
			deleted = append(deleted, j.seq())
		}
		if j.shelf != 0 && j.shelf != store.Waiting && !j.shelf.Finished() {
			p.noteTimer(j.at())
		}
		j.stored, j.changed = j.shelf != 0, false
	}
	p.changedJobs = p.changedJobs[:0]
	p.execBulk(deleteJobs, deleted)
	p.execBulk(saveJobs, saved)
}

func (j *job) indexKey() any {
	if j.shelf == store.Scheduled || j.shelf.Finished() && j.indexed {
		return orNull(j.spec.Key)
	}
	return nil
}
