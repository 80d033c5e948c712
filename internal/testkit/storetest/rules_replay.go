package storetest

import "github.com/onelane-go/onelane/internal/store"

func sent(seq int64) store.Call { return store.Call{Sender: "resender", Seq: seq} }

func lasting(seq int64) store.Call { return store.Call{Sender: "relay", Seq: seq, Lasting: true} }

var replayRules = []rule{
	{"a resent enqueue answers as it first did and adds nothing", func(h *harness) {
		h.set("k", store.MaxBacklog, "1")
		drafts := []draft{
			job("A").on("k"), job("X").on("k").exclusive(), job("X").on("k"),
			job("B").unique("d").request("r"), job("X").unique("d"), job("X").request("r"),
			job("C").on("c").debounce("c", 0), job("X").on("c").debounce("c", 0),
		}
		first := h.enqueueAs(sent(1), drafts...)
		h.wantRuns("A B C")
		want(h, "replay", h.enqueueAs(sent(1), drafts...), first)
		h.wantCounts(counts{store.Done: 3})
	}},
	{"a resent exchange gives the same states and leases", func(h *harness) {
		h.add(append(jobs("k", "A B"), jobs("", "C D E")...)...)
		h.wantFirst("A C")
		outcomes := []store.Outcome{h.outcome("A", store.Complete, 0), h.outcome("C", store.Backoff, hour), {ID: h.id("E"), Fence: 1, Verdict: store.Fail}}
		first := h.exchangeAs(sent(1), upTo(2), outcomes...)
		want(h, "states", first.Settled, []store.State{store.Done, store.Retrying, 0})
		before := h.stats()
		h.advance(second)
		again := h.exchangeAs(sent(1), upTo(2), outcomes...)
		want(h, "replayed states", again.Settled, first.Settled)
		want(h, "replayed claims", again.Claimed, first.Claimed)
		want(h, "totals", h.stats().Totals, before.Totals)
		want(h, "deadline", h.job("D").LeaseUntil, at(lease))
		h.wantClaim("B")
	}},
	{"a resent completion succeeds though the job is gone", func(h *harness) {
		h.set(queue, store.DoneCount, "0")
		h.add(job("A"))
		h.wantClaim("A")
		for range 2 {
			want(h, "states", h.exchangeAs(sent(1), upTo(1), h.outcome("A", store.Complete, 0)).Settled, []store.State{store.Done})
		}
	}},
	{"a resent claim returns only leases that are still valid", func(h *harness) {
		h.add(jobs("", "A B C D")...)
		h.wantClaimed(h.exchangeAs(sent(1), upTo(4)), "A B C D")
		h.act(store.ForceCancel, "A")
		h.wantSettled(h.outcome("B", store.HandBack, 0), store.Waiting)
		h.wantClaim("B")
		h.advance(second)
		h.wantRenewal(h.renewal("B"), renewed)
		h.wantRenewal(h.renewal("C"), renewed)
		h.advance(lease - second)
		h.wantClaimed(h.exchangeAs(sent(1), upTo(4)), "C")
	}},
	{"an exchange that does nothing is not remembered", func(h *harness) {
		first := h.enqueueAs(sent(1), job("A").delay(second))
		h.wantClaimed(h.exchangeAs(sent(2), upTo(1)), "")
		want(h, "replay", h.enqueueAs(sent(1), job("A").delay(second)), first)
		h.advance(second)
		h.wantClaimed(h.exchangeAs(sent(2), upTo(1)), "A")
	}},
	{"a resent change answers as it first did and changes nothing", func(h *harness) {
		h.add(jobs("", "A B")...)
		h.act(store.Cancel, "A")
		first := h.changeAs(sent(1), store.Retry, h.idsOf("A B")...)
		h.wantRuns("B A")
		want(h, "replay", h.changeAs(sent(1), store.Retry, h.idsOf("A B")...), first)
		h.wantRuns("")
		for range 2 {
			h.wantNamed("delete", h.changeAs(sent(2), store.Delete, h.id("A"))[0], store.OK, "A")
		}
	}},
	{"a resent patch does not undo a later one", func(h *harness) {
		pause := func() {
			h.must(h.store().Configure(h.ctx, sent(1), h.p, []string{"k"}, store.Fields{store.Paused: "1"}))
		}
		pause()
		want(h, "fields", h.key("k").Fields, store.Fields{store.Paused: "1"})
		h.set("k", store.Paused, "0")
		pause()
		want(h, "fields after the replay", h.key("k").Fields, store.Fields{store.Paused: "0"})
	}},
	{"a lower number is superseded and a gap is fine", func(h *harness) {
		h.enqueueAs(sent(9), job("A"))
		h.enqueueAs(sent(100_000_000_000_002), job("B"))
		for _, old := range []store.Call{sent(9), sent(100_000_000_000_001)} {
			_, err := h.store().Enqueue(h.ctx, old, h.p, newJobs(job("C")), requestWindow)
			h.wantError("enqueue", err, store.ErrSuperseded)
			_, err = h.store().Exchange(h.ctx, old, h.p, nil, upTo(1))
			h.wantError("exchange", err, store.ErrSuperseded)
			_, err = h.store().Change(h.ctx, old, h.p, store.Delete, h.idsOf("A"))
			h.wantError("change", err, store.ErrSuperseded)
			err = h.store().Configure(h.ctx, old, h.p, []string{queue}, store.Fields{store.QueuePaused: "1"})
			h.wantError("configure", err, store.ErrSuperseded)
		}
		h.wantRuns("A B")
	}},
	{"a sender's calls to two partitions do not meet", func(h *harness) {
		first := h.enqueueAs(sent(5), job("A"))
		h.p.Index = 1
		h.enqueueAs(sent(4), job("B"))
		h.enqueueAs(sent(6), job("C"))
		h.wantRuns("B C")
		h.p.Index = 0
		want(h, "replay", h.enqueueAs(sent(5), job("A")), first)
	}},
	{"an answer is kept for the whole window", func(h *harness) {
		h.enqueueAs(sent(1), job("A"))
		h.advance(minute)
		first := h.enqueueAs(sent(2), job("B"))
		h.advance(store.ReplayWindow - tick)
		h.sweep()
		want(h, "replay", h.enqueueAs(sent(2), job("B")), first)
		h.wantRuns("A B")
	}},
	{"a lasting answer is kept until its sender's next", func(h *harness) {
		const seq = 1<<53 - 2
		first := h.enqueueAs(lasting(seq), job("A"), job("B").on("k"))
		for range 2 {
			h.advance(1000 * hour)
			h.sweep()
			want(h, "replay", h.enqueueAs(lasting(seq), job("A"), job("B").on("k")), first)
			_, err := h.store().Enqueue(h.ctx, lasting(seq-1), h.p, newJobs(job("C")), requestWindow)
			h.wantError("an earlier call", err, store.ErrSuperseded)
		}
		h.wantRuns("A B")
	}},
	{"a lasting answer outlives its partition", func(h *harness) {
		first := h.enqueueAs(lasting(1), job("A"))
		h.eraseByForce(1)
		h.advance(hour)
		want(h, "refused", h.purge(1, 0).Refused, false)
		h.sweep()
		want(h, "replay", h.enqueueAs(lasting(1), job("A")), first)
		h.wantRuns("")
	}},
	{"a lasting call is used up in a partition that is not open", func(h *harness) {
		h.eraseByForce(1)
		want(h, "answers", len(h.enqueueAs(lasting(1))), 0)
		h.advance(hour)
		want(h, "refused", h.purge(1, 0).Refused, false)
		late, err := h.store().Enqueue(h.ctx, lasting(1), h.p, newJobs(job("A")), requestWindow)
		h.must(err)
		want(h, "answers to the late call", len(late), 0)
		h.wantRuns("")
	}},
	{"an enqueue of no jobs uses up its call, or gets the first answer", func(h *harness) {
		want(h, "answers", len(h.enqueueAs(lasting(1))), 0)
		late, err := h.store().Enqueue(h.ctx, lasting(1), h.p, newJobs(job("A")), requestWindow)
		h.must(err)
		want(h, "answers to the late call", len(late), 0)
		first := h.enqueueAs(lasting(2), job("B"))
		again, err := h.store().Enqueue(h.ctx, lasting(2), h.p, nil, requestWindow)
		h.must(err)
		want(h, "replay", again, first)
		h.wantRuns("B")
	}},
	{"a claim is remembered for as long as its lease may last", func(h *harness) {
		h.add(jobs("", "A B")...)
		long := store.Want{Max: 1, Lease: 3 * hour, Worker: "host:1"}
		h.wantClaimed(h.exchangeAs(sent(1), long), "A")
		for range 2 {
			h.advance(hour)
			h.sweep()
			h.wantClaimed(h.exchangeAs(sent(1), long), "A")
		}
	}},
}
