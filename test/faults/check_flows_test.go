//go:build linux

package faults

import (
	"cmp"
	"slices"
	"strings"

	"github.com/onelane-go/onelane"
)

const (
	dependenciesFirst rule = "no job starts before its dependencies are done"
	membersFirst      rule = "a group's job starts after all its members"
	resultsPassed     rule = "a job gets the results that it waited for"
	releasedOnce      rule = "a job of a flow is admitted and released once"
	graphWhole        rule = "a graph exists whole or not at all"
	flowsAccepted     rule = "a sound flow is not refused"
	cancelHolds       rule = "the job of a cancelled group never starts"
	noneLeftBlocked   rule = "every job of a flow is done in the end"
)

// event says what a fact is about.
type event string

const (
	planned     event = "planned" // before it is first sent
	admitted    event = "admitted"
	sealed      event = "sealed"
	cancelling  event = "cancelling" // its group, before the store is told
	cancelled   event = "cancelled"
	foundOpen   event = "found open"  // once all producers had stopped
	turnedDown  event = "turned down" // a call for it, or one that its handler made
	started     event = "started"
	succeeded   event = "succeeded"     // before the store is told
	gaveUp      event = "gave up"       // for good, likewise
	outOfLeases event = "out of leases" // at some time before this
	fared       event = "fared"         // what the store has at the end

	stepRan    event = "step ran"
	stepPassed event = "step passed" // a step or a wait has returned, with its value
	waitBegan  event = "wait began"
	signalSent event = "signal sent"
)

// fact is the part of a record that is about a task.
type fact struct {
	Event      event
	Task       string
	After      []string `json:",omitempty"`
	Graph      string   `json:",omitempty"`
	Group      string   `json:",omitempty"` // the task that follows it
	RunsBroken bool     `json:",omitempty"`

	Attempt int           `json:",omitempty"`
	Lapsed  int           `json:",omitempty"` // the last attempt whose lease the store has seen lapse
	Revived bool          `json:",omitempty"`
	Results []string      `json:",omitempty"` // that it was given, each of which is the name of a task
	Step    string        `json:",omitempty"`
	Value   string        `json:",omitempty"`
	State   onelane.State `json:",omitempty"`
}

// flowOf returns the flow that a task belongs to. No task waits for one of another flow.
func flowOf(task string) string {
	flow, _, _ := strings.Cut(task, ".")
	return flow
}

type flowTotals struct{ tasks, graphs, undoneGraphs, groups, cancelledGroups, revived, ranBroken, steps, signals int }

func (t flowTotals) plus(u flowTotals) flowTotals {
	return flowTotals{
		t.tasks + u.tasks, t.graphs + u.graphs, t.undoneGraphs + u.undoneGraphs, t.groups + u.groups, t.cancelledGroups + u.cancelledGroups,
		t.revived + u.revived, t.ranBroken + u.ranBroken, t.steps + u.steps, t.signals + u.signals,
	}
}

// career is the records of one task, each event's in the order of time.
type career map[event][]record

func (c career) first(e event) instant {
	if len(c[e]) == 0 {
		return forever
	}
	return c[e][0].At
}

func (c career) plan() fact { return *c[planned][0].Fact }

