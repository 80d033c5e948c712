package browser

import (
	"strconv"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
)

func resumeHaltedKey(s *site) {
	s.check(s.Client.UpdateKeys(s.t.Context(), "", []string{"order:7"}, onelane.PolicyPatch{OnFailure: onelane.Set(onelane.FailureHalt)}))
	s.enqueue(onelane.JobSpec{Kind: "bad", Key: "order:7"})
	behind := s.enqueue(onelane.JobSpec{Kind: "good", Key: "order:7"})
	s.work("no")
	s.enqueue(onelane.JobSpec{Kind: "good", Key: "order:1", Held: true})

	s.open("keys")
	s.see("tbody tr:first-child", "A job failed.")
	s.see("tbody tr:last-child", "held until it is promoted")
	s.click("tbody button", "Resume")
	s.see("tbody", "Needs a worker")
	s.work("no")
	if state := s.Job(behind).State; state != onelane.StateDone {
		s.t.Errorf("the job behind the halt is %s, want done", state)
	}
}

func editQueue(s *site) {
	s.check(s.Client.UpdateQueue(s.t.Context(), "mail", onelane.QueuePatch{Concurrency: onelane.Set(3)}))
	want := must(s.Client.Queue(s.t.Context(), "mail")).Settings
	s.open("queues")
	s.click("tbody a", "mail")
	s.click("[data-id=Settings] button", "Edit")
	s.fill(`[name="retention.done_age"]`, "2d")
	s.fill(`[name="retention.done_count"]`, "many"+kb.Enter)
	s.see("dialog", "must be a whole number")
	s.fill(`[name="retention.done_count"]`, "0")
	s.click("dialog label", "Yes")
	s.submit("Save")
	s.click(".heading button", "Pause")
	s.see("main", "starts none until it is resumed")

	want.Retention.DoneAge, want.Retention.DoneCount, want.KeyHistory, want.Paused = 48*time.Hour, 0, true, true
	if got := must(s.Client.Queue(s.t.Context(), "mail")).Settings; got != want {
		s.t.Errorf("the settings are %+v, want %+v", got, want)
	}
}

func bulkEditGateKeys(s *site) {
	ctx, g := s.t.Context(), s.openGate("a", "b", "c")
	s.check(g.UpdateKeys(ctx, []string{"a", "c"}, gate.PolicyPatch{MinDelay: onelane.Set(time.Second), MaxDelay: onelane.Set(5 * time.Second)}))
	want := map[string]gate.PolicyPatch{}
	for _, key := range must(g.Statuses(ctx, "a", "b", "c")) {
		want[key.Key] = key.Overrides
	}
	verify := func(change func(*gate.PolicyPatch), keys ...string) {
		s.t.Helper()
		for _, key := range keys {
			policy := want[key]
			change(&policy)
			want[key] = policy
		}
		for _, key := range must(g.Statuses(ctx, "a", "b", "c")) {
			if key.Overrides != want[key.Key] {
				s.t.Fatalf("%s overrides %+v, want %+v", key.Key, key.Overrides, want[key.Key])
			}
		}
	}

	s.open("gates")
	s.click(`[aria-label="Select a"]`, "")
	s.click(`[aria-label="Select b"]`, "")
	s.click("main button", "Edit 2 keys")
	s.click("dialog label", "Throttle")
	s.fill("dialog [name=rate]", "fast"+kb.Enter)
	s.expect(`document.activeElement.matches("[name=rate][aria-invalid]")`)
	s.fill("dialog [name=rate]", "30/1m")
	s.press(kb.Tab + "Use") // the shortest gap's "Use default"
	s.submit("Save")
	verify(func(p *gate.PolicyPatch) {
		p.Mode, p.Rate = onelane.Set(gate.ModeThrottle), onelane.Set(onelane.Rate{Count: 30, Window: time.Minute})
		p.MinDelay = onelane.Setting[time.Duration]{}
	}, "a", "b")

	s.click("[data-id=c] .segments button", "Off")
	s.see("[data-id=c] [aria-pressed=true]", "Off")
	verify(func(p *gate.PolicyPatch) { p.Mode = onelane.Set(gate.ModeOff) }, "c")
	s.click("[data-id=a] .segments button", "Use default")
	s.see("[data-id=a] [aria-pressed=true]", "Use default")
	verify(func(p *gate.PolicyPatch) { p.Mode = onelane.Setting[gate.Mode]{} }, "a")
}

func releaseLock(s *site) {
	first := s.lock("stock")
	s.open("locks")
	s.click("tbody button", "Release")
	s.click("dialog label", "at once")

	// The lock changes hands while the operator thinks, and its new holder is spared.
	s.check(first.Release())
	second := s.lock("stock")
	s.click("dialog .primary", "Release")
	s.see("dialog", "The lock has passed on.")
	s.press(kb.Escape)

	s.see("tbody", strconv.FormatInt(second.Fence, 10))
	s.click("tbody button", "Release")
	s.click("dialog label", "at once")
	s.submit("Release")
	if lock := must(s.Client.LockInfo(s.t.Context(), "stock")); lock.Fence != 0 {
		s.t.Errorf("the lock is still held: %+v", lock)
	}
}
