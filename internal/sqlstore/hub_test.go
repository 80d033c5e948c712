package sqlstore

import (
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func TestPollingStopsWithTheLastWatchAndResumes(t *testing.T) {
	hub := NewHub(t.Context().Done())
	go hub.Poll(time.Millisecond, time.Millisecond, func(int64) (Hinted, error) { return Hinted{}, nil })
	for range 2 {
		hints, stop := hub.Watch("topic")
		testenv.Receive(t, "the first hint", hints)
		stop()
		testenv.Eventually(t, "polling to stop", func() bool {
			hub.mu.Lock()
			defer hub.mu.Unlock()
			return !hub.following
		})
	}
}
