package storetest

import (
	"strconv"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testenv"
)

var lineRules = onBothLines(map[string]func(*desk){
	"a key is handed on in order of arrival, and only the next is told": func(d *desk) {
		fence := d.takes("a")
		want(d, "fence", fence, epoch.UnixMicro())
		for ahead, name := range []string{"b", "c", "d"} {
			want(d, "standing", d.ask(store.OpJoin, name, store.LineWaiting), store.Standing{Status: store.LineWaiting, Fence: fence, Retry: lease, Ahead: ahead})
		}
		d.wait("d c") // heartbeats reorder nothing
		d.wantLine("a", "b c d")
		for _, name := range []string{"b", "c", "d"} {
			d.release(fence)
			want(d, "next fence", d.handedTo(name), fence+1)
			fence++
		}
		d.release(fence)
		want(d, "line", d.line(), store.Line{Key: d.lineKey})
		want(d, "listing", d.listed(), nil)
	},
	"the steps of one call are made in order": func(d *desk) {
		fence := d.takes("a")
		got := d.steps(d.stepFor(store.OpJoin, "b"), store.Step{Op: store.OpRelease, Key: d.lineKey, Fence: fence}, d.stepFor(store.OpTry, "c"))
		want(d, "statuses", []store.LineStatus{got[0].Status, got[1].Status, got[2].Status}, []store.LineStatus{store.LineWaiting, store.LineDone, store.LineBusy})
		d.require(d.handedTo("b") > got[0].Fence, "the fence is no greater than the one b saw while waiting")
	},
	"one call changes many keys": func(d *desk) {
		d.release(d.takes("a"))
		holders := d.abandon(3)
		var releases []store.Step
		for key := range holders {
			releases = append(releases, store.Step{Op: store.OpRelease, Key: key, Fence: d.on(key).line().Fence})
			holders[key] = "w" + key
		}
		d.steps(releases...)
		want(d, "notices", len(d.notices), 3)
		want(d, "holders", d.listed(), holders)
		for i := range releases {
			releases[i].Fence = d.on(releases[i].Key).line().Fence
		}
		d.steps(releases...)
		want(d, "holders", d.listed(), nil)
	},
	"a try passes nobody, and leaves no place": func(d *desk) {
		fence := d.ask(store.OpTry, "a", store.LineHeld).Fence
		d.wait("b c")
		want(d, "ahead", d.ask(store.OpTry, "x", store.LineBusy).Ahead, 2)
		d.ask(store.OpTry, "b", store.LineBusy)
		d.wantLine("a", "c")
		d.release(fence)
		d.ask(store.OpTry, "x", store.LineBusy)
		d.ask(store.OpTry, "c", store.LineHeld)
	},
	"leaving gives up a place, or a key just handed over": func(d *desk) {
		fence := d.takes("a")
		d.wait("b c d")
		d.ask(store.OpLeave, "c", store.LineDone)
		d.ask(store.OpLeave, "x", store.LineDone)
		d.release(fence)
		d.ask(store.OpLeave, "b", store.LineDone)
		d.handedTo("d")
	},
	"a lease lasts to its deadline, and no renewal revives it": func(d *desk) {
		fence := d.takes("a")
		d.advance(lease - tick)
		d.byFence(store.OpRenew, fence, store.LineHeld)
		want(d, "line", d.line(), store.Line{Key: d.lineKey, Fence: fence, Holder: "a", Since: epoch, LeaseUntil: at(2*lease - tick)})
		d.wantStep(store.Step{Op: store.OpRenew, Key: d.lineKey, Fence: fence, Lease: minute}, store.LineHeld)
		d.advance(minute)
		d.wantLine("", "")
		d.byFence(store.OpRenew, fence, store.LineLost)
		d.byFence(store.OpRelease, fence, store.LineLost)
		d.wantLine("", "")
		want(d, "swept", d.sweepLines(), store.Swept{Lapsed: 1})
	},
	"an old holder can neither touch a new one nor come back after it": func(d *desk) {
		old := d.takes("a")
		d.advance(lease)
		fence := d.takes("b")
		for _, op := range []store.Op{store.OpRenew, store.OpRelease, store.OpRevoke, store.OpEvict} {
			d.byFence(op, old, store.LineLost)
		}
		d.byFence(store.OpRelease, 0, store.LineLost)
		d.ask(store.OpLeave, "a", store.LineDone)
		d.release(fence)
		d.byFence(store.OpRenew, old, store.LineLost)
		want(d, "listing", d.listed(), nil)
	},
	"live waiters outlast many leases, and then get a full one": func(d *desk) {
		fence := d.takes("a")
		for range 20 {
			d.wait("b c")
			d.advance(place - tick)
			d.byFence(store.OpRenew, fence, store.LineHeld)
		}
		d.release(fence)
		fence = d.handedTo("b")
		want(d, "first lease", d.line().LeaseUntil, d.now().Add(place))
		want(d, "fence", d.takes("b"), fence)
		want(d, "lease", d.line().LeaseUntil, d.now().Add(lease))
	},
	"dead waiters are dropped together": func(d *desk) {
		d.takes("a")
		d.wait("dead1 dead2 dead3 b dead4 c")
		for range lease/place - 1 {
			d.advance(place - tick)
			d.wait("b c")
		}
		d.wantLine("a", "b c")
		d.advance(place - tick)
		d.waitsFor("b", 5*tick)
		d.advance(5 * tick)
		d.release(d.takes("b"))
		d.wantLine("", "")
	},
	"a waiter that died just now holds the line up for one place at most": func(d *desk) {
		fence := d.takes("a")
		d.wait("dead1 dead2 b")
		d.release(fence)
		d.waitsFor("b", place)
		d.advance(place)
		d.takes("b")
	},
	"a revoked holder keeps the key until it lets go or lapses": func(d *desk) {
		d.byFence(store.OpRevoke, 0, store.LineLost)
		fence := d.takes("a")
		d.wait("b")
		d.byFence(store.OpRevoke, 0, store.LineDone)
		d.byFence(store.OpRenew, fence, store.LineLost)
		d.ask(store.OpTry, "a", store.LineBusy)
		d.require(d.line().Revoked, "the line does not say so")
		d.byFence(store.OpRelease, fence, store.LineLost)
		fence = d.handedTo("b")
		d.byFence(store.OpRenew, fence, store.LineHeld)
		d.byFence(store.OpRevoke, fence, store.LineDone)
		d.advance(lease - tick)
		d.wait("c")
		d.advance(tick)
		d.takes("c")
	},
	"eviction hands the key on at once": func(d *desk) {
		fence := d.takes("a")
		d.wait("b")
		d.byFence(store.OpEvict, 0, store.LineDone)
		d.handedTo("b")
		d.byFence(store.OpRelease, fence, store.LineLost)
		d.wantLine("b", "")
	},
	"a resent call is answered as before, and a late one refused": func(d *desk) {
		join, early := d.stepFor(store.OpJoin, "a"), d.call()
		fence := d.takes("a")
		d.wait("b")
		release, call := store.Step{Op: store.OpRelease, Key: d.lineKey, Fence: fence}, d.call()
		first, err := d.stepAs(call, release)
		d.must(err)
		again, err := d.stepAs(call, release)
		d.must(err)
		want(d, "second answer", again, first)
		_, err = d.stepAs(early, join)
		d.wantError("a late call", err, store.ErrSuperseded)
		d.wantLine("b", "")
	},
	"fences rise when all data is lost, and when the clock goes back": func(d *desk) {
		first := d.takes("a")
		d.subject.LoseAll(d.T, d.opened)
		d.advance(tick)
		d.byFence(store.OpRenew, first, store.LineLost)
		d.release(d.takes("b"))
		d.advance(-hour)
		want(d, "fence", d.takes("c"), first+2)
	},
	"a hold with no valid deadline blocks nothing, and is counted": func(d *desk) {
		d.takes("a")
		d.advance(-3 * day)
		d.wantLine("", "")
		want(d, "swept", d.sweepLines(), store.Swept{Repairs: 1})
		d.takes("b")
	},
	"a notice reaches a waiter in another process": func(d *desk) {
		heard := make(chan store.Notice, 16)
		defer d.opened.(store.Herald).Listen("other", func(notice store.Notice) { heard <- notice })()
		want(d, "first notice", testenv.Receive(d.T, "the listening to begin", heard), store.Notice{})
		fence, other := d.takes("a"), d.on(d.lineKey)
		other.ear = "other"
		other.wait("b c")
		d.release(fence)
		want(d, "own notices", d.notices, nil)
		notice := store.Notice{}
		for notice == (store.Notice{}) {
			notice = testenv.Receive(d.T, "a notice", heard)
		}
		want(d, "notice", notice, store.Notice{Ticket: ticketOf("b"), Fence: fence + 1})
	},
	"a listing has every key, and refuses a foreign cursor": func(d *desk) {
		wanted := d.abandon(40)
		want(d, "listing", d.listed(), wanted)
		_, _, err := d.linePage("\x00nonsense")
		d.wantError("a foreign cursor", err, store.ErrBadCursor)
	},
})

