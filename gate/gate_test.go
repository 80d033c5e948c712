package gate_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func expectBusy(t *testing.T, n *node, key string, options ...gate.Option) gate.BusyError {
	t.Helper()
	_, err := n.TryAcquire(t.Context(), key, options...)
	busy, ok := errors.AsType[*gate.BusyError](err)
	if !ok || !errors.Is(err, onelane.ErrKeyBusy) {
		t.Fatalf("TryAcquire = %v, want a BusyError", err)
	}
	return *busy
}

func TestSerializedCallsKeepOrderAndTheirGap(t *testing.T) {
	onEachStore(t, func(t *testing.T, url string) {
		const gap = 40 * time.Millisecond
		config := paced(gate.ModeSerialize, onelane.Rate{}, gap)
		nodes := []*node{open(t, url, config), open(t, url, config)}
		clock, pass := stopClocks(nodes...), nodes[0].take("k")
		expectBusy(t, nodes[1], "k")
		expect.OK(t, nodes[1].take("other").Release())

		turns := make([]chan *gate.Pass, 8)
		for i := range turns {
			turns[i] = make(chan *gate.Pass, 1)
			go func() { pass, _ := nodes[i%2].Acquire(t.Context(), "k"); turns[i] <- pass }()
			nodes[0].awaitWaiting("k", i+1)
		}
		for i, turn := range turns {
			clock.advance(2 * gap) // the gap counts from the end of a call, not from its start
			expect.OK(t, errors.Join(pass.Release(), pass.Release()))
			var info gate.KeyInfo
			testenv.Eventually(t, "the gap to begin", func() bool { info = nodes[0].status("k"); return !info.Until.IsZero() })
			left := info.Until.Sub(clock.now())
			if left < gap*85/100 || left > gap*115/100 || info.Waiting != len(turns)-i {
				t.Fatalf("before call %d the gap is %v, and %d wait", i, left, info.Waiting)
			}
			clock.advance(left)
			pass = testenv.Receive(t, fmt.Sprint("the turn of call ", i), turn)
			if pass == nil {
				t.Fatalf("call %d was refused", i)
			}
		}
	})
}

func TestNoWindowHasMoreStartsThanTheRate(t *testing.T) {
	onEachStore(t, func(t *testing.T, url string) {
		rate := onelane.Rate{Count: 5, Window: time.Second}
		config := paced(gate.ModeThrottle, rate, 0)
		nodes := []*node{open(t, url, config), open(t, url, config), open(t, url, config)}
		clock := stopClocks(nodes...)
		// Three callers try at once in each quarter of a window, so a window's starts are those of four rounds.
		for round, want := range slices.Repeat([]int64{3, 2, 0, 0}, 5) {
			var starts atomic.Int64
			var callers errgroup.Group
			for i, options := range [][]gate.Option{nil, nil, {gate.WithSkipLine()}} {
				callers.Go(func() error {
					_, err := nodes[i].TryAcquire(t.Context(), "k", options...)
					if err == nil {
						starts.Add(1)
					} else if !errors.Is(err, onelane.ErrKeyBusy) {
						return err
					}
					return nil
				})
			}
			expect.OK(t, callers.Wait())
			if got := starts.Load(); got != want {
				t.Fatalf("%d starts in round %d, want %d", got, round, want)
			}
			clock.advance(rate.Window / 4)
		}
	})
}

func TestTwoGatesUseTheRateAndNeverExceedIt(t *testing.T) {
	inBubble(t, func(t *testing.T, url string) {
		const count, window, windows = 10, 5 * time.Second, 2
		config := gate.Config{Policy: gate.PolicyPatch{
			Mode: onelane.Set(gate.ModeThrottle), Rate: onelane.Set(onelane.Rate{Count: count, Window: window}),
		}}
		nodes, starts := []*node{open(t, url, config), open(t, url, config)}, make([]time.Time, windows*count+1)
		var callers errgroup.Group
		for i := range starts {
			callers.Go(func() error {
				pass, err := nodes[i%2].Acquire(t.Context(), "k")
				if err != nil {
					return err
				}
				starts[i] = time.Now().Truncate(time.Microsecond) // as the store does
				return pass.Release()
			})
		}
		expect.OK(t, callers.Wait())
		slices.SortFunc(starts, time.Time.Compare)
		for i, start := range starts[count:] {
			if apart := start.Sub(starts[i]); apart < window {
				t.Errorf("the calls %d and %d started only %v apart", i, i+count, apart)
			}
		}
		if used := float64(windows*window) / float64(starts[len(starts)-1].Sub(starts[0])); used < 0.9 {
			t.Errorf("%.1f%% of the rate was used, want at least 90%%", 100*used)
		}
	})
}

