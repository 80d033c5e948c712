//go:build linux

package workers

import (
	"slices"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/expect"
)

const severalLeases = 3 * shortLease

func blockForSeveralLeases(s *stage) {
	id, w := s.enqueue(orders{Block: true}), s.start(settings{lease: shortLease})
	w.await(began, id)
	s.awaitRenewals(id, severalLeases)
	w.unblock()
	s.expectUnharmed(id)
}

func blockPastTimeout(s *stage) {
	enqueued := time.Now()
	id, w := s.enqueue(orders{Block: true}, onelane.WithTimeout(severalLeases)), s.start(settings{lease: shortLease})
	w.await(began, id)
	s.expect(s.awaitLapse(id), standing{State: onelane.StateWaiting, Attempt: 1, LostLeases: 1, Calls: 1})
	s.expectNoSooner("the lease lapsed", enqueued, severalLeases)

	w.unblock()
	w.awaitNth(2, began, id)
	w.unblock()
	s.expectDone(id, standing{Attempt: 2, LostLeases: 1, Calls: 2})
}

// A claim that was waiting when the block began may bring jobs that cannot start.
// They keep their leases, and the wait is no part of their timeouts.
func arriveDuringBlock(s *stage) {
	blocker := s.waiting()
	blocker.Block = true
	w := s.start(settings{concurrency: 4, lease: shortLease})
	s.expectMoreWork()
	ids := []string{s.enqueue(blocker)}
	attempt := w.await(began, ids[0])
	for range 5 {
		ids = append(ids, s.enqueue(orders{}, onelane.WithTimeout(shortLease/2)))
	}
	s.awaitRenewals(ids[0], severalLeases)
	w.unblock()
	s.release(attempt)
	s.expectUnharmed(ids...)
}

func timeOut(s *stage) {
	const timeout = 2 * time.Second
	w := s.start(settings{})
	s.expectMoreWork()
	enqueued := time.Now()
	id := s.enqueue(s.waiting(), onelane.WithTimeout(timeout), onelane.WithMaxAttempts(1))
	w.await(told, id)
	s.expectNoSooner("the handler was told to stop", enqueued, timeout)
	job := s.awaitEnd(id)
	s.expect(job, standing{State: onelane.StateFailed, Attempt: 1, Failures: 1, Calls: 1})
	s.expectErrorCode(job, "timeout")
}

// The lane stays held while the handler goes on, and work that it finishes after all is not repeated.
func ignoreTimeout(s *stage) {
	id := s.enqueue(s.stubborn(), onelane.WithKey(key), onelane.WithTimeout(time.Second))
	next := s.enqueue(orders{}, onelane.WithKey(key))
	attempt := s.start(settings{concurrency: 2}).await(told, id)
	time.Sleep(time.Second)
	s.expect(s.job(next), standing{State: onelane.StateWaiting})
	s.release(attempt)
	s.expectDone(id, standing{Attempt: 1, Calls: 1})
	s.expectUnharmed(next)
}

func cancel(s *stage) {
	ids := s.enqueueLane(s.waiting(), orders{})
	w := s.start(settings{})
	w.await(began, ids[0])
	expect.OK(s, s.client.Cancel(s.Context(), ids[0]))
	w.await(told, ids[0])
	job := s.awaitEnd(ids[0])
	s.expect(job, standing{State: onelane.StateCancelled, Attempt: 1, Calls: 1})
	s.expectUnharmed(ids[1])
}

// A job can come back to a worker whose handler still has its lost attempt. Ending that one must leave the new one alone.
func holdTwoAttempts(s *stage) {
	id, w := s.enqueue(s.stubborn()), s.start(settings{concurrency: 2, lease: shortLease})
	stale := w.await(began, id)
	expect.OK(s, s.client.ForceCancel(s.Context(), id))
	expect.OK(s, s.client.Retry(s.Context(), id))
	current := w.awaitNth(2, began, id)
	w.await(told, id)
	s.release(stale)
	s.awaitRenewals(id, shortLease)
	if stopped := w.reports(told, id); len(stopped) > 1 || stopped[0].fence != stale.fence {
		s.Fatalf("the attempt with the fence %d was told to stop", current.fence)
	}
	s.release(current)
	s.expectDone(id, standing{Attempt: 2, Calls: 2})
}

func offerUnknownKind(s *stage) {
	added, err := s.client.Enqueue(s.Context(), onelane.JobSpec{Kind: "unknown", MaxAttempts: 1})
	expect.OK(s, err)
	s.start(settings{})
	job := s.await(added.ID, "to be offered again", func(job onelane.JobInfo) bool { return job.Attempt > 1 || job.State.Finished() })
	if job.State.Finished() || job.Failures+job.LostLeases > 0 {
		s.Fatalf("the job was charged for the worker's lack: %+v", job)
	}
	s.expectMoreWork()
}

// The work is done, so it must not run again, and the worker must not choke on it.
func returnTooMuch(s *stage) {
	id := s.enqueue(orders{Padding: 1 << 20})
	s.start(settings{})
	job := s.awaitEnd(id)
	s.expect(job, standing{State: onelane.StateFailed, Attempt: 1, Failures: 1, Calls: 1})
	s.expectErrorCode(job, "bad_result")
	s.expectMoreWork()
}

func cutRunByFailure(s *stage) {
	ids := s.enqueueLane(s.waiting(), orders{Failures: 1}, orders{}, orders{})
	w := s.start(settings{concurrency: 2, perKey: len(ids)})
	attempt := w.await(began, ids[0])
	s.expect(s.job(ids[3]), standing{State: onelane.StateRunning, Attempt: 1})
	s.release(attempt)
	s.expectDone(ids[1], standing{Attempt: 2, Failures: 1, Calls: 2})
	s.expectUnharmed(ids[0], ids[2], ids[3])

	var order []int
	for _, call := range w.reports(began, ids...) {
		order = append(order, slices.Index(ids, call.id))
	}
	if want := []int{0, 1, 1, 2, 3}; !slices.Equal(order, want) {
		s.Fatalf("the handlers were called in the order %v, not %v", order, want)
	}
}

func (s *stage) expectNoSooner(what string, since time.Time, least time.Duration) {
	s.Helper()
	if took := time.Since(since); took < least {
		s.Fatalf("%s after %v, which is less than %v", what, took, least)
	}
}