// jobIDs are those under which a task was acknowledged, ran or was found.
func (c career) jobIDs() (ids []string) {
	for _, rec := range slices.Concat(c[admitted], c[started], c[fared]) {
		ids = append(ids, rec.JobID)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

type flowChecker struct {
	*checker
	careers map[string]career
	begun   map[string]instant // by flow
}

func (c *checker) checkFlows() {
	f := flowChecker{c, map[string]career{}, map[string]instant{}}
	var facts []record
	for _, rec := range c.Records {
		if rec.Fact != nil {
			facts = append(facts, rec)
		}
	}
	slices.SortStableFunc(facts, func(a, b record) int { return cmp.Compare(a.At, b.At) })
	for _, rec := range facts {
		task := rec.Fact.Task
		if f.careers[task] == nil {
			f.careers[task] = career{}
		}
		f.careers[task][rec.Fact.Event] = append(f.careers[task][rec.Fact.Event], rec)
		f.begun[flowOf(task)] = cmp.Or(f.begun[flowOf(task)], rec.At)
	}
	graphs := map[string][]career{}
	for task, career := range f.careers {
		f.checkDependencies(career)
		f.checkMembership(task, career)
		f.checkCancel(task, career)
		f.checkRelease(task, career)
		f.checkRefusals(task, career)
		f.checkFate(task, career)
		f.checkSteps(task, career)
		if graph := career.plan().Graph; graph != "" {
			graphs[graph] = append(graphs[graph], career)
		}
	}
	for graph, careers := range graphs {
		f.checkGraph(graph, careers)
	}
}

// lostBefore reports whether a loss may have taken back, by some time, what a store had acknowledged of a task's flow.
func (f flowChecker) lostBefore(task string, until instant) bool {
	return slices.ContainsFunc(f.Losses, func(l loss) bool { return l.JobsSince != forever && l.struck("", f.begun[flowOf(task)], until) })
}

// checkDependencies excuses only a task that was to run after a failure, since not even a loss can make up the news of a job.
func (f flowChecker) checkDependencies(c career) {
	for _, start := range c[started] {
		for _, earlier := range c.plan().After {
			if c.plan().RunsBroken && !slices.Contains(start.Fact.Results, earlier) && f.mayBeBroken(earlier, start.At) {
				f.flows.ranBroken++
			} else {
				f.checkAwaited(dependenciesFirst, start, earlier)
			}
		}
	}
	if len(c[started]) > 0 && c[started][0].Fact.Revived {
		f.flows.revived++
	}
}

// mayBeBroken reports whether by some time a task may have been lost, have failed, or have been cancelled for one that had.
func (f flowChecker) mayBeBroken(task string, by instant) bool {
	c := f.careers[task]
	return c.first(gaveUp) < by || len(c[outOfLeases]) > 0 || f.lostBefore(task, by) ||
		!c.plan().RunsBroken && slices.ContainsFunc(c.plan().After, func(earlier string) bool { return f.mayBeBroken(earlier, by) })
}

func (f flowChecker) checkCancel(task string, c career) {
	if len(c[cancelled]) == 0 {
		return
	}
	if f.flows.cancelledGroups++; len(c[started]) > 0 && !f.lostBefore(task, c.first(started)) {
		f.report(cancelHolds, "%s started at %d", task, c.first(started))
	}
}

// mayBeCancelled reports whether a task's group, or the one that it follows, was to be cancelled.
func (f flowChecker) mayBeCancelled(c career) bool {
	return len(c[cancelling])+len(f.careers[c.plan().Group][cancelling]) > 0
}

func (f flowChecker) checkAwaited(r rule, rec record, earlier string) {
	if f.careers[earlier].first(succeeded) > rec.At {
		f.report(r, "%s went on at %d, before %s had succeeded", rec.Fact.Task, rec.At, earlier)
	} else if !slices.Contains(rec.Fact.Results, earlier) {
		f.report(resultsPassed, "%s was given %q, and not the result of %s", rec.Fact.Task, rec.Fact.Results, earlier)
	}
}

func (f flowChecker) checkMembership(task string, c career) {
	if len(c[sealed]) > 0 {
		f.flows.groups++
	}
	for _, start := range f.careers[c.plan().Group][started] {
		if len(c[admitted]) > 0 && !f.lostBefore(task, max(start.At, c.first(admitted))) {
			f.checkAwaited(membersFirst, start, task)
		}
	}
}

// checkRelease uses that only a lapsed lease makes a job run again after it has succeeded.
func (f flowChecker) checkRelease(task string, c career) {
	if ids := c.jobIDs(); len(ids) > 1 && !f.lostBefore(task, forever) {
		f.report(releasedOnce, "%s became %v", task, ids)
	}
	for _, success := range c[succeeded] {
		for _, start := range c[started] {
			if start.Fence > success.Fence && start.Fact.Lapsed < success.Fact.Attempt && !f.lostBefore(task, start.At) {
				f.report(releasedOnce, "%s started under fence %d, after it had succeeded under %d", task, start.Fence, success.Fence)
			}
		}
	}
}

// checkRefusals lets a member that was never acknowledged be refused more members, since it may have come too late itself.
// So may a handler whose lease a leap has ended, unknown to it.
func (f flowChecker) checkRefusals(task string, c career) {
	for _, rec := range c[turnedDown] {
		isMember := len(c[admitted]) > 0 && !f.mayBeCancelled(c) && !f.leaptBetween(rec.At.add(-f.Lease), rec.At)
		if (rec.Fence == 0 || isMember) && !f.lostBefore(task, rec.At) {
			f.report(flowsAccepted, "%s met %s", task, rec.Fact.Value)
		}
	}
}

// checkFate uses that the test retries whatever fails. A member that was never acknowledged may be cancelled.
func (f flowChecker) checkFate(task string, c career) {
	fate := fact{State: "gone"}
	if len(c[fared]) > 0 {
		fate = *c[fared][0].Fact
	}
	switch mayBeDropped := len(c[admitted]) == 0 && (len(c[fared]) == 0 || c.plan().Group != ""); {
	case fate.State == onelane.StateDone:
		f.flows.tasks++
	case fate.State == onelane.StateCancelled && f.mayBeCancelled(c):
	case len(c[fared]) > 0 && !fate.State.Finished(), !mayBeDropped && !f.lostBefore(task, forever):
		f.report(noneLeftBlocked, "%s %v is %s, with the last error %q", task, c.jobIDs(), fate.State, fate.Value)
	}
	if c.first(sealed) < c.first(foundOpen) && len(c[foundOpen]) > 0 && !f.lostBefore(task, forever) {
		f.report(noneLeftBlocked, "the group of %s was open after it had been sealed", task)
	}
}

func (f flowChecker) checkGraph(graph string, careers []career) {
	var absent []string
	for _, c := range careers {
		if len(c[started])+len(c[fared]) == 0 {
			absent = append(absent, c.plan().Task)
		}
	}
	switch {
	case len(absent) == 0:
		f.flows.graphs++
	case len(absent) == len(careers):
		f.flows.undoneGraphs++
	case !f.lostBefore(graph, forever):
		f.report(graphWhole, "of the %d jobs of %s, %v never came to exist", len(careers), graph, absent)
	}
}
