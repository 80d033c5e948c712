package pgstore

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// Each store has several callers, so that they share its journal while it and the others fold.
func TestJobsRunOnceAndInOrderAmongFoldingProcesses(t *testing.T) {
	t.Parallel()
	const stores, callers, keys, jobs = 3, 2, 20, 400
	url := testenv.PostgresStore(t)
	var clients []*client
	for range stores {
		db := openClient(t, url, foldingOften).db
		for range callers {
			clients = append(clients, newClient(t, db, fmt.Sprint("caller-", len(clients))))
		}
	}
	var (
		mu      sync.Mutex
		lastSeq = map[string]int64{}
		ran     int
	)
	run := func(claimed []store.Claimed) (more bool) {
		mu.Lock()
		defer mu.Unlock()
		for _, j := range claimed {
			if j.ID.Seq() <= lastSeq[j.Key] {
				t.Errorf("%s ran job %d after %d", j.Key, j.ID.Seq(), lastSeq[j.Key])
			}
			lastSeq[j.Key] = j.ID.Seq()
		}
		ran += len(claimed)
		return len(claimed) > 0 || ran < jobs
	}
	deadline := time.Now().Add(3 * testenv.Patience)
	var working sync.WaitGroup
	working.Go(func() { clients[0].Fill(jobs, keys, 7) })
	for _, c := range clients[1:] {
		working.Go(func() {
			for claimed := c.Exchange(nil, 3); run(claimed) && time.Now().Before(deadline); claimed = c.Exchange(claimed, 3) {
				if _, err := c.db.Stats(t.Context(), testQueue); !errors.Is(err, store.ErrUnavailable) {
					c.ok(err)
				}
			}
		})
	}
	working.Wait()
	if found := clients[0].findings(false); ran != jobs || found != 0 {
		t.Errorf("%d of %d jobs ran, and Check found %d problems", ran, jobs, found)
	}
}
