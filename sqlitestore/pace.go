package sqlitestore

import (
	"math/rand/v2"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// wholeScope is the key under which a queue-wide rate is paced.
const wholeScope = ""

// limits are the part of a policy that paces starts.
type limits struct {
	rate, window       int64
	minDelay, maxDelay time.Duration
}

func (l limits) paced() bool { return l.rate > 0 || l.minDelay > 0 }

// pace is a key's pacing history. Its starts are numbered from first up to next.
type pace struct {
	scope *scope
	key   string

	first, next  int64
	lastStart    int64
	gapBegan     int64
	load, factor float64
}

func (p *pace) fields(c *codec) {
	number(c, &p.first, &p.next, &p.lastStart, &p.gapBegan)
	c.float(&p.load, &p.factor)
}

func (s *scope) pace(key string) *pace {
	p := s.paces[key]
	if p == nil {
		p = &pace{scope: s, key: key}
		if r := s.one("SELECT record FROM paces WHERE scope = ? AND key = ?", s.id, key); r != nil {
			unpack(r.bytes(0), p.fields)
		}
		s.paces[key] = p
	}
	return p
}

func (s *scope) limits(key string) limits {
	if key == wholeScope {
		return limits{rate: s.settings.Int(store.QueueRateCount, 0), window: s.settings.Int(store.QueueRateWindow, 0)}
	}
	return s.policy(key).limits
}

// pacedUntil is when the key may next start, or zero if it may now.
func (s *scope) pacedUntil(key string) int64 {
	if !s.limits(key).paced() {
		return 0
	}
	p := s.pace(key)
	if p.gapBegan > s.now { // the clock has gone back
		p.gapBegan = s.now
		p.save()
	}
	return p.until()
}

// standing describes a key's pace, and changes nothing.
func (s *scope) standing(key string) store.Pace {
	if !s.limits(key).paced() {
		return store.Pace{}
	}
	p := s.pace(key)
	return store.Pace{Starts: int(p.counted()), Until: timeOf(p.until())}
}

// recordStart counts a start, if the key is paced, and begins a gap that is stretched by factor.
func (s *scope) recordStart(key string, factor float64) {
	if s.limits(key).paced() {
		s.pace(key).addStart()
		s.beginGap(key, factor)
	}
}

// countStart counts a start toward the key's rate, and begins no gap.
func (s *scope) countStart(key string) {
	if s.limits(key).rate > 0 {
		p := s.pace(key)
		p.addStart()
		p.save()
	}
}

func (p *pace) addStart() {
	s := p.scope
	p.lastStart = max(p.lastStart, s.now) // keeps numbers and times in one order
	s.exec("REPLACE INTO starts VALUES (?, ?, ?, ?)", s.id, p.key, p.next, p.lastStart)
	p.next++
	p.dropStarts(p.next - store.MaxRateCount)
}

// beginGap begins the key's gap now, if it is paced.
func (s *scope) beginGap(key string, factor float64) {
	l := s.limits(key)
	if !l.paced() {
		return
	}
	p := s.pace(key)
	p.gapBegan, p.factor, p.load = s.now, factor, 0
	if l.rate > 0 {
		p.load = float64(p.counted()) / float64(l.rate)
	}
	p.save()
}

// jitter returns the factors by which the gaps of one call are stretched.
func jitter(seed uint32) func() float64 {
	if seed == 0 {
		return func() float64 { return 1 }
	}
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	return func() float64 { return 1 + store.Jitter*(2*random.Float64()-1) }
}

// counted is how many starts the rate counts now.
func (p *pace) counted() int64 {
	s, l := p.scope, p.scope.limits(p.key)
	if l.rate == 0 || p.lastStart <= s.now-l.window {
		return 0
	}
	oldest := s.one(`SELECT number FROM starts INDEXED BY starts_by_time
		WHERE scope = ? AND key = ? AND at > ? ORDER BY at, number`, s.id, p.key, s.now-l.window)
	if oldest == nil {
		return 0
	}
	return p.next - oldest.int(0)
}

// startedAt is the time of a start, or zero if it is not kept.
func (p *pace) startedAt(number int64) int64 {
	if number < p.first {
		return 0
	}
	if r := p.scope.one("SELECT at FROM starts WHERE scope = ? AND key = ? AND number = ?", p.scope.id, p.key, number); r != nil {
		return r.int(0)
	}
	return 0
}

func (p *pace) gapEnds() int64 {
	if p.gapBegan == 0 {
		return 0
	}
	l := p.scope.limits(p.key)
	return min(p.gapBegan, p.scope.now) + store.Gap(l.minDelay, l.maxDelay, p.load, p.factor).Microseconds()
}

// fullUntil is when the rate alone allows the next start, or zero if it has never been reached.
func (p *pace) fullUntil() int64 {
	if l := p.scope.limits(p.key); l.rate > 0 {
		if at := p.startedAt(p.next - l.rate); at != 0 {
			return at + l.window
		}
	}
	return 0
}

func (p *pace) until() int64 {
	until := max(p.gapEnds(), p.fullUntil())
	if until <= p.scope.now {
		return 0
	}
	return until
}

// dropStarts forgets the starts numbered below end.
func (p *pace) dropStarts(end int64) {
	if end > p.first {
		p.scope.exec("DELETE FROM starts WHERE scope = ? AND key = ? AND number < ?", p.scope.id, p.key, end)
		p.first = end
	}
}

// save writes the history, with the time at which some of it stops counting.
func (p *pace) save() {
	s, reviewAt := p.scope, p.gapEnds()
	if p.first < p.next {
		reviewAt = p.startedAt(p.first) + s.limits(p.key).window
	}
	s.exec("REPLACE INTO paces VALUES (?, ?, ?, ?, ?)", s.id, p.key, s.revision, reviewAt, pack(p.fields))
}

// forgetPaces drops a batch of history that no longer counts, and reports whether there may be more.
func (s *scope) forgetPaces() bool {
	keys := s.texts(batchSize, `
		SELECT key FROM paces INDEXED BY paces_to_review WHERE scope = ?1 AND revision < ?2 UNION ALL
		SELECT key FROM paces INDEXED BY paces_to_review WHERE scope = ?1 AND revision = ?2 AND review_at <= ?3`,
		s.id, s.revision, s.now)
	budget := int64(10 * batchSize)
	for _, key := range keys {
		p := s.pace(key)
		spent := min(p.next-p.counted()-p.first, budget)
		p.dropStarts(p.first + spent)
		if p.first < p.next || p.gapEnds() > s.now {
			p.save()
		} else {
			s.exec("DELETE FROM paces WHERE scope = ? AND key = ?", s.id, key)
			delete(s.paces, key)
		}
		if budget -= spent; budget == 0 {
			return true
		}
	}
	return len(keys) == batchSize
}
