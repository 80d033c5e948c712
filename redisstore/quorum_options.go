package redisstore

import (
	"cmp"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/onelane-go/onelane/internal/limits"
)

// WithRetryCount makes a wait for a quorum lock give up with onelane.ErrKeyBusy
// after n more tries. By default only the caller ends a wait.
func WithRetryCount(n int) Option {
	return quorumOption(func(s *quorumSettings) { s.retryCount, s.countsRetries = n, true })
}

// WithRetryDelay sets the least pause between tries for a quorum lock: 25 milliseconds by default.
func WithRetryDelay(d time.Duration) Option {
	return quorumOption(func(s *quorumSettings) { s.retryDelay = d })
}

// WithRetryJitter sets the most that is added at random to each such pause: 50 milliseconds by default.
func WithRetryJitter(d time.Duration) Option {
	return quorumOption(func(s *quorumSettings) { s.retryJitter = d })
}

// WithMaxLease sets the longest lease that a quorum grants, and so how long a
// node that has lost its data does not vote: a minute by default. Every client
// of a quorum must have the same.
func WithMaxLease(d time.Duration) Option {
	return quorumOption(func(s *quorumSettings) { s.maxLease = d })
}

func quorumOption(set func(*quorumSettings)) Option {
	return func(s *settings) { s.quorumOptions = append(s.quorumOptions, set) }
}

type quorumSettings struct {
	countsRetries           bool
	retryCount              int
	retryDelay, retryJitter time.Duration
	maxLease                time.Duration
}

func newQuorumSettings(common settings) (quorumSettings, error) {
	s := quorumSettings{retryDelay: 25 * time.Millisecond, retryJitter: 50 * time.Millisecond, maxLease: time.Minute}
	for _, set := range common.quorumOptions {
		set(&s)
	}
	switch {
	case common.replicas != 0 || common.partitions != 1:
		return s, invalid("a quorum has no replicas or partitions")
	case s.retryCount < 0:
		return s, invalid("retry_count must not be negative")
	}
	// A waiter asks again at least every 1.5 seconds, whatever it is told.
	return s, cmp.Or(
		limits.DurationBetween("retry_delay", s.retryDelay, 0, time.Second),
		limits.DurationBetween("retry_jitter", s.retryJitter, 0, 500*time.Millisecond),
		limits.DurationBetween("max_lease", s.maxLease, 100*time.Millisecond, 24*time.Hour),
	)
}

// pause is how long a waiter rests between tries. It is never zero, which would mean "do not retry".
func (s quorumSettings) pause() time.Duration {
	return max(s.retryDelay+rand.N(s.retryJitter+1), time.Microsecond)
}

// rest is how long a node that has lost its data does not vote: until every
// lease that it may have granted has lapsed, allowing 1% for drift.
func (s quorumSettings) rest() time.Duration { return s.maxLease + s.maxLease/100 }

func (t *target) takeQuorumOptions() error {
	if text, ok := t.take("retry_count"); ok {
		n, err := strconv.Atoi(text)
		if err != nil {
			return invalid("retry_count must be a whole number")
		}
		t.options = append(t.options, WithRetryCount(n))
	}
	durations := map[string]func(time.Duration) Option{"retry_delay": WithRetryDelay, "retry_jitter": WithRetryJitter, "max_lease": WithMaxLease}
	for name, option := range durations {
		if text, ok := t.take(name); ok {
			d, err := limits.ParseDuration(name, text)
			if err != nil {
				return err
			}
			t.options = append(t.options, option(d))
		}
	}
	return nil
}
