package rules

import (
	"cmp"
	"maps"
	"slices"
)

// A place orders the whole ready list with one number: the priority in its high
// bits, then a serial number counted up from the middle for the back, or down for the front.
const (
	serialBits  = 54
	topPriority = 255
)

// StretchMask covers the bits in which the places of one end of one priority
// differ. Each new place of such a stretch lies beyond all its earlier ones, on the same side.
const StretchMask int64 = 1<<(serialBits-1) - 1

type end int64

const (
	back  end = +1
	front end = -1
)

func priorityOf(place int64) int { return topPriority - int(place>>serialBits) }

// lastPlaceOfPriority is the last place that has the same priority as this one.
func lastPlaceOfPriority(place int64) int64 { return place | (1<<serialBits - 1) }

// ReadyEntry is a lane, or else a keyless job, in the ready list.
type ReadyEntry struct {
	Place int64
	Key   string
	Seq   int64
}

func byPlace(e ReadyEntry, place int64) int { return cmp.Compare(e.Place, place) }

// makeReady gives an entry a place, and returns it.
func (p *Partition) makeReady(e ReadyEntry, priority int, at end) int64 {
	e.Place = p.newPlace(priority, at)
	p.ready.add(e)
	return e.Place
}

func (p *Partition) newPlace(priority int, at end) int64 {
	p.tally.Places++
	return int64(topPriority-priority)<<serialBits + 1<<(serialBits-1) + int64(at)*p.tally.Places
}

// readyList is one call's view of who is next to start.
type readyList struct {
	storage LaneStorage
	added   []ReadyEntry // in order of place
	removed map[int64]bool
	checked map[int64]ReadyEntry // stored entries by place; zero if known to be missing

	ahead        []ReadyEntry // the first stored entries, read by a claim
	readThrough  int64
	atEnd        bool  // no more are stored than those ahead
	takenThrough int64 // the place of the last stored entry that a claim has taken
	grew         bool  // there may be something new for another claim

	addedAside []ReadyEntry // which the claim that added them never takes
	sawAside   bool         // among the stored entries
	leftAside  bool         // a claim has passed over those, so takenThrough may not move
}

func (r *readyList) add(e ReadyEntry) {
	i, _ := slices.BinarySearchFunc(r.added, e.Place, byPlace)
	r.added, r.grew = slices.Insert(r.added, i, e), true
}

func (r *readyList) remove(place int64) {
	if i, found := slices.BinarySearchFunc(r.added, place, byPlace); found {
		r.added = slices.Delete(r.added, i, i+1)
		return
	}
	if i, found := slices.BinarySearchFunc(r.ahead, place, byPlace); found {
		r.ahead = slices.Delete(r.ahead, i, i+1)
	}
	if r.removed == nil {
		r.removed = map[int64]bool{}
	}
	r.removed[place] = true
}

// isEmpty reports whether nothing is ready. It reads about as many entries ahead as are expected to be taken.
func (r *readyList) isEmpty(expected int) bool {
	if len(r.ahead) == 0 && !r.atEnd {
		limit := expected + len(r.removed)
		stored := r.storage.ReadyAfter(r.readThrough, limit)
		r.atEnd = len(stored) < limit
		if len(stored) > 0 {
			r.readThrough, r.sawAside = stored[len(stored)-1].Place, r.sawAside || isAside(stored[0].Place)
		}
		r.ahead = slices.DeleteFunc(stored, func(e ReadyEntry) bool { return r.removed[e.Place] })
	}
	return len(r.ahead) == 0 && len(r.added) == 0
}

func (r *readyList) addedIsFirst() bool {
	return len(r.ahead) == 0 || len(r.added) > 0 && r.added[0].Place < r.ahead[0].Place
}

// first returns the first entry, once isEmpty has found that there is one.
func (r *readyList) first() ReadyEntry {
	if r.addedIsFirst() {
		return r.added[0]
	}
	return r.ahead[0]
}

// take removes the first entry, and returns it.
func (r *readyList) take() ReadyEntry {
	e := r.first()
	switch {
	case r.addedIsFirst():
		r.added = r.added[1:]
	case r.leftAside:
		r.ahead = r.ahead[1:]
		r.remove(e.Place)
	default:
		r.ahead, r.takenThrough = r.ahead[1:], e.Place
	}
	return e
}

// upcoming returns the next n entries, as far as they are known.
func (r *readyList) upcoming(n int) []ReadyEntry {
	entries := slices.Concat(r.ahead, r.added[:min(n, len(r.added))])
	slices.SortFunc(entries, func(a, b ReadyEntry) int { return byPlace(a, b.Place) })
	return entries[:min(n, len(entries))]
}

// load reads the entries at places. It passes over zero, which is no place.
func (r *readyList) load(places []int64) {
	if r.checked == nil {
		r.checked = map[int64]ReadyEntry{}
	}
	var missing []int64
	for _, place := range places {
		if _, known := r.checked[place]; !known && place != 0 {
			r.checked[place] = ReadyEntry{}
			missing = append(missing, place)
		}
	}
	if len(missing) > 0 {
		for _, e := range r.storage.ReadyAt(missing) {
			r.checked[e.Place] = e
		}
	}
}

// has reports whether an entry is at its place.
func (r *readyList) has(e ReadyEntry) bool {
	if i, found := slices.BinarySearchFunc(r.added, e.Place, byPlace); found {
		return r.added[i] == e
	}
	r.load([]int64{e.Place})
	return e.Place > r.takenThrough && !r.removed[e.Place] && r.checked[e.Place] == e
}

func (r *readyList) edits() Edits[ReadyEntry] {
	removed := collect(slices.Sorted(maps.Keys(r.removed)), func(place int64) ReadyEntry { return ReadyEntry{Place: place} })
	return Edits[ReadyEntry]{Delete: removed, Put: append(r.added, r.addedAside...)}
}
