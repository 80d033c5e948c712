package sqlitestore

import (
	"cmp"
	"slices"
)

// A place orders the whole line with one number: the priority in its high
// bits, then a ticket counted up from the middle for the back, or down for the front.
const (
	ticketBits  = 54
	topPriority = 255
)

type end int64

const (
	back  end = +1
	front end = -1
)

func priorityOf(place int64) int { return topPriority - int(place>>ticketBits) }

// waiter is a lane or a keyless job in the line.
type waiter struct {
	place int64
	key   string
	seq   int64
}

func waiterOf(r row) waiter { return waiter{place: r.int(0), key: r.text(1), seq: r.int(1)} }

func byPlace(w waiter, place int64) int { return cmp.Compare(w.place, place) }

// line is one call's view of who is next to start.
type line struct {
	p     *partition
	added []waiter // not written yet, in order of place
	ahead []waiter // the first rows of the table, read by a claim
	// atEnd says that the table has no more rows than those ahead.
	atEnd bool
	// takenThrough is the place of the last row that a claim has taken.
	takenThrough int64
	// grew says that there may be something new for another claim.
	grew bool
}

const selectLine = "SELECT place, who FROM line WHERE part = ? AND place > ? ORDER BY place"

var insertWaiters = newBulk("INSERT OR FAIL INTO line VALUES {(?,?,?)}")

// add gives a waiter a place, and returns it.
func (l *line) add(w waiter, priority int, at end) int64 {
	l.p.willWrite()
	l.p.tickets++
	w.place = int64(topPriority-priority)<<ticketBits + 1<<(ticketBits-1) + int64(at)*l.p.tickets
	i, _ := slices.BinarySearchFunc(l.added, w.place, byPlace)
	l.added, l.grew = slices.Insert(l.added, i, w), true
	return w.place
}

func (l *line) remove(place int64) {
	if i, found := slices.BinarySearchFunc(l.added, place, byPlace); found {
		l.added = slices.Delete(l.added, i, i+1)
		return
	}
	if i, found := slices.BinarySearchFunc(l.ahead, place, byPlace); found {
		l.ahead = slices.Delete(l.ahead, i, i+1)
	}
	l.p.exec("DELETE FROM line WHERE part = ? AND place = ?", l.p.id, place)
}

// isEmpty reports whether no one waits. It reads up to expected waiters ahead.
func (l *line) isEmpty(expected int) bool {
	if len(l.ahead) == 0 && !l.atEnd {
		for r := range l.p.each(selectLine, l.p.id, l.takenThrough) {
			if l.ahead = append(l.ahead, waiterOf(r)); len(l.ahead) == expected {
				break
			}
		}
		l.atEnd = len(l.ahead) < expected
	}
	return len(l.ahead) == 0 && len(l.added) == 0
}

// take removes the first waiter, once isEmpty has found that there is one.
func (l *line) take() waiter {
	if len(l.ahead) == 0 || len(l.added) > 0 && l.added[0].place < l.ahead[0].place {
		w := l.added[0]
		l.added = l.added[1:]
		return w
	}
	w := l.ahead[0]
	l.ahead, l.takenThrough = l.ahead[1:], w.place
	return w
}

// upcoming returns the next n waiters, as far as they are known.
func (l *line) upcoming(n int) []waiter {
	waiters := slices.Concat(l.ahead, l.added[:min(n, len(l.added))])
	slices.SortFunc(waiters, func(a, b waiter) int { return byPlace(a, b.place) })
	return waiters[:min(n, len(waiters))]
}

func (l *line) flush() {
	if l.takenThrough != 0 {
		l.p.exec("DELETE FROM line WHERE part = ? AND place <= ?", l.p.id, l.takenThrough)
	}
	args := make([]any, 0, 3*len(l.added))
	for _, w := range l.added {
		if w.key != "" {
			args = append(args, l.p.id, w.place, w.key)
		} else {
			args = append(args, l.p.id, w.place, w.seq)
		}
	}
	l.p.execBulk(insertWaiters, args)
	*l = line{p: l.p, grew: l.grew}
}
