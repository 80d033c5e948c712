//go:build linux

package faults

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
)

// saga writes the history of flows by hand. Each record comes 10 after the one before.
type saga struct{ evidence }

func (s *saga) end() instant { return instant(10 * len(s.Records)) }

// add gives the fact's attempt as its fence too.
func (s *saga) add(e event, task string, f fact) *saga {
	f.Event, f.Task = e, task
	s.Records = append(s.Records, record{Kind: inFlow, At: s.end() + 10, JobID: task, Fence: int64(f.Attempt), Delay: 25, Fact: &f})
	return s
}

// send has a task acknowledged, and found done in the end.
func (s *saga) send(task string, plan fact) *saga {
	return s.add(planned, task, plan).add(admitted, task, fact{}).add(fared, task, fact{State: onelane.StateDone})
}

func (s *saga) run(task string, attempt int, results ...string) *saga {
	return s.add(started, task, fact{Attempt: attempt, Results: results}).add(succeeded, task, fact{Attempt: attempt})
}

func (s *saga) step(e event, step string, attempt int, value string) *saga {
	return s.add(e, "f.a", fact{Step: step, Attempt: attempt, Value: value})
}

func (s *saga) wait(step, value string) *saga {
	return s.step(waitBegan, step, 1, "").step(stepPassed, step, 1, value)
}

func (s *saga) effects(count int) *saga {
	s.StepEffects = map[effect]int{{Key: effectPrefix + "f.a"}: count}
	return s
}

func (s *saga) lose(jobsSince instant) *saga {
	s.Losses = append(s.Losses, loss{From: s.end() + 1, To: s.end() + 2, JobsSince: jobsSince})
	return s
}

func (s *saga) leap(lease time.Duration) *saga {
	s.Lease, s.Leaps = lease, append(s.Leaps, leap{From: s.end() + 1, To: s.end() + 2})
	return s
}

func TestFlowCheckersExcuseNoMoreThanTheyMust(t *testing.T) {
	one := func() *saga { return new(saga).send("f.a", fact{}) }
	chain := func() *saga { return one().send("f.b", fact{After: []string{"f.a"}}) }
	group := func() *saga { return one().send("f.m", fact{Group: "f.a"}) }
	tolerant := func() *saga { return chain().send("f.c", fact{After: []string{"f.b"}, RunsBroken: true}) }
	memberIs := func(state onelane.State) *saga {
		return one().add(planned, "f.m", fact{Group: "f.a"}).add(admitted, "f.m", fact{}).add(fared, "f.m", fact{State: state})
	}
	unanswered := func(plan fact) *saga { return new(saga).add(planned, "f.a", plan).add(planned, "f.b", plan) }
	first, inGraph, firstSignal := effectSteps[0], fact{Graph: "f.a"}, signalStep+"0"
	for name, c := range map[string]struct {
		saga   *saga
		breaks rule
	}{
		"a chain in order":              {chain().run("f.a", 1).run("f.b", 1, "f.a"), ""},
		"an early start, after a loss":  {chain().lose(0).run("f.b", 1, "f.a").run("f.a", 1), dependenciesFirst},
		"a start after a failure":       {chain().add(gaveUp, "f.a", fact{}).run("f.b", 1), dependenciesFirst},
		"of a job that may":             {tolerant().add(gaveUp, "f.a", fact{}).run("f.c", 1), ""},
		"or before the failure":         {tolerant().run("f.c", 1).add(gaveUp, "f.a", fact{}), dependenciesFirst},
		"a cancelled group that ends":   {one().add(cancelled, "f.a", fact{}).run("f.a", 1), cancelHolds},
		"a cancelled member":            {memberIs(onelane.StateCancelled).add(cancelling, "f.a", fact{}), ""},
		"of a group that goes on":       {memberIs(onelane.StateCancelled), noneLeftBlocked},
		"a member that a cancel misses": {memberIs(onelane.StateScheduled).add(cancelling, "f.a", fact{}), noneLeftBlocked},
		"a missing input":               {chain().run("f.a", 1).run("f.b", 1), resultsPassed},
		"an early end of a group":       {group().run("f.a", 1).run("f.m", 1), membersFirst},
		"the same after a loss":         {group().lose(0).run("f.a", 1).run("f.m", 1), ""},
		"the same before a loss":        {group().run("f.a", 1).lose(0).run("f.m", 1), membersFirst},
		"the same with replicas":        {group().lose(forever).run("f.a", 1).run("f.m", 1), membersFirst},
		"a second release":              {one().run("f.a", 1).run("f.a", 2), releasedOnce},
		"a success whose lease lapsed":  {one().run("f.a", 1).add(started, "f.a", fact{Attempt: 2, Lapsed: 1}), ""},
		"no part of a graph":            {unanswered(inGraph), ""},
		"a part of a graph":             {unanswered(inGraph).run("f.a", 1), graphWhole},
		"a job that has gone":           {unanswered(fact{}).add(admitted, "f.a", fact{}), noneLeftBlocked},
		"a blocked job, after a loss":   {unanswered(fact{}).lose(0).add(fared, "f.a", fact{State: onelane.StateScheduled}), noneLeftBlocked},
		"a seal that was forgotten":     {one().add(sealed, "f.a", fact{}).add(foundOpen, "f.a", fact{}), noneLeftBlocked},
		"a refusal":                     {one().add(turnedDown, "f.a", fact{}), flowsAccepted},
		"of a handler, after a leap":    {one().leap(10).add(turnedDown, "f.a", fact{Attempt: 1}), ""},
		"over a lease after it":         {one().leap(5).add(turnedDown, "f.a", fact{Attempt: 1}), flowsAccepted},
		"of a producer, after a leap":   {one().leap(10).add(turnedDown, "f.a", fact{}), flowsAccepted},
		"a step that was not yet saved": {one().step(stepRan, first, 1, "").step(stepRan, first, 2, "").step(stepPassed, first, 2, "2").effects(1), ""},
		"a saved step that runs":        {one().step(stepPassed, first, 1, "1").step(stepRan, first, 2, "").effects(1), stepSavedOnce},
		"a saved step that changes":     {one().step(stepPassed, first, 1, "1").step(stepPassed, first, 2, "2").effects(1), stepSavedOnce},
		"a step with two effects":       {one().lose(0).effects(2), stepEffect},
		"a step with none":              {one().step(stepPassed, first, 1, "1"), stepEffect},
		"a short sleep":                 {one().wait(napStep, ""), sleepsInFull},
		"an impatient parent":           {one().add(stepPassed, "f.a", fact{Step: childrenStep, After: []string{"f.a.0"}}), childrenFirst},
		"a signal twice":                {one().wait(firstSignal, "x").wait(signalStep+"1", "x"), signalOnce},
		"a signal that is missed":       {one().step(signalSent, "", 0, "x").wait(firstSignal, ""), signalOnce},
		"a signal that is late":         {one().wait(firstSignal, "").run("f.a", 1).step(signalSent, "", 0, "x"), ""},
	} {
		broken := check(c.saga.evidence).broken
		if want := slices.DeleteFunc([]rule{c.breaks}, func(r rule) bool { return r == "" }); !slices.Equal(slices.Collect(maps.Keys(broken)), want) {
			t.Errorf("%s: got %q, want %q", name, broken, want)
		}
	}
}
