package costtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// runShape says how the jobs of one claim are spread over lanes.
type runShape struct {
	lanes  func(count int) int
	behind int // jobs of each lane that the claim leaves
	job    func(n *store.NewJob, i int)
}

var runShapes = map[string]runShape{
	"one run":             {lanes: func(int) int { return 1 }},
	"one deep lane":       {lanes: func(int) int { return 1 }, behind: 200},
	"two runs":            {lanes: func(int) int { return 2 }, behind: 40},
	"runs of five":        {lanes: func(count int) int { return count / 5 }},
	"runs of deep lanes":  {lanes: func(count int) int { return count / 5 }, behind: 40},
	"runs of unique jobs": {lanes: func(int) int { return 2 }, job: deduplicated(store.Unique)},
	"runs of large jobs":  {lanes: func(int) int { return 2 }, job: sized(20_000)},
}

// claimShortRuns makes a claim that reads ahead for long runs, where every job ends the run before it.
func claimShortRuns(t *testing.T, open Open, count int) []countedCall {
	c := newClient(t, open)
	c.perKey = count
	c.fillLanes(count, 12, func(n *store.NewJob, _ int) { n.ExpiresIn = time.Hour })
	c.claim("claim", count)
	return c.calls
}

func (c *client) fillLanes(lanes, depth int, option func(*store.NewJob, int)) {
	for lane := range lanes {
		jobs := make([]store.NewJob, depth)
		for i := range jobs {
			jobs[i].Key = fmt.Sprint("key-", lane)
			if option != nil {
				option(&jobs[i], i)
			}
		}
		c.enqueue(jobs...)
	}
}

// liveRuns ends runs in every way, and counts the statements of each call.
func liveRuns(t *testing.T, open Open, s runShape, count int) []countedCall {
	c, lanes := newClient(t, open), s.lanes(count)
	c.perKey = count / lanes
	c.fillLanes(lanes, c.perKey+s.behind, s.job)
	firsts := func(claimed []store.Claimed) (firsts []store.Claimed) {
		for _, j := range claimed {
			if !j.Follows {
				firsts = append(firsts, j)
			}
		}
		return firsts
	}

	claimed := c.claim("claim", count)
	c.renew(claimed, nil)
	c.settle("back off", firsts(claimed), store.Outcome{Verdict: store.Backoff, Delay: time.Second})
	claimed = c.claim("claim after a backoff", count)
	c.settle("give back", claimed, store.Outcome{Verdict: store.Untried})
	c.claim("claim what was given back", count)
	claimed = c.claim("claim after lapsed leases", count)
	c.settle("complete", claimed, store.Outcome{Verdict: store.Complete})
	if done := c.done(); done != int64(count) {
		t.Fatalf("%d jobs are done, want %d", done, count)
	}

	c.fillLanes(lanes, c.perKey, s.job)
	var ids []store.ID
	for _, j := range firsts(c.claim("claim the next runs", count)) {
		ids = append(ids, j.ID)
	}
	c.act("cancel by force", store.ForceCancel, ids)
	return c.calls
}
