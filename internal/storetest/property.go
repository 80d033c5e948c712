package storetest

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/storetest/model"
)

// The property test is the same on every run, unless rapid's flags or
// variables widen it: -run /model -rapid.seed=0 -rapid.checks=5000.
func init() {
	for name, value := range map[string]string{"seed": "1", "checks": fmt.Sprint(games), "steps": "60", "nofailfile": "true"} {
		if os.Getenv("RAPID_"+strings.ToUpper(name)) != "" {
			continue
		}
		if err := flag.Lookup("rapid." + name).Value.Set(value); err != nil {
			panic(err)
		}
	}
}

// agreesWithModel plays random operations against a store and the model, and
// compares every answer and then all that can be seen.
func agreesWithModel(t *testing.T, subject Subject) {
	s, clock, runs := subject.Open(t), &clock{}, 0
	s.SetClock(clock.now)
	rapid.Check(t, func(rt *rapid.T) {
		runs++
		p, m := store.Partition{Queue: fmt.Sprint("run", runs)}, model.New()
		m.SetClock(clock.now)
		g := &game{T: rt, clock: clock, model: newPlayer(t.Context(), m, p), store: newPlayer(t.Context(), s, p)}
		g.play()
	})
}

// game is one run of the property, on a partition of its own.
type game struct {
	*rapid.T
	*clock
	model, store *player
	dealer       dealer
	pacing       pacing
	seen         view
	sent         []sending
	enqueued     []store.NewJob
}

// operation is a call that either store can be given.
type operation func(*player) (any, error)

type sending struct {
	what string
	op   operation
	at   time.Time
}

func (g *game) play() {
	g.dealer = newDealer(g.T)
	g.configureWith([]string{queue}, g.dealer.firstPatch())
	if g.dealer.paces {
		g.setPacing()
	}
	// Listed more than once, a move is made more often.
	moves := []func(){
		g.enqueue, g.exchange, g.pass, g.change, g.exchange, g.enqueue, g.exchange, g.change, g.configure,
		g.exchange, g.pass, g.renew, g.change, g.sweep, g.resend, g.sleepUntilNext, g.read, g.swap,
	}
	g.Repeat(map[string]func(*rapid.T){
		"move": func(*rapid.T) { pick(g.dealer, moves...)() },
		"":     func(*rapid.T) { g.compareViews() },
	})
	g.both("check", func(p *player) (any, error) { return checkAll(p.ctx, p.store, p.p, false) })
}

// both gives both stores an operation, and returns the answer they agree on.
func (g *game) both(what string, op operation) any {
	g.Log(what)
	var answers [2]any
	for i, p := range []*player{g.model, g.store} {
		answer, err := op(p)
		if errors.Is(err, store.ErrSuperseded) {
			answer = "superseded"
		} else if err != nil {
			g.Fatalf("%s: %s: %v", p.store.Describe(), what, err)
		}
		answers[i] = answer
	}
	want(g, "the store's answer differs from the model's", answers[1], answers[0])
	return answers[0]
}

func (g *game) compareViews() {
	wanted, modelErr := g.model.view()
	got, err := g.store.view()
	if err := errors.Join(modelErr, err); err != nil {
		g.Fatal(err)
	}
	want(g, "the store's jobs differ from the model's", got.Jobs, wanted.Jobs)
	want(g, "the store's keys differ from the model's", got.keysView, wanted.keysView)
	want(g, "the store's stats differ from the model's", got.Stats, wanted.Stats)
	g.seen = wanted
}

// send makes a changing call, which resend may repeat.
func (g *game) send(what string, op func(*player, store.Call) (any, error)) any {
	call := store.Call{Sender: pick(g.dealer, "one", "two", "three"), Seq: int64(len(g.sent) + 1)}
	s := sending{fmt.Sprint(call, " ", what), func(p *player) (any, error) { return op(p, call) }, g.now()}
	g.sent = append(g.sent, s)
	return g.both(s.what, s.op)
}

func (g *game) resend() {
	if len(g.sent) == 0 {
		return
	}
	if s := g.sent[max(len(g.sent)-g.dealer.between(1, 4), 0)]; g.now().Sub(s.at) < store.ReplayWindow {
		g.both("resend "+s.what, s.op)
	}
}

func (g *game) enqueue() {
	batch := several(g.dealer, 1, g.dealer.largestBatch(), func() store.NewJob {
		// A job like a recent one meets its ids, which chance alone seldom does.
		if recent := g.enqueued[max(len(g.enqueued)-3, 0):]; g.dealer.ids && len(recent) > 0 && g.dealer.oneIn(2) {
			return draft{NewJob: pick(g.dealer, recent...)}.body(pick(g.dealer, "p", "q")).NewJob
		}
		return g.dealer.job(g.now())
	})
	g.enqueued = append(g.enqueued, batch...)
	g.send("enqueue"+describe(batch), func(p *player, call store.Call) (any, error) {
		return p.enqueue(call, batch, 8*second)
	})
}

func (g *game) exchange() {
	var outcomes []store.Outcome
	for _, j := range g.attempts() {
		outcomes = append(outcomes, g.dealer.outcome(j))
	}
	w := store.Want{Max: pick(g.dealer, 0, 1, 1, 2, 3, 10), Lease: pick(g.dealer, 2*second, 5*second, 20*second), Worker: pick(g.dealer, "w1", "w2")}
	g.exchangeWith(outcomes, w)
}

func (g *game) exchangeWith(outcomes []store.Outcome, w store.Want) store.Exchanged {
	return g.send(fmt.Sprintf("exchange%s for %+v", describe(outcomes), w), func(p *player, call store.Call) (any, error) {
		return p.exchange(call, outcomes, w)
	}).(store.Exchanged)
}