func TestGapFollowsTheLoadWithinItsJitter(t *testing.T) {
	onEachStore(t, func(t *testing.T, url string) {
		// The clock stands still, and the gap outlasts the window, so Until shows the gap alone.
		rate := onelane.Rate{Count: 20, Window: time.Second}
		config := paced(gate.ModeThrottle, rate, 10*time.Second)
		config.Policy.MaxDelay = onelane.Set(100 * time.Second)
		n := open(t, url, config)
		now := stopClocks(n).now()
		for load, seconds := range map[float64]float64{0: 10, 0.5: 10, 0.65: 55, 0.8: 100, 1: 100} {
			keys := make([]string, 30)
			var calls errgroup.Group
			for i := range keys {
				keys[i] = fmt.Sprint(load, "/", i)
				for range int(load*20+0.5) - 1 {
					calls.Go(func() error { _, err := n.TryAcquire(t.Context(), keys[i], gate.WithSkipLine()); return err })
				}
			}
			expect.OK(t, calls.Wait())
			var factors []float64
			for _, key := range keys {
				n.take(key)
				info := n.status(key)
				if factors = append(factors, info.Until.Sub(now).Seconds()/seconds); info.Load != max(load, 0.05) || info.Status != gate.KeyPaced {
					t.Fatalf("load %v reads back as %+v", load, info)
				}
			}
			if low, high := slices.Min(factors), slices.Max(factors); low < 0.85 || low > 1 || high < 1 || high > 1.15 || high-low < 0.1 {
				t.Errorf("at load %v the gap is %.3f to %.3f times %vs, want it spread over 0.85 to 1.15", load, low, high, seconds)
			}
		}
	})
}

func TestCallersWhoLeaveCostTheKeyNothing(t *testing.T) {
	onEachStore(t, func(t *testing.T, url string) {
		// The store's clock moves a window at a time. Two calls arrive in each, and leave after three.
		const window, patience = 100 * time.Millisecond, 3
		n, served := open(t, url, paced(gate.ModeThrottle, onelane.Rate{Count: 1, Window: window}, 0)), make(chan int, 100)
		clock := stopClocks(n)
		n.take("k")
		var leave []context.CancelFunc
		head := 0 // the first call that still waits
		for range 12 {
			for range 2 {
				ctx, cancel := context.WithCancel(t.Context())
				go func(i int) {
					if _, err := n.Acquire(ctx, "k"); err == nil {
						served <- i
					}
				}(len(leave))
				leave = append(leave, cancel)
				n.awaitWaiting("k", len(leave)-head)
			}
			for ; head < len(leave)-2*patience; head++ {
				leave[head]()
			}
			n.awaitWaiting("k", len(leave)-head)
			clock.advance(window)
			if got := testenv.Receive(t, "this window's start", served); got != head {
				t.Fatalf("call %d was served, want %d", got, head)
			}
			head++
		}
	})
}

func TestHoldShutsTheKeyEverywhereUntilItIsCleared(t *testing.T) {
	onEachStore(t, func(t *testing.T, url string) {
		a, b := open(t, url, serial()), open(t, url, serial())
		stopClocks(a, b)
		pass := a.take("k")
		expect.OK(t, errors.Join(pass.Hold(24*time.Hour), pass.Release()))
		if busy := expectBusy(t, b, "k", gate.WithSkipLine()); busy.RetryAfter != maxBlock {
			t.Errorf("RetryAfter = %v, want %v", busy.RetryAfter, maxBlock)
		}
		waited := make(chan error)
		go func() { _, err := b.Acquire(t.Context(), "k"); waited <- err }()
		a.awaitWaiting("k", 1)
		if status := a.status("k").Status; status != gate.KeyHeld {
			t.Errorf("status %s, want held", status)
		}
		expect.OK(t, a.ClearHold(t.Context(), "k"))
		expect.OK(t, testenv.Receive(t, "the waiter's turn", waited))
	})
}

