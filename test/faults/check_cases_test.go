//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/onelane-go/onelane/once"
)

// story writes a history by hand. Its leases last for 10.
type story struct{ evidence }

func (s *story) send(key string, w work, at instant) *story {
	s.Records = append(s.Records, record{Kind: submitted, Key: key, Work: w, At: at},
		record{Kind: acknowledged, Work: w, JobID: fmt.Sprint(w), Asked: at, At: at + 1})
	return s
}

func (s *story) hold(key string, w work, fence int64, from, to instant) *story {
	rec := record{Kind: began, Key: key, Work: w, JobID: fmt.Sprint(w), Fence: fence, Asked: from - 1, At: from, Until: from + 9}
	s.Records = append(s.Records, rec)
	rec.Kind, rec.At = ended, to
	s.Records = append(s.Records, rec)
	return s
}

func (s *story) write(key string, w work, fence int64) *story {
	s.Effects = append(s.Effects, effect{key, w, fence})
	return s
}

func (s *story) run(key string, w work, at instant) *story {
	return s.hold(key, w, int64(at), at, at+2).write(key, w, int64(at))
}

// claim runs jobs of a lane one by one under one claim, with no effect.
func (s *story) claim(key string, at instant, works ...work) *story {
	for i, w := range works {
		from := at + instant(3*i)
		s.hold(key, w, int64(at)+int64(i), from, from+2)
		s.Records[len(s.Records)-2].Claim = int64(at)
	}
	return s
}

// sendThree sends the jobs 1, 2 and 3, and gives each its effect.
func (s *story) sendThree(key string) *story {
	for w := work(1); w <= 3; w++ {
		s.send(key, w, 1).write(key, w, int64(w))
	}
	return s
}

// die has the job 1 end a worker some number of times, beside an attempt at the job 2 that lasts for a time.
func (s *story) die(times int, beside instant) *story {
	const poisoned, other = lanePrefix + "1", lanePrefix + "2"
	s.send(poisoned, 1, 1).send(other, 2, 1).write(other, 2, 1).Failed = []failure{{1, lostLeaseBudget}}
	for actor := 1; actor <= times; actor++ {
		at, first := instant(20*actor), len(s.Records)
		s.hold(poisoned, 1, int64(at), at, forever).hold(other, 2, int64(at), at, at+beside)
		s.Records = append(s.Records, record{Kind: exited, Work: 1, At: at + 3})
		for i := first; i < len(s.Records); i++ {
			s.Records[i].Actor = actor
		}
	}
	return s
}

// resend sends a job again, which gets another id.
func (s *story) resend(w work, at instant) *story {
	s.Records = append(s.Records, record{Kind: repeated, Work: w, At: at}, record{Kind: acknowledged, Work: w, JobID: "second", Asked: at, At: at + 1})
	return s
}

func (s *story) deleteQueueOf(key string, at instant) *story {
	s.Records = append(s.Records, record{Kind: deleted, Queue: queueOf(key), Asked: at, At: at + 1})
	return s
}

// insert writes rows to the outbox in one transaction, which it leaves open.
func (s *story) insert(key string, at instant, works ...work) *story {
	for _, w := range works {
		s.Records = append(s.Records, record{Kind: submitted, Key: key, Work: w, At: at, Transaction: works[0]})
	}
	return s
}

func (s *story) commit(at instant, works ...work) *story {
	s.Records, s.Rows = append(s.Records, record{Kind: committed, At: at, Transaction: works[0]}), append(s.Rows, works...)
	return s
}

func (s *story) lose(jobsSince, at instant) *story {
	s.Losses = append(s.Losses, loss{From: at, To: at + 1, JobsSince: jobsSince})
	return s
}

func (s *story) spare(key string) *story {
	s.Losses[len(s.Losses)-1].Spared = map[string]bool{key: true}
	return s
}

func (s *story) leap(at instant) *story {
	s.Leaps = append(s.Leaps, leap{at, at + 1})
	return s
}