// attempts chooses most of the running jobs, and now and then an earlier attempt.
func (g *game) attempts() (chosen []store.Job) {
	for _, j := range g.seen.Jobs {
		if j.State == store.Running && !g.dealer.oneIn(3) || j.Attempt > 0 && g.dealer.oneIn(20) {
			if g.dealer.oneIn(10) {
				j.Fence = int64(g.dealer.between(1, j.Attempt))
			}
			chosen = slices.Insert(chosen, g.dealer.between(0, len(chosen)), j)
		}
	}
	return chosen
}

// sleepUntilNext checks that a worker which trusts Next misses nothing.
func (g *game) sleepUntilNext() {
	w := store.Want{Max: store.MaxBatch, Lease: 5 * second, Worker: "sleeper"}
	g.exchangeWith(nil, w)
	sleep := minute
	if !g.store.next.IsZero() {
		sleep = g.store.next.Sub(g.now()) - tick
	}
	if sleep < 0 {
		return
	}
	g.Logf("sleep %v", sleep)
	g.advance(sleep)
	want(g, "claimed before Next", g.exchangeWith(nil, w).Claimed, nil)
}

func (g *game) pass() {
	wait := pick(g.dealer, second, second, second, 2*second, 3*second, 5*second, tick, second-tick)
	g.Logf("pass %v", wait)
	g.advance(wait)
}

func (g *game) renew() {
	var renewals []store.Renewal
	for _, j := range g.attempts() {
		renewals = append(renewals, store.Renewal{ID: j.ID, Fence: j.Fence, Timeout: pick(g.dealer, tick, second, hour), Progress: g.dealer.maybeText()})
	}
	if len(renewals) > 0 {
		g.both("renew"+describe(renewals), func(p *player) (any, error) { return p.renew(renewals) })
	}
}

// anyID is any job there has been, or one that there has not.
func (g *game) anyID() store.ID { return sharedID(g.dealer.between(1, len(g.model.ids)+1)) }

func (g *game) change() {
	action := pick(g.dealer, store.Cancel, store.ForceCancel, store.Retry, store.Retry, store.Promote, store.Delete)
	// Choosing the state first reaches the rare ones.
	ids := several(g.dealer, 1, 3, func() store.ID {
		state := store.State(g.dealer.between(int(store.Scheduled), int(store.Cancelled)))
		ids := []store.ID{}
		for _, j := range g.seen.Jobs {
			if j.State == state {
				ids = append(ids, j.ID)
			}
		}
		if len(ids) == 0 {
			return g.anyID()
		}
		return pick(g.dealer, ids...)
	})
	g.send(fmt.Sprint("change by action ", action, describe(ids)), func(p *player, call store.Call) (any, error) {
		return p.change(call, action, ids)
	})
}

func (g *game) configure() {
	switch {
	case g.dealer.paces && g.dealer.oneIn(6):
		g.outlastHistory()
		g.setPacing()
	case g.dealer.paces && g.dealer.oneIn(2):
		g.tunePacing(cmp.Or(g.pacing.key, pick(g.dealer, queue, g.dealer.keys[0])))
	default:
		g.configureWith(g.dealer.patch())
	}
}

// outlastHistory lets every attempt end, and then every window and gap.
func (g *game) outlastHistory() {
	for range 2 {
		g.Log("pass a minute")
		g.advance(minute)
		g.sweep()
	}
}

func (g *game) setPacing() {
	g.configureWith([]string{queue, g.dealer.keys[0]}, store.Fields{store.RateCount: "", store.RateWindow: "", store.MinDelay: "", store.MaxDelay: ""})
	g.configureWith([]string{queue}, store.Fields{store.QueueRateCount: "", store.QueueRateWindow: ""})
	g.pacing = g.dealer.newPacing()
	g.tunePacing(g.pacing.key)
}

func (g *game) tunePacing(key string) {
	if patch := g.dealer.tuning(g.pacing); len(patch) > 0 {
		g.configureWith([]string{key}, patch)
	}
	if g.pacing.queueRated {
		g.configureWith([]string{queue}, queueRate(g.dealer.between(1, 4), 4*second))
	}
}

func (g *game) configureWith(keys []string, patch store.Fields) {
	g.send(fmt.Sprintf("configure %q %v", keys, patch), func(p *player, call store.Call) (any, error) {
		return nil, p.store.Configure(p.ctx, call, p.p, keys, patch)
	})
}

func (g *game) sweep() {
	g.pacing.swept = true
	g.both("sweep", func(p *player) (any, error) { return sweepAll(p.ctx, p.store, p.p) })
}

// read makes the calls that a view does not.
func (g *game) read() {
	id, query := g.anyID(), g.dealer.query()
	var all []store.ID
	for number := range len(g.model.ids) + 1 {
		all = append(all, sharedID(number+1))
	}
	g.both(fmt.Sprint("job ", id.Seq()), func(p *player) (any, error) { return p.job(id) })
	g.both("finished", func(p *player) (any, error) { return p.finished(all) })
	g.both(fmt.Sprintf("list %+v", query), func(p *player) (any, error) { return p.list(query) })
}

func (g *game) swap() {
	name, readsAgo, value := g.store.p.Queue, g.dealer.between(0, 2), g.dealer.maybeText()
	call := store.Call{Sender: name, Seq: int64(len(g.store.versions[name]) + 1)}
	g.both(fmt.Sprintf("swap %q as read %d reads ago", value, readsAgo), func(p *player) (any, error) {
		return p.swap(call, name, readsAgo, value)
	})
}