func TestWaiterHearsOfItsProgressAndMayGiveUp(t *testing.T) {
	inBubble(t, func(t *testing.T, url string) {
		n := open(t, url, serial())
		pass := n.take("k")
		ctx, leave := context.WithCancel(t.Context())
		go func() { _, _ = n.Acquire(ctx, "k") }()
		n.awaitWaiting("k", 1)
		enough := errors.New("enough")
		var reports []gate.Progress
		_, err := n.Acquire(t.Context(), "k", gate.WithProgress(time.Second, func(p gate.Progress) error {
			reports = append(reports, p)
			if len(reports) == 2 {
				return enough
			}
			return nil
		}))
		if !errors.Is(err, enough) {
			t.Errorf("Acquire = %v, want the callback's error", err)
		}
		if want := []gate.Progress{{Waited: time.Second, Ahead: 1}, {Waited: 2 * time.Second, Ahead: 1}}; !slices.Equal(reports, want) {
			t.Errorf("the reports are %v, want %v", reports, want)
		}
		leave()
		n.awaitWaiting("k", 0)
		expect.OK(t, pass.Release())
		n.expectOutcomes("left", "left", "passed")
	})
}

func TestACallMayHaveItsOwnWait(t *testing.T) {
	t.Parallel()
	config := serial()
	config.Wait = time.Hour
	n := open(t, sqliteURL(t), config)
	n.take("k")
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	if _, err := n.Acquire(ctx, "k", gate.WithWait(time.Millisecond)); !errors.Is(err, onelane.ErrKeyBusy) {
		t.Errorf("Acquire = %v, want ErrKeyBusy", err)
	}
	expectBusy(t, n, "k", gate.WithWait(time.Hour))
}

func TestClosedGateRefusesNewCalls(t *testing.T) {
	t.Parallel()
	n := open(t, sqliteURL(t), serial())
	pass := n.take("k")
	expect.OK(t, n.Close())
	if _, err := n.Acquire(t.Context(), "other"); !errors.Is(err, onelane.ErrClosed) {
		t.Errorf("Acquire = %v, want ErrClosed", err)
	}
	expect.OK(t, pass.Release())
}

func TestBadInputIsRefusedByName(t *testing.T) {
	t.Parallel()
	n := open(t, sqliteURL(t), serial())
	opened := func(config gate.Config) error { _, err := gate.Open(t.Context(), n.client, config); return err }
	acquired := func(key string, options ...gate.Option) error {
		_, err := n.Acquire(t.Context(), key, options...)
		return err
	}
	proxied := func(upstream string, config gate.HTTPConfig) error {
		_, err := n.Proxy(gate.ProxyConfig{Upstream: upstream, HTTPConfig: config})
		return err
	}
	keyed := gate.HTTPConfig{Key: gate.Fixed("k")}
	for _, c := range []struct {
		field string
		err   error
	}{
		{"name", opened(gate.Config{Name: "a b"})},
		{"mode", opened(paced("fast", onelane.Rate{}, 0))},
		{"rate", opened(paced(gate.ModeOff, onelane.Rate{Count: 1}, 0))},
		{"rate", opened(paced(gate.ModeOff, onelane.Rate{Window: time.Second}, 0))},
		{"min_delay", opened(paced(gate.ModeOff, onelane.Rate{}, -1))},
		{"max_waiting", opened(gate.Config{MaxWaiting: -1})},
		{"key", acquired("")},
		{"key", acquired("a\nb")},
		{"wait", acquired("k", gate.WithWait(-1))},
		{"every", acquired("k", gate.WithProgress(0, func(gate.Progress) error { return nil }))},
		{"keys", n.UpdateKeys(t.Context(), nil, serial().Policy)},
		{"key_policy.mode", n.Update(t.Context(), gate.PolicyPatch{Mode: onelane.Set(gate.Mode(""))})},
		{"upstream", proxied("localhost:80", keyed)},
		{"upstream", proxied("http://user:secret@localhost", keyed)},
		{"key", proxied("http://localhost", gate.HTTPConfig{})},
		{"max_body", proxied("http://localhost", gate.HTTPConfig{Key: keyed.Key, MaxBodyBytes: 2, BodyBudgetBytes: 1})},
	} {
		if refused, ok := errors.AsType[*onelane.FieldError](c.err); !ok || refused.Field != c.field {
			t.Errorf("got %v, want a refusal of %s", c.err, c.field)
		}
	}
}
