//go:build linux

package faults

import (
	"slices"
	"strconv"
	"time"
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

// relayPatience is how long a fault waits for a relay before it gives up, and has not struck. No
// row is written while jobs are backed up, and on PostgreSQL a server's relay may take them all.
const relayPatience = 6 * time.Second

func soon(condition func() bool, every time.Duration) bool {
	for began := time.Now(); time.Since(began) < relayPatience; time.Sleep(every) {
		if condition() {
			return true
		}
	}
	return false
}

// catchRelay freezes a worker just before or after the store takes its relay's batch.
func (r *run) catchRelay() (seat int, caught bool) {
	isPaused := func(p *player) bool {
		return r.history.last(sawRelayPause(p.number)) > r.history.last(sawRelayResume(p.number))
	}
	caught = soon(func() bool {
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
	}, 2*time.Millisecond)
	return seat, caught
}

func (r *run) killRelay() {
	if seat, caught := r.catchRelay(); caught {
		r.replace(seat)
		r.history.note(sawDeadRelay)
	}
}

// freezeRelay thaws a relay when another has finished its batch, and has begun the next.
func (r *run) freezeRelay() {
	seat, caught := r.catchRelay()
	if !caught {
		return
	}
	defer r.seated[seat].Thaw(r)
	batch := func() int64 { return column[int64](r, r.admin, `SELECT number FROM onelane_outbox_state`)[0] }
	if frozenIn := batch(); soon(func() bool { return batch() > frozenIn }, 100*time.Millisecond) {
		r.history.note(sawOvertakenRelay)
	}
}