var lineScaleRules = onBothLines(map[string]func(*desk){
	"a sweep leaves nothing of those who died": func(d *desk) {
		d.release(d.takes("a"))
		size := d.restingSize()
		d.abandon(store.MaxBatch / 2)
		d.advance(lease)
		want(d, "swept", d.sweepLines(), store.Swept{Lapsed: store.MaxBatch / 2})
		want(d, "size", d.restingSize(), size)
	},
	"steps tidy up where nobody sweeps": func(d *desk) {
		d.release(d.takes("a"))
		size := d.subject.Size(d.T, d.opened)
		d.abandon(20)
		d.advance(hour)
		d.release(d.takes("a"))
		want(d, "size", d.subject.Size(d.T, d.opened), size)
	},
	"a crowd of dead waiters is dropped in a few bounded calls": func(d *desk) {
		d.takes("a")
		for batch := range 5 {
			var joins []store.Step
			for i := range store.MaxBatch {
				joins = append(joins, d.stepFor(store.OpJoin, strconv.Itoa(batch*store.MaxBatch+i)))
			}
			d.steps(joins...)
		}
		line := d.line()
		want(d, "waiters", []int{line.Waiting, len(line.Waiters)}, []int{5 * store.MaxBatch, store.MaxListedWaiters})
		d.advance(lease)
		standing, calls := store.Standing{}, 0
		for ; standing.Status != store.LineHeld; calls++ {
			standing = d.steps(d.stepFor(store.OpJoin, "b"))[0]
			d.require(calls < 5 && standing.Retry < second, "call %d: %+v", calls, standing)
		}
		d.require(calls > 1, "one call dropped them all")
	},
})