func TestCheckersExcuseNoMoreThanTheyMust(t *testing.T) {
	const lane, exclusive, lock = lanePrefix + "1", exclusivePrefix + "1", lockPrefix + "a"
	const box = outboxPrefix + "1"
	tenants := keyIn(tenantQueue(1), 0)
	const otherProducers = worksPerActor + 1
	for name, c := range map[string]struct {
		tell   func(s *story)
		breaks []rule
	}{
		"all is well":              {func(s *story) { s.send(lane, 1, 1).send(lane, 2, 3).run(lane, 1, 10).run(lane, 2, 20) }, nil},
		"a job vanishes":           {func(s *story) { s.send(lane, 1, 1) }, []rule{noJobLost}},
		"with the data":            {func(s *story) { s.send(lane, 1, 1).lose(0, 5) }, nil},
		"though it was replicated": {func(s *story) { s.send(lane, 1, 1).lose(3, 5) }, []rule{noJobLost}},
		"after the loss":           {func(s *story) { s.lose(0, 5).send(lane, 1, 7) }, []rule{noJobLost}},
		"on another shard":         {func(s *story) { s.send(lane, 1, 1).lose(0, 5).spare(lane) }, []rule{noJobLost}},
		"on its fifth lost lease":  {func(s *story) { s.send(lane, 1, 1).Failed = []failure{{1, 5}} }, nil},
		"on its fourth":            {func(s *story) { s.send(lane, 1, 1).Failed = []failure{{1, 4}} }, []rule{noJobLost}},
		"a refused job runs": {func(s *story) {
			s.Records = []record{{Kind: submitted, Key: lane, Work: 1}, {Kind: refused, Work: 1}}
			s.run(lane, 1, 10)
		}, []rule{admittedOnce}},
		"a job changes its id": {func(s *story) { s.send(lane, 2, 1).lose(0, 5).run(lane, 2, 10).Records[1].JobID = "first" }, []rule{admittedOnce}},
		"on an unanswered repeat after a loss": {func(s *story) {
			s.send(lane, 2, 1).lose(0, 5).run(lane, 2, 10).Records[1].JobID = "first"
			s.Records = append(s.Records, record{Kind: repeated, Work: 2, At: 7})
		}, nil},
		"though the replica had its request id": {func(s *story) {
			s.send(lane, 2, 1).lose(3, 5).run(lane, 2, 10).Records[1].JobID = "first"
			s.Records = append(s.Records, record{Kind: repeated, Work: 2, At: 7})
		}, []rule{admittedOnce}},
		"a refused job runs long before a loss": {func(s *story) {
			s.Records = []record{{Kind: submitted, Key: lane, Work: 1, At: 1}, {Kind: refused, Work: 1, At: 2}}
			s.run(lane, 1, 10).lose(0, 50)
		}, []rule{admittedOnce}},
		"an abandoned job doubles long before a loss": {func(s *story) {
			s.Records = []record{{Kind: submitted, Key: lane, Work: 1, At: 1}, {Kind: abandoned, Work: 1, At: 2}}
			s.run(lane, 1, 10).run(lane, 1, 20).lose(0, 50).Records[2].JobID = "first"
		}, []rule{admittedOnce, effectOnce}},
		"two hold a lane just after a loss": {func(s *story) {
			s.lose(0, 5).send(lane, 1, 7).send(lane, 2, 7).run(lane, 1, 10).run(lane, 2, 11)
		}, []rule{oneHolder}},
		"a forgotten holder outranks the next": {func(s *story) { s.hold(lock, 1, 2, 10, 18).lose(0, 11).hold(lock, 2, 1, 14, 16) }, []rule{fencesRise}},
		"a job is early":                       {func(s *story) { s.send(lane, 1, 1).run(lane, 1, 10).Records[0].Delay = 10 }, []rule{neverEarly}},
		"a job passes another producer's": {func(s *story) {
			s.send(lane, 1, 1).send(lane, otherProducers, 3).run(lane, otherProducers, 10).run(lane, 1, 20)
		}, []rule{orderKept}},
		"a job passes one of its batch": {func(s *story) { s.send(lane, 1, 1).send(lane, 2, 1).run(lane, 2, 10).run(lane, 1, 20) }, []rule{orderKept}},
		"a retry loses its place": {func(s *story) {
			s.send(lane, 1, 1).send(lane, otherProducers, 1).hold(lane, 1, 5, 5, 6).run(lane, otherProducers, 10).run(lane, 1, 20)
		}, []rule{orderKept}},
		"the end of a run is repeated": {func(s *story) { s.sendThree(lane).claim(lane, 10, 1, 2, 3).claim(lane, 30, 2, 3) }, nil},
		"with a job left out":          {func(s *story) { s.sendThree(lane).claim(lane, 10, 1, 2, 3).claim(lane, 30, 1, 3) }, []rule{orderKept}},
		"from a job of an earlier run": {func(s *story) { s.sendThree(lane).claim(lane, 10, 1).claim(lane, 20, 2, 3).claim(lane, 30, 1, 2, 3) }, []rule{orderKept}},
		"a run goes on behind a failure": {func(s *story) {
			s.sendThree(lane).claim(lane, 10, 1, 2, 3)
			s.Records[len(s.Records)-3].Failed = true
		}, []rule{orderKept}},
		"a loss takes a job that failed": {func(s *story) {
			s.send(lane, 1, 1).hold(lane, 1, 5, 5, 6).Records[3].Failed = true
			s.lose(0, 10).send(lane, 2, 15).run(lane, 2, 20)
		}, nil},
		"an exclusive key takes two": {func(s *story) {
			s.send(exclusive, 1, 1).send(exclusive, 2, 3).run(exclusive, 1, 10).run(exclusive, 2, 20)
		}, []rule{oneExclusive}},
		"a long run goes on beside another primary": {func(s *story) {
			s.claim(lane, 10, 1, 2, 3, 4, 5, 6, 7).hold(lane, 7, 50, 14, 16).Losses = []loss{{From: 8, To: 30}}
		}, nil},
		"a job that is in no run has a lower fence": {func(s *story) {
			s.hold(lane, 7, 50, 14, 16).hold(lane, 7, 28, 28, 30).Losses = []loss{{From: 8, To: 30}}
		}, []rule{fencesRise}},
		"or a run has, than before the loss":       {func(s *story) { s.hold(lane, 7, 50, 4, 6).lose(0, 8).claim(lane, 28, 7) }, []rule{fencesRise}},
		"two hold a lock":                          {func(s *story) { s.hold(lock, 1, 1, 10, 15).hold(lock, 2, 2, 12, 16) }, []rule{oneHolder, locksLinearize}},
		"but one has lapsed":                       {func(s *story) { s.hold(lock, 1, 1, 10, 50).hold(lock, 2, 2, 20, 22) }, nil},
		"but one was forgotten":                    {func(s *story) { s.hold(lock, 1, 1, 10, 18).lose(0, 11).hold(lock, 2, 2, 14, 16) }, nil},
		"but the clock leapt":                      {func(s *story) { s.hold(lock, 1, 1, 10, 18).leap(11).hold(lock, 2, 2, 14, 16) }, nil},
		"before both began":                        {func(s *story) { s.leap(5).hold(lock, 1, 1, 10, 18).hold(lock, 2, 2, 14, 16) }, []rule{oneHolder, locksLinearize}},
		"a fence falls across a leap":              {func(s *story) { s.hold(lock, 1, 2, 10, 18).leap(11).hold(lock, 2, 1, 14, 16) }, []rule{fencesRise}},
		"a job vanishes in a leap":                 {func(s *story) { s.send(lane, 1, 1).leap(5) }, []rule{noJobLost}},
		"a job is early after a leap":              {func(s *story) { s.send(lane, 1, 1).leap(5).run(lane, 1, 10).Records[0].Delay = 10 }, nil},
		"a fence falls across a loss":              {func(s *story) { s.hold(lock, 1, 2, 10, 12).lose(0, 15).hold(lock, 2, 1, 20, 22) }, []rule{fencesRise, locksLinearize}},
		"an effect repeats after a loss":           {func(s *story) { s.send(lane, 2, 1).run(lane, 2, 10).lose(0, 15).run(lane, 2, 20) }, []rule{effectOnce}},
		"a stale effect lands":                     {func(s *story) { s.write(lock, 2, 2).write(lock, 1, 1) }, []rule{noStaleEffect}},
		"the audit differs":                        {func(s *story) { s.Mismatches = []once.Mismatch{{Scope: lane, Live: 1}} }, []rule{auditClean}},
		"a job dies three times with a poison job": {func(s *story) { s.die(3, 5) }, nil},
		"four times":                               {func(s *story) { s.die(4, 5) }, []rule{poisonAlone}},
		"or ends before it each time":              {func(s *story) { s.die(4, 2) }, nil},
		"a job goes with its queue":                {func(s *story) { s.send(tenants, 2, 1).deleteQueueOf(tenants, 5) }, []rule{noJobLost}},
		"only its request id does":                 {func(s *story) { s.send(tenants, 2, 1).run(tenants, 2, 5).deleteQueueOf(tenants, 10).resend(2, 20) }, nil},
		"with another queue":                       {func(s *story) { s.send(lane, 2, 1).run(lane, 2, 5).deleteQueueOf(tenants, 10).resend(2, 20) }, []rule{admittedOnce}},
		"before the deletion":                      {func(s *story) { s.send(tenants, 2, 1).run(tenants, 2, 5).resend(2, 10).deleteQueueOf(tenants, 20) }, []rule{admittedOnce}},
		"rows become jobs":                         {func(s *story) { s.insert(box, 1, 1, 3).commit(2, 1, 3).run(box, 1, 10).run(box, 3, 20) }, nil},
		"a row is skipped":                         {func(s *story) { s.insert(box, 1, 1, 3).commit(2, 1, 3).run(box, 3, 20) }, []rule{rowsEqualJobs}},
		"whose commit had no answer":               {func(s *story) { s.insert(box, 1, 1).Rows = []work{1} }, []rule{rowsEqualJobs}},
		"that was rolled back":                     {func(s *story) { s.insert(box, 1, 1) }, nil},
		"a row that was rolled back runs":          {func(s *story) { s.insert(box, 1, 1).run(box, 1, 10) }, []rule{rowsEqualJobs}},
		"a row becomes two jobs": {func(s *story) {
			s.insert(box, 1, 1).commit(2, 1).run(box, 1, 10).run(box, 1, 20).Records[2].JobID = "first"
		}, []rule{rowsEqualJobs, admittedOnce, effectOnce}},
		"a row passes one of its transaction": {func(s *story) { s.insert(box, 1, 1, 3).commit(2, 1, 3).run(box, 3, 10).run(box, 1, 20) }, []rule{rowsInOrder}},
		"a row passes one that had committed": {func(s *story) {
			s.insert(box, 1, 1).commit(2, 1).insert(box, 3, 3).commit(4, 3).run(box, 3, 10).run(box, 1, 20)
		}, []rule{rowsInOrder}},
		"or one that commits late": {func(s *story) {
			s.insert(box, 1, 1).insert(box, 3, 3).commit(4, 3).run(box, 3, 10).commit(15, 1).run(box, 1, 20)
		}, nil},
		"a key is stuck": {func(s *story) { s.Stuck = []string{lane} }, []rule{nothingStuck}},
	} {
		s := &story{evidence{Lease: 10}}
		c.tell(s)
		slices.Sort(c.breaks)
		if broken := check(s.evidence).broken; !slices.Equal(slices.Sorted(maps.Keys(broken)), c.breaks) {
			t.Errorf("%s: the checkers report %q; want %q", name, broken, c.breaks)
		}
	}
}
