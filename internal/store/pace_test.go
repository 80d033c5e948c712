package store

import (
	"testing"
	"time"
)

func TestGap(t *testing.T) {
	const ms, least, most = time.Millisecond, 200 * time.Millisecond, 2 * time.Second
	for _, c := range []struct {
		name         string
		least, most  time.Duration
		load, factor float64
		want         time.Duration
	}{
		{"idle", least, most, 0, 1, least},
		{"half load", least, most, 0.5, 1, least},
		{"midway", least, most, 0.65, 1, 1100 * ms},
		{"high load", least, most, 0.8, 1, most},
		{"full load", least, most, 1, 1, most},
		{"past a lowered rate", least, most, 3, 1, most},
		{"least jitter", least, most, 0, 1 - Jitter, 170 * ms},
		{"most jitter", least, most, 1, 1 + Jitter, 2300 * ms},
		{"a maximum below the minimum", least, ms, 1, 1, least},
		{"no gap", 0, 0, 1, 1 + Jitter, 0},
		{"rounded to the microsecond", 10 * time.Microsecond, 0, 0, 1.06, 11 * time.Microsecond},
	} {
		if got := Gap(c.least, c.most, c.load, c.factor); got != c.want {
			t.Errorf("%s: gap %v, want %v", c.name, got, c.want)
		}
	}
}
