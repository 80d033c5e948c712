package sqlitestore

// inlineSize is the most of a body, progress or result that a job's own row holds.
const inlineSize = 512

// attachment is a job's body, progress or result. A large one has a row of its
// own, which is read only when it is wanted and written only when it changes.
type attachment struct {
	size    int
	data    []byte // nil for a large one that has not been read
	hasRow  bool
	changed bool
}

func (j *job) attachments() [3]*attachment { return [...]*attachment{&j.body, &j.progress, &j.result} }

func (j *job) attachmentID(a *attachment) int64 {
	id := 4 * j.seq()
	for i, other := range j.attachments() {
		if other == a {
			id += int64(i)
		}
	}
	return id
}

func (a *attachment) fields(c *codec) {
	number(c, &a.size)
	switch {
	case a.size > inlineSize:
		a.hasRow = true
	case !c.reading:
		c.fixed(a.data)
	case a.size != 0:
		a.data = c.take(a.size)
	}
}

func (a *attachment) set(data []byte) { a.size, a.data, a.changed = len(data), data, true }

// update sets the data unless it is nil.
func (a *attachment) update(data []byte) {
	if data != nil {
		a.set(data)
	}
}

func (p *partition) contents(j *job, a *attachment) []byte {
	if a.size == 0 {
		return nil
	}
	if a.data == nil {
		if r := p.one("SELECT data FROM attachments WHERE id = ?", j.attachmentID(a)); r != nil {
			a.data = r.bytes(0)
		}
	}
	return a.data
}

func (p *partition) saveAttachments(j *job) {
	for _, a := range j.attachments() {
		needsRow := j.shelf != 0 && a.size > inlineSize
		if needsRow && a.changed {
			p.exec("REPLACE INTO attachments VALUES (?, ?)", j.attachmentID(a), a.data)
		} else if a.hasRow && !needsRow {
			p.exec("DELETE FROM attachments WHERE id = ?", j.attachmentID(a))
		}
		a.hasRow, a.changed = needsRow, false
	}
}
