package engine

import (
	"crypto/rand"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// earLinger is how long the engine goes on listening after its last waiter has gone.
const earLinger = 5 * time.Second

// lineState is what an engine keeps for locks and gates. Its parts are made at first use.
type lineState struct {
	earOnce, locksOnce sync.Once
	ear                *ear
	locks              [store.LockShards]*lines
	farewells          atomic.Int64
}

// ear passes the store's notices to this engine's waiters.
type ear struct {
	name    string
	herald  store.Herald // nil if the store has none
	stem    store.Ticket
	tickets atomic.Uint64

	mu      sync.Mutex
	waiters map[store.Ticket]chan store.Notice
	stop    func() // nil unless it is listening
	wanted  bool   // someone has waited since it last thought of stopping
}

func (e *Engine) ear() *ear {
	e.lines.earOnce.Do(func() {
		r := &ear{name: rand.Text()[:16], waiters: map[store.Ticket]chan store.Notice{}}
		r.herald, _ = e.Base.(store.Herald)
		_, _ = rand.Read(r.stem[:]) // never fails
		e.lines.ear = r
	})
	return e.lines.ear
}

func (r *ear) newTicket() store.Ticket {
	ticket := r.stem
	binary.BigEndian.PutUint64(ticket[8:], binary.BigEndian.Uint64(ticket[8:])+r.tickets.Add(1))
	return ticket
}

// enlist returns the channel of a ticket's notices. It takes them from an earlier waiter with the same ticket.
func (r *ear) enlist(ticket store.Ticket) chan store.Notice {
	notices := make(chan store.Notice, 2)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiters[ticket] = notices
	return notices
}

// dismiss undoes enlist, and reports whether the ticket was still this waiter's.
func (r *ear) dismiss(ticket store.Ticket, notices chan store.Notice) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := r.waiters[ticket] == notices
	if own {
		delete(r.waiters, ticket)
	}
	return own
}

// open makes sure that the ear is listening, which keys that are never busy do not need.
func (r *ear) open() {
	r.mu.Lock()
	r.wanted = true
	opening := r.herald != nil && r.stop == nil
	if opening {
		r.stop = func() {}
	}
	r.mu.Unlock()
	if opening {
		stop := r.herald.Listen(r.name, r.hear)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stop = stop
		time.AfterFunc(earLinger, r.closeIfIdle)
	}
}

func (r *ear) closeIfIdle() {
	r.mu.Lock()
	stop, idle := r.stop, !r.wanted // every waiter opens it anew with each heartbeat
	if r.wanted = false; idle {
		r.stop = nil
	}
	r.mu.Unlock()
	if idle {
		stop()
	} else {
		time.AfterFunc(earLinger, r.closeIfIdle)
	}
}

// hear passes a notice on. The zero Notice makes every waiter ask again.
func (r *ear) hear(notice store.Notice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if notice != (store.Notice{}) {
		offer(r.waiters[notice.Ticket], notice)
		return
	}
	for _, notices := range r.waiters {
		offer(notices, notice)
	}
}

// offer leaves a notice for a waiter. One that has no room is told to ask again instead.
func offer(notices chan store.Notice, notice store.Notice) {
	if len(notices) > 0 {
		notice = store.Notice{}
	}
	select {
	case notices <- notice:
	default:
	}
}
