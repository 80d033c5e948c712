package sqlitestore

import "github.com/onelane-go/onelane/internal/store"

// queue is one of a line's two lists of waiters.
type queue int

const (
	mainQueue queue = 0
	skipQueue queue = 1 // those that skip a gate's line
)

var queues = [...]queue{mainQueue, skipQueue}

// contender is a ticket in a line, or one that may be about to join it.
type contender struct {
	key      string
	queue    queue
	place    int64 // zero until it has one
	ticket   store.Ticket
	deadline int64

	since, lease, patience int64
	ear, holder            string
}

func (w *contender) fields(c *codec) {
	number(c, &w.since, &w.lease, &w.patience)
	c.text(&w.ear, &w.holder)
}

func (w *contender) isLive(now int64) bool { return w.deadline > now }

func (s *lineSet) waiters(limit int, where string, args ...any) (found []*contender) {
	for _, r := range s.all(limit, "SELECT key, queue, place, ticket, deadline, record FROM waiters "+where, args...) {
		w := &contender{key: r.text(0), queue: queue(r.int(1) & 1), place: r.int(2), deadline: r.int(4)}
		copy(w.ticket[:], r.bytes(3))
		unpack(r.bytes(5), w.fields)
		found = append(found, w)
	}
	return found
}

// waiter returns a ticket's waiter, or nil.
func (l *keyLine) waiter(ticket store.Ticket) *contender {
	found := l.set.waiters(1, "INDEXED BY waiters_by_ticket WHERE scope = ? AND ticket = ?", l.set.id, ticket[:])
	if found == nil {
		return nil
	}
	return found[0]
}

func (l *keyLine) first(q queue, limit int) []*contender {
	if l.counts[q] == 0 {
		return nil
	}
	return l.set.waiters(limit, "WHERE scope = ? AND key = ? AND queue = ? ORDER BY place", l.set.id, l.key, int(q))
}

// front drops the lapsed waiters at the front, and returns the first one left,
// or nil. That one has lapsed too if there are too many to drop now.
func (l *keyLine) front(q queue) *contender {
	for l.fronts[q] == nil && l.counts[q] > 0 {
		switch found := l.first(q, 1); {
		case found == nil:
			l.counts[q] = 0
		case found[0].isLive(l.set.now) || l.set.dropsLeft == 0:
			l.fronts[q] = found[0]
		default:
			l.set.dropsLeft--
			l.remove(found[0])
		}
	}
	return l.fronts[q]
}

// ahead is how many are in front of a waiter, or a few more if some of them have left.
func (l *keyLine) ahead(w *contender) int {
	if w.place == 0 {
		return l.counts[w.queue]
	}
	if front := l.front(w.queue); front != nil {
		return min(int(w.place-front.place), l.counts[w.queue]-1)
	}
	return 0
}

func (l *keyLine) append(w *contender) {
	s := l.set
	w.place = 1
	if last := s.one("SELECT place FROM waiters WHERE scope = ? AND key = ? AND queue = ? ORDER BY place DESC", s.id, l.key, int(w.queue)); last != nil {
		w.place += last.int(0)
	}
	l.counts[w.queue]++
	l.put(w)
}

func (l *keyLine) put(w *contender) {
	l.set.exec("REPLACE INTO waiters VALUES (?, ?, ?, ?, ?, ?, ?)", l.set.id, l.key, int(w.queue), w.place, w.ticket[:], w.deadline, pack(w.fields))
	if front := l.fronts[w.queue]; front != nil && front.place == w.place {
		l.fronts[w.queue] = w
	}
}

// remove takes a waiter out of the line, if it has a place there.
func (l *keyLine) remove(w *contender) {
	if w == nil || w.place == 0 {
		return
	}
	l.set.exec("DELETE FROM waiters WHERE scope = ? AND key = ? AND queue = ? AND place = ?", l.set.id, l.key, int(w.queue), w.place)
	l.counts[w.queue], l.fronts[w.queue], l.stirred = max(l.counts[w.queue]-1, 0), nil, true
}

func (l *keyLine) describeQueue(q queue) (count int, listed []store.Waiter) {
	count = l.counts[q]
	for _, w := range l.first(q, store.MaxListedWaiters) {
		if w.isLive(l.set.now) {
			listed = append(listed, store.Waiter{Holder: w.holder, Since: timeOf(w.since)})
		} else {
			count--
		}
	}
	return max(count, len(listed)), listed
}
