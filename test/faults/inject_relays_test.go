//go:build linux

package faults

import (
	"slices"
	"strconv"
	"time"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

var (
	killRelay   = fault{"killed relay", (*run).killRelay, sawDeadRelay}
	freezeRelay = fault{"frozen relay", (*run).freezeRelay, sawOvertakenRelay}
)

func sawRelayPause(actor int) string { return "the relay of actor " + strconv.Itoa(actor) + " pauses" }
func sawRelayResume(actor int) string {
	return "the relay of actor " + strconv.Itoa(actor) + " resumes"
}

// pauseRelay gives faults the time to catch a relay in the middle of a batch.
func (a *actor) pauseRelay() {
	a.note(sawRelayPause(a.Number))
	time.Sleep(20 * time.Millisecond)
	a.note(sawRelayResume(a.Number))
}

// catchRelay returns the seat of a worker that it has frozen just before or after the store took its relay's batch.
func (r *run) catchRelay() (seat int) {
	isPaused := func(p *player) bool {
		return r.history.last(sawRelayPause(p.number)) > r.history.last(sawRelayResume(p.number))
	}
	testenv.Eventually(r, "a relay to be caught", func() bool {
		if seat = slices.IndexFunc(r.seated, isPaused); seat < 0 {
			return false
		}
		r.halt(r.seated[seat])
		time.Sleep(10 * time.Millisecond) // for its last notes to arrive
		if !isPaused(r.seated[seat]) {
			r.seated[seat].Thaw(r)
			return false
		}
		return true
	})
	return seat
}

func (r *run) killRelay() {
	r.replace(r.catchRelay())
	r.history.note(sawDeadRelay)
}

// freezeRelay thaws a relay when another has finished its batch, and has begun the next.
func (r *run) freezeRelay() {
	defer r.seated[r.catchRelay()].Thaw(r)
	batch := func() int64 { return column[int64](r, r.admin, `SELECT number FROM onelane_outbox_state`)[0] }
	frozenIn := batch()
	// A worker that is frozen inside the ledger's transaction can hold up all jobs, and so the writers of rows.
	for began := time.Now(); time.Since(began) < 5*time.Second; time.Sleep(100 * time.Millisecond) {
		if batch() > frozenIn {
			r.history.note(sawOvertakenRelay)
			return
		}
	}
}
