package workers

import (
	"cmp"
	"container/heap"
	"slices"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/engine/queues"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/wake"
)

// lineup is the partitions of a scope that may have jobs. All of a server's claims on that scope share it.
//
// Queues take turns by a virtual clock: each claim puts its queue's next turn off by the
// inverse of its weight, and one that has been idle comes in at the present.
type lineup struct {
	mu      sync.Mutex
	queues  map[string]*linedQueue
	order   queueOrder
	weight  int // of all that are lined up
	clock   float64
	hints   map[store.Partition]int // for each that is lined up, the number of its last hint
	hinted  int
	timers  map[store.Partition]*time.Timer
	waiters map[chan struct{}]bool
	readAt  time.Time // when the agenda is next to be read
}

type linedQueue struct {
	name       string
	partitions []int // in turn
	weight     int   // as of its last turn
	turnAt     float64
	place      int // in the order
}

// turn is a partition to ask, and the hint that it was lined up for.
type turn struct {
	partition store.Partition
	hint      int
}

func newLineup() *lineup {
	return &lineup{
		queues: map[string]*linedQueue{}, hints: map[store.Partition]int{},
		timers: map[store.Partition]*time.Timer{}, waiters: map[chan struct{}]bool{},
	}
}

// hint notes that a partition may have jobs.
func (l *lineup) hint(p store.Partition) {
	l.mu.Lock()
	defer l.mu.Unlock()
	q := l.queues[p.Queue]
	if q == nil {
		q = &linedQueue{name: p.Queue, weight: 1, turnAt: l.clock}
		l.queues[p.Queue], l.weight = q, l.weight+q.weight
		heap.Push(&l.order, q)
	}
	if l.hints[p] == 0 {
		q.partitions = append(q.partitions, p.Index)
	}
	l.hinted++
	l.hints[p] = l.hinted
	l.wake()
}

// doubt follows a gap in the hints.
func (l *lineup) doubt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.readAt = time.Time{}
	l.wake()
}

func (l *lineup) wake() {
	for waiter := range l.waiters {
		wake.Poke(waiter)
	}
}

// watch returns a channel that is poked at once, and by each hint.
func (l *lineup) watch() (<-chan struct{}, func()) {
	waiter := make(chan struct{}, 1)
	wake.Poke(waiter)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiters[waiter] = true
	return waiter, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.waiters, waiter)
	}
}

// takeReading reports whether the caller is the one to read the agenda now.
func (l *lineup) takeReading() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	due := !time.Now().Before(l.readAt)
	if due {
		l.readAt = time.Now().Add(wake.Fallback)
	}
	return due
}

// standing is how many partitions are lined up, and how long until the agenda is to be read.
func (l *lineup) standing() (size int, untilReading time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.hints), max(time.Until(l.readAt), 0)
}

// next gives a partition its turn. It stays lined up, so that other claims may ask it meanwhile.
func (l *lineup) next(weights map[string]int) (turn, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.order) == 0 {
		return turn{}, false
	}
	q := l.order[0]
	weight, _ := queues.Closest(weights, q.name)
	if weight = cmp.Or(weight, 1); weight != q.weight { // the clock has run without it, so it has nothing to catch up
		l.weight, q.weight, q.turnAt = l.weight+weight-q.weight, weight, max(q.turnAt, l.clock)
	}
	l.clock = max(l.clock, q.turnAt+1/float64(l.weight+1)) // which moves even if only newcomers are served
	q.turnAt += 1 / float64(weight)
	heap.Fix(&l.order, 0)
	p := store.Partition{Queue: q.name, Index: q.partitions[0]}
	q.partitions = append(q.partitions[1:], p.Index)
	return turn{p, l.hints[p]}, true
}

// charge counts more turns against a queue than the one that next gave it, or with -1 takes that back.
func (l *lineup) charge(queue string, turns int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if q := l.queues[queue]; q != nil {
		q.turnAt += float64(turns) / float64(q.weight)
		heap.Fix(&l.order, q.place)
	}
}

// exhaust follows a claim that got all there was. Time may bring more after a wait, unless that is zero.
func (l *lineup) exhaust(t turn, wait time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := t.partition
	if l.hints[p] != t.hint {
		return
	}
	delete(l.hints, p)
	q := l.queues[p.Queue]
	q.partitions = slices.DeleteFunc(q.partitions, func(index int) bool { return index == p.Index })
	if len(q.partitions) == 0 {
		heap.Remove(&l.order, q.place)
		delete(l.queues, q.name)
		l.weight -= q.weight
	}
	if timer := l.timers[p]; timer != nil {
		timer.Stop()
		delete(l.timers, p)
	}
	if wait > 0 && wait < farTimer {
		l.timers[p] = time.AfterFunc(wait, func() { l.hint(p) })
	}
}

// queueOrder is a heap of queues, by turn.
type queueOrder []*linedQueue

func (o queueOrder) Len() int           { return len(o) }
func (o queueOrder) Less(i, j int) bool { return o[i].turnAt < o[j].turnAt }

func (o queueOrder) Swap(i, j int) {
	o[i], o[j] = o[j], o[i]
	o[i].place, o[j].place = i, j
}

func (o *queueOrder) Push(q any) {
	q.(*linedQueue).place = len(*o)
	*o = append(*o, q.(*linedQueue))
}

func (o *queueOrder) Pop() any {
	last := len(*o) - 1
	q := (*o)[last]
	(*o)[last], *o = nil, (*o)[:last]
	return q
}
