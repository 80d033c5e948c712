//go:build linux

package workers

import (
	"fmt"
	"os"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
)

func readName(s *stage) {
	id, w := s.enqueue(s.waiting()), s.start(settings{})
	w.await(began, id)
	host, err := os.Hostname()
	expect.OK(s, err)
	if got, want := s.job(id).Worker, fmt.Sprint(host, ":", w.Pid()); got != want {
		s.Fatalf("the worker is named %q, not %q", got, want)
	}
}

// Only the worker's own pid is stopped, so whatever renews for it has to notice.
func freeze(s *stage) {
	id, frozen := s.enqueue(s.stubborn()), s.start(settings{lease: shortLease})
	stale := frozen.await(began, id)
	frozen.Freeze(s)
	current := s.start(settings{}).await(began, id)

	frozen.Thaw(s)
	frozen.await(told, id)
	s.release(stale)
	frozen.await(returned, id)
	frozen.Terminate(s)
	frozen.expectCleanExit() // so whatever it had to say has been answered
	s.expect(s.job(id), standing{State: onelane.StateRunning, Attempt: 2, LostLeases: 1, Calls: 2})

	s.release(current)
	s.expectDone(id, standing{Attempt: 2, LostLeases: 1, Calls: 2})
}

func kill(s *stage) {
	id, killed := s.enqueue(s.waiting()), s.start(settings{concurrency: 2, lease: shortLease})
	killed.await(began, id)
	s.awaitRenewals(id, time.Millisecond)
	killed.Kill()
	s.expect(s.awaitLapse(id), standing{State: onelane.StateWaiting, Attempt: 1, LostLeases: 1, Calls: 1})
	s.release(s.start(settings{}).await(began, id))
	s.expectDone(id, standing{Attempt: 2, LostLeases: 1, Calls: 2})
}

func terminateWithinGrace(s *stage) {
	ids := s.enqueueLane(s.waiting(), orders{})
	w := s.start(settings{concurrency: 2, lease: shortLease})
	attempt := w.await(began, ids[0])
	w.Terminate(s)
	s.awaitRenewals(ids[0], shortLease)
	late := s.enqueue(orders{})
	s.release(attempt)
	w.expectCleanExit()
	s.expectUnharmed(ids[0])
	s.expect(s.job(ids[1]), standing{State: onelane.StateWaiting})
	s.expect(s.job(late), standing{State: onelane.StateWaiting})
}

func terminatePastGrace(s *stage) {
	const grace = 2 * time.Second
	ids := s.enqueueLane(s.waiting(), orders{})
	w := s.start(settings{grace: grace})
	w.await(began, ids[0])
	signalled := time.Now()
	w.Terminate(s)
	w.await(told, ids[0])
	s.expectNoSooner("the handler was told to stop", signalled, grace)
	w.expectCleanExit()
	s.expect(s.job(ids[0]), standing{State: onelane.StateWaiting, Attempt: 1, Calls: 1})

	s.release(s.start(settings{}).await(began, ids[0]))
	s.expectDone(ids[0], standing{Attempt: 2, Calls: 2})
	s.expectUnharmed(ids[1])
}

// The job must not be handed back, since its handler is still at work.
func terminateStubborn(s *stage) {
	id, w := s.enqueue(s.stubborn()), s.start(settings{lease: shortLease, grace: time.Second})
	w.await(began, id)
	w.Terminate(s)
	w.await(told, id)
	w.expectExitWithError()
	s.expect(s.awaitLapse(id), standing{State: onelane.StateWaiting, Attempt: 1, LostLeases: 1, Calls: 1})
}

func terminateInRun(s *stage) {
	ids := s.enqueueLane(s.waiting(), orders{}, orders{})
	w := s.start(settings{perKey: len(ids)})
	attempt := w.await(began, ids[0])
	s.expect(s.job(ids[2]), standing{State: onelane.StateRunning, Attempt: 1})
	w.Terminate(s)
	time.Sleep(shortLease) // nothing shows that the signal has been heard
	s.release(attempt)
	w.expectCleanExit()
	s.expectUnharmed(ids[0])
	for _, id := range ids[1:] {
		s.expect(s.job(id), standing{State: onelane.StateWaiting})
	}
}
