//go:build linux

package faults

import (
	"bytes"
	"encoding/json"
	"io"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// instant is a reading of the machine's monotonic clock, which all its processes share.
type instant int64

func now() instant {
	var reading unix.Timespec
	must(unix.ClockGettime(unix.CLOCK_MONOTONIC, &reading))
	return instant(reading.Nano())
}

func (i instant) add(d time.Duration) instant { return i + instant(d) }

// instantOf reads the clock first, so that a pause can only make a deadline earlier.
func instantOf(deadline time.Time) instant {
	reading := now()
	return reading.add(time.Until(deadline))
}

// work names one job, or one turn at a lock: its actor's number, then a sequence number.
type work int64

func (w work) actor() int { return int(w / worksPerActor) }

func (w work) hasRequestID() bool { return w%2 == 0 }

const worksPerActor = 10_000_000

type recordKind string

const (
	submitted    recordKind = "submitted" // before a job is first sent
	repeated     recordKind = "repeated"  // before a job that may be in is sent again
	acknowledged recordKind = "acknowledged"
	refused      recordKind = "refused"   // in a way which says that nothing was written
	abandoned    recordKind = "abandoned" // with its outcome unknown
	committed    recordKind = "committed" // a transaction with rows of the outbox
	began        recordKind = "began"     // a job's attempt, or a turn at a lock
	ended        recordKind = "ended"     // before the store is told
	released     recordKind = "released"
	retired      recordKind = "retired" // an SDK's actor enqueues no more
	exited       recordKind = "exited"  // before a poison job ends its process
	deleted      recordKind = "deleted" // a queue
	inFlow       recordKind = "in a flow"
	noted        recordKind = "noted"
	injected     recordKind = "injected"
)

// record is one line of a history.
type record struct {
	Kind   recordKind
	At     instant
	Actor  int           `json:",omitempty"`
	Key    string        `json:",omitempty"`
	Queue  string        `json:",omitempty"`
	Work   work          `json:",omitempty"`
	JobID  string        `json:",omitempty"`
	Fence  int64         `json:",omitempty"`
	Asked  instant       `json:",omitempty"` // when the call that this answers was made
	Until  instant       `json:",omitempty"` // the lease's deadline, as its holder knows it
	Delay  time.Duration `json:",omitempty"`
	Poison bool          `json:",omitempty"`
	Note   string        `json:",omitempty"`
	Fact   *fact         `json:",omitempty"`

	Transaction work `json:",omitempty"` // that writes to the outbox, by its first row

	Portion portion `json:",omitzero"` // of a key with permits, or of a gate

	Claim  int64 `json:",omitempty"` // the store's time of the claim, which the jobs of a run share
	Batch  int   `json:",omitempty"` // how many jobs the handler was called with
	Failed bool  `json:",omitempty"` // the attempt ended with an error
}

// Notes show that a fault has had its effect.
const (
	sawDeadHolder   = "a holder was killed"
	sawDeadWriter   = "a writer was killed inside its transaction"
	sawLateHolder   = "a holder woke after its lease"
	sawSlowCall     = "a call took 200 ms"
	sawNoAnswer     = "a call got no answer"
	sawFullStore    = "a call found the store full"
	sawNoScript     = "a script was missing"
	sawStaleReplica = "the primary died ahead of its replica"
	sawRedirection  = "a call was redirected"
	sawPoisonFail   = "a poison job ended workers until it failed"
	sawDeletion     = "a queue in use was deleted"
	sawLostEntry    = "a waiting job's entry was lost"
	sawLostAnswer   = "the answer to an SDK's enqueue was lost"
	sawDeadServer   = "a server was killed while its worker held a job"

	sawNoLedger       = "an effect met an error of its database"
	sawStalledWriter  = "the server ended a frozen client's transaction"
	sawDeadRelay      = "a relay was killed in the middle of a batch"
	sawOvertakenRelay = "a frozen relay's batch was finished by another"
)

func sawPoisoned(actor int) string { return "a poison job has ended actor " + strconv.Itoa(actor) }

// by narrows a kind of record to those of one actor.
func (k recordKind) by(actor int) string { return string(k) + " by actor " + strconv.Itoa(actor) }

// recorder is an actor's end of the history. No record is still in its buffer when write returns, so kill -9 loses nothing.
type recorder struct {
	actor int
	out   io.Writer
	mu    sync.Mutex
	lines bytes.Buffer
}

func (r *recorder) write(records ...record) {
	at := now()
	r.mu.Lock()
	encoder := json.NewEncoder(&r.lines)
	for _, rec := range records {
		if rec.Actor = r.actor; rec.At == 0 {
			rec.At = at
		}
		must(encoder.Encode(rec))
	}
	r.mu.Unlock()
	runtime.Gosched() // so that jobs which begin or end together share one write
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.lines.WriteTo(r.out)
	must(err)
}

func (r *recorder) note(note string) { r.write(record{Kind: noted, Note: note}) }

// history gathers the records of all actors as they come.
type history struct {
	mu        sync.Mutex
	records   []record
	latest    map[string]instant // by note or by kind
	holding   map[int]int        // by actor
	succeeded int                // attempts at jobs
}

func newHistory() *history { return &history{latest: map[string]instant{}, holding: map[int]int{}} }

func (h *history) add(rec record) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.records = append(h.records, rec)
	what, at := string(rec.Kind), rec.At
	switch rec.Kind {
	case noted:
		what = rec.Note
	case inFlow:
		what = string(rec.Fact.Event)
	case exited:
		what = sawPoisoned(rec.Actor)
	case acknowledged, released:
		at = rec.Asked
	case freed:
		what, at = sawTurnAt(rec.Key), rec.Asked
	case began:
		h.holding[rec.Actor]++
	case ended:
		if h.holding[rec.Actor]--; isLock(rec.Key) {
			return
		}
		if !rec.Failed {
			h.succeeded++
		}
	}
	h.latest[what] = max(h.latest[what], at)
	if rec.Kind == acknowledged || rec.Kind == ended || rec.Kind == retired {
		h.latest[rec.Kind.by(rec.Actor)] = at
	}
}

func (h *history) note(note string) { h.add(record{Kind: noted, At: now(), Note: note}) }

// saw reports whether a note or a kind of record has come about since a time.
func saw[T ~string](h *history, what T, since instant) bool { return h.last(string(what)) > since }

func (h *history) last(what string) instant {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.latest[what]
}

func (h *history) holds(actor int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.holding[actor] > 0
}

func (h *history) successes() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.succeeded
}

func (h *history) all() []record {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clip(h.records)
}

// feed reads one actor's output. A line that a kill has cut short is left out.
type feed struct {
	history *history
	partial []byte
}

func (f *feed) Write(data []byte) (int, error) {
	f.partial = append(f.partial, data...)
	whole := bytes.LastIndexByte(f.partial, '\n') + 1
	for line := range bytes.Lines(f.partial[:whole]) {
		var rec record
		must(json.Unmarshal(line, &rec))
		f.history.add(rec)
	}
	f.partial = append(f.partial[:0], f.partial[whole:]...)
	return len(data), nil
}

// must is for code that has no test to fail, as in an actor.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
