//go:build linux

package faults

import (
	"cmp"
	"slices"
)

// sharesRun reports whether one claim gave both attempts to one worker.
func (h *hold) sharesRun(other *hold) bool {
	return h.Claim != 0 && h.Claim == other.Claim && h.Actor == other.Actor
}

func byGrant(a, b *hold) int { return cmp.Or(cmp.Compare(a.Fence, b.Fence), cmp.Compare(a.At, b.At)) }

// checkOrder follows a lane's attempts in the order that they were granted.
func (c *checker) checkOrder(holds []*hold) {
	holds = c.undisturbed(holds)
	slices.SortFunc(holds, byGrant)
	c.checkFirstStarts(holds)
	c.checkRepeats(holds)
}

// checkFirstStarts holds jobs to the order in which they were sent.
func (c *checker) checkFirstStarts(holds []*hold) {
	started, furthest := map[work]bool{}, map[int]work{} // the latter by producer
	newest := &job{}
	for _, h := range holds {
		j := c.job(h.Work)
		switch {
		case started[j.work] || j.delay > 0 || len(j.acks) == 0:
		case j.acknowledgedAt() < newest.sent:
			c.report(orderKept, "%v ran after work %d, which was sent after it was acknowledged", h, newest.work)
		case j.work < furthest[j.work.actor()]:
			c.report(orderKept, "%v ran after work %d of the same producer", h, furthest[j.work.actor()])
		}
		started[j.work], furthest[j.work.actor()] = true, max(furthest[j.work.actor()], j.work)
		if j.sent > newest.sent {
			newest = j
		}
	}
}

// checkRepeats lets a lane go back only to a job of its latest run, and then skip none on its way forward.
func (c *checker) checkRepeats(holds []*hold) {
	var latest []*hold // each job's latest attempt, in the order of their first
	places, last := map[work]int{}, -1
	for _, h := range holds {
		isOwed := func(earlier *hold) bool {
			j := c.job(earlier.Work)
			return !j.failed && !c.crashedBetween(j.key, j.sent, h.At)
		}
		place, started := places[h.Work]
		if !started {
			place, latest = len(latest), append(latest, h)
		}
		switch {
		case place < last && !latest[place].sharesRun(latest[last]):
			c.report(orderKept, "%v ran again after work %d", h, latest[last].Work)
		case place < last:
			c.rewinds++
		case place > last && slices.ContainsFunc(latest[last+1:place], isOwed):
			c.report(orderKept, "%v passed work %d, which was to be repeated", h, latest[last+1].Work)
		case place > last && last >= 0 && latest[last].Failed && isOwed(latest[last]):
			c.report(orderKept, "%v passed work %d, which was to be retried", h, latest[last].Work)
		case last >= 0 && h.sharesRun(latest[last]):
			c.followers++
		}
		places[h.Work], latest[place], last = place, h, place
	}
}