// abandon gives each of count new keys a holder and a waiter, and returns the holders by key.
func (d *desk) abandon(count int) map[string]string {
	d.Helper()
	holders := map[string]string{}
	var joins []store.Step
	for i := 0; len(holders) < count; i++ {
		if name := strconv.Itoa(i); store.LockShardOf(name) == d.shard() {
			holders[name] = "h" + name
			joins = append(joins, d.on(name).stepFor(store.OpJoin, "h"+name), d.on(name).stepFor(store.OpJoin, "w"+name))
		}
	}
	d.steps(joins...)
	return holders
}

var lockRules = []rule{
	{"fences obey a raised floor, to the last digit", func(h *harness) {
		const floor = 1<<53 - 1<<48
		d := h.atLock()
		h.must(d.locks().RaiseLockFence(h.ctx, d.shard(), floor))
		h.must(d.locks().RaiseLockFence(h.ctx, d.shard(), 5))
		want(h, "fence", d.takes("a"), floor+1)
		want(h, "listed fence", d.line().Fence, floor+1)
	}},
	{"locks, gates and lanes have keys of their own", func(h *harness) {
		h.atLock().takes("a")
		h.atGate(nil).takes("b")
		want(h, "lanes", len(h.keys(10)), 0)
	}},
	{"reading and sweeping create nothing", func(h *harness) {
		size := h.subject.Size(h.T, h.opened)
		for _, d := range []*desk{h.atLock(), h.atGate(nil)} {
			d.wantLine("", "")
			d.listed()
			d.sweepLines()
		}
		want(h, "size", h.subject.Size(h.T, h.opened), size)
	}},
}
