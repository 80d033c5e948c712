package model

import (
	"hash/crc32"
	"math"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// history is what a key's pace follows from.
type history struct {
	starts   []time.Time
	gapBegan time.Time
	load     float64
	factor   float64
}

type rate struct {
	count  int
	window time.Duration
}

func keyRate(policy store.Fields) rate {
	return rate{int(policy.Int(store.RateCount, 0)), policy.Duration(store.RateWindow, 0)}
}

func (p *partition) queueRate() rate {
	return rate{int(p.fields.Int(store.QueueRateCount, 0)), p.fields.Duration(store.QueueRateWindow, 0)}
}

// counted returns the starts that the rate counts now.
func (r rate) counted(starts []time.Time, now time.Time) []time.Time {
	return filter(starts, func(start time.Time) bool { return r.count > 0 && start.After(now.Add(-r.window)) })
}

// until is when the rate allows a start, or zero if it does now.
func (r rate) until(starts []time.Time, now time.Time) time.Time {
	if starts = r.counted(starts, now); r.count > 0 && len(starts) >= r.count {
		return starts[len(starts)-r.count].Add(r.window)
	}
	return time.Time{}
}

func isPaced(policy store.Fields) bool {
	return policy.Int(store.RateCount, 0) > 0 || policy.Int(store.MinDelay, 0) > 0
}

func (p *partition) pace(l *lane) store.Pace {
	if l.history == nil {
		return store.Pace{}
	}
	h, policy := l.history, p.policy(l)
	gap := store.Gap(policy.Duration(store.MinDelay, 0), policy.Duration(store.MaxDelay, 0), h.load, h.factor)
	until := latest(earliest(h.gapBegan, p.now).Add(gap), keyRate(policy).until(h.starts, p.now))
	if p.reached(until) {
		until = time.Time{}
	}
	return store.Pace{Starts: len(keyRate(policy).counted(h.starts, p.now)), Until: until}
}

func (p *partition) noticeClock(l *lane) {
	if l.history != nil {
		l.history.gapBegan = earliest(l.history.gapBegan, p.now)
	}
}

func (p *partition) noteStart(l *lane, seed uint32) {
	if !isPaced(p.policy(l)) {
		return
	}
	if l.history == nil {
		l.history = &history{}
	}
	l.history.starts = append(l.history.starts, p.now)
	l.history.factor = 1
	if seed != 0 {
		l.history.factor += store.Jitter * math.Sin(float64(seed+crc32.ChecksumIEEE([]byte(l.key))))
	}
	p.beginGap(l)
}

func (p *partition) noteEnd(l *lane) {
	if l.history != nil && p.policy(l).Int(store.Concurrency, 1) == 1 {
		p.beginGap(l)
	}
}

func (p *partition) beginGap(l *lane) {
	l.history.gapBegan, l.history.load = p.now, 0
	if r := keyRate(p.policy(l)); r.count > 0 {
		l.history.load = float64(len(r.counted(l.history.starts, p.now))) / float64(r.count)
	}
}

// forgetPace drops the history that no longer counts.
func (p *partition) forgetPace() {
	p.starts = p.queueRate().counted(p.starts, p.now)
	for _, l := range p.lanes {
		if p.pace(l) == (store.Pace{}) && len(filter(l.started, in(store.Running))) == 0 {
			l.history = nil
		}
	}
}
