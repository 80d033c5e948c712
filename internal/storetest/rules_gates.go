package storetest

import (
	"strconv"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

const milli = time.Millisecond

func gatePolicy(mode string, count int, window time.Duration) store.Fields {
	return rate(count, window).Patched(store.Fields{store.Mode: mode})
}

func gapless(f store.Fields) store.Fields { return f.Patched(gap(0, 0)) }

func (d *desk) holdFor(period time.Duration) {
	d.Helper()
	d.wantStep(store.Step{Op: store.OpHold, Key: d.lineKey, Lease: period}, store.LineDone)
}

func (d *desk) wantCalled(name string, retry time.Duration) {
	d.Helper()
	want(d, "notices", d.notices, []store.Notice{{Ticket: ticketOf(name), Retry: retry}})
}

// shutFor is how long a try is told to stay away.
func (d *desk) shutFor() time.Duration {
	d.Helper()
	return d.ask(store.OpTry, "try", store.LineBusy).Retry
}

var gateRules = []rule{
	{"by default a key is serial, with a gap from each finish", func(h *harness) {
		d := h.atGate(nil)
		fence := d.takes("a")
		d.wait("b c")
		d.advance(second)
		d.release(fence)
		d.wantCalled("b", store.DefaultGateMinDelay)
		d.advance(store.DefaultGateMinDelay - tick)
		d.waitsFor("b", tick)
		d.advance(tick)
		d.wait("c")
		d.takes("b")
	}},
	{"a throttled burst is spread, and calls overlap", func(h *harness) {
		d := h.atGate(store.Fields{store.Mode: store.ModeThrottle})
		d.passes("a")
		d.wait("b c")
		d.advance(second)
		d.wait("c") // only the first takes a start, and none was kept for it
		d.passes("b")
		d.wantCalled("c", store.DefaultGateMinDelay)
		d.wantLine("", "c")
	}},
	{"those who leave use up no start", func(h *harness) {
		d := h.atGate(gapless(gatePolicy(store.ModeThrottle, 1, second)))
		d.passes("a")
		d.wait("b c d")
		d.ask(store.OpLeave, "b", store.LineDone)
		d.wantCalled("c", second)
		d.advance(second)
		d.ask(store.OpLeave, "c", store.LineDone)
		d.wantCalled("d", 0)
		d.passes("d")
	}},
	{"no window holds more than the rate", func(h *harness) {
		d := h.atGate(gapless(gatePolicy(store.ModeThrottle, 3, minute)))
		for range 3 {
			d.passes("a")
			d.advance(10 * second)
		}
		want(h, "pace", d.gateKey().Pace, store.Pace{Starts: 3, Until: at(minute)})
		d.advance(30*second - tick)
		d.waitsFor("b", tick)
		d.advance(tick)
		d.passes("b")
		want(h, "shut", d.shutFor(), 10*second)
	}},
	{"the gap follows the load", func(h *harness) {
		d := h.atGate(gatePolicy(store.ModeThrottle, 20, hour))
		gaps := map[int]time.Duration{1: 200 * milli, 10: 200 * milli, 13: 1100 * milli, 16: 2 * second, 19: 2 * second}
		for starts := 1; starts < 20; starts++ {
			d.passes("a")
			if wanted, ok := gaps[starts]; ok {
				want(h, "gap after start "+strconv.Itoa(starts), d.shutFor(), wanted)
			}
			d.advance(2 * second)
		}
	}},
	{"jitter stays within its bounds", func(h *harness) {
		d, seen := h.atGate(store.Fields{store.Mode: store.ModeThrottle}), map[time.Duration]bool{}
		for i := range uint32(20) {
			d.terms.Seed = 1 + i*2654435761
			d.passes("a")
			gap := d.shutFor()
			h.require(gap >= 170*milli && gap <= 230*milli, "a gap of %v", gap)
			seen[gap] = true
			d.advance(second)
		}
		h.require(len(seen) > 10, "only %d different gaps", len(seen))
	}},
	{"default delays are capped at a start's share of the window, and set ones are not", func(h *harness) {
		d := h.atGate(gatePolicy(store.ModeThrottle, 100, second))
		d.passes("a")
		want(h, "default gap", d.shutFor(), 10*milli)
		want(h, "maximum", d.gatePage().Policy(nil).Duration(store.MaxDelay, 0), 10*milli)
		d.setPolicy(store.Fields{store.MinDelay: micros(second)}, "")
		want(h, "set gap", d.shutFor(), second)
	}},
	{"a key's policy beats the gate's, and that a process's", func(h *harness) {
		d := h.atGate(store.Fields{store.Mode: store.ModeOff, store.MinDelay: micros(second)})
		d.passes("a")
		d.passes("b")
		d.setPolicy(store.Fields{store.Mode: store.ModeThrottle}, "")
		d.passes("c")
		want(h, "the process's gap", d.shutFor(), second)
		overrides := store.Fields{store.Mode: store.ModeOff, store.Label: `"größte" {\}`}
		d.setPolicy(overrides, d.lineKey, "other")
		d.passes("d")
		page := d.gatePage()
		want(h, "layers", []store.Fields{page.Fallback, page.Fields, page.Keys[0].Fields}, []store.Fields{d.terms.Fallback, {store.Mode: store.ModeThrottle}, overrides})
		d.restingSize()
		want(h, "listing", d.listed(), map[string]string{d.lineKey: "", "other": ""})
		d.setPolicy(store.Fields{store.Mode: "", store.Label: ""}, d.lineKey, "other")
		want(h, "listing after the reset", d.listed(), nil)
	}},
	{"switching a key off lets its waiters through", func(h *harness) {
		d := h.atGate(nil)
		fence := d.takes("a")
		d.wait("b c")
		d.setPolicy(store.Fields{store.Mode: store.ModeOff}, d.lineKey)
		d.passes("b")
		d.wantCalled("c", 0)
		d.passes("c")
		d.release(fence)
		d.wantLine("", "")
	}},
	{"skipping passes holder, line and gap, but not the rate", func(h *harness) {
		d := h.atGate(gatePolicy(store.ModeSerialize, 3, 3*second))
		d.takes("a")
		d.wait("b")
		d.advance(second)
		d.passes("skip1")
		d.passes("skip2")
		d.waitsFor("skip3", 2*second)
		d.wait("skip4")
		key := d.gateKey()
		want(h, "counts", []int{key.Pace.Starts, key.Waiting, key.Skipping}, []int{3, 1, 2})
		d.advance(2 * second)
		d.wait("skip4")
		d.passes("skip3")
		d.wantCalled("skip4", second)
	}},
	{"skipping begins no gap", func(h *harness) {
		d := h.atGate(gatePolicy(store.ModeSerialize, 10, minute))
		d.passes("skip")
		d.takes("a")
	}},
	{"a hold shuts the key for all, and is never shortened but by clearing", func(h *harness) {
		d := h.atGate(gapless(nil))
		fence := d.takes("a")
		d.wait("b")
		d.holdFor(5 * second)
		d.holdFor(second)
		d.release(fence)
		d.wantCalled("b", 5*second)
		want(h, "skipping", d.ask(store.OpTry, "skip", store.LineBusy).Retry, 5*second)
		want(h, "status", d.gateKey().HeldUntil, at(5*second))
		d.wantStep(store.Step{Op: store.OpClearHold, Key: d.lineKey}, store.LineDone)
		d.release(d.handedTo("b"))
		d.holdFor(second)
		d.advance(second)
		want(h, "status after it", d.gateKey().HeldUntil, time.Time{})
		d.takes("c")
	}},
	{"a full line refuses newcomers only", func(h *harness) {
		d := h.atGate(nil)
		d.terms.MaxWaiters = 2
		d.takes("a")
		d.wait("b c")
		want(h, "ahead", d.ask(store.OpJoin, "d", store.LineFull).Ahead, 2)
		d.advance(place - tick)
		d.wait("c")
		d.advance(tick)
		d.wait("d") // b has died
		d.wantLine("a", "c d")
	}},
	{"history is kept while the process's rate counts it, and then dropped", func(h *harness) {
		d := h.atGate(gatePolicy(store.ModeThrottle, 2, minute))
		d.passes("a")
		size := d.restingSize()
		d.passes("a")
		d.on("other").passes("skip")
		d.on("held").holdFor(minute)
		d.advance(minute - tick)
		d.sweepLines()
		want(h, "starts", []int{d.gateKey().Pace.Starts, d.on("other").gateKey().Pace.Starts}, []int{1, 1})
		want(h, "listed keys", len(d.listed()), 3)
		want(h, "size", d.restingSize(), size)
	}},
}
