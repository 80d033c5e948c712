package bull_test

import (
	"strings"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func TestAHeldJobEndsAsItsOnelaneJobDoes(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		slow, failing := scan("slow", 1), scan("failing", 2).with(object{"attempts": 3})
		slow.Data["hang"], failing.Data["fail"] = true, "no stock"
		ids := r.add(slow, failing, scan("k", 3), scan("deleted", 4))
		for _, id := range ids {
			call[any](r, "listen", id)
		}
		first := r.bridge("--hold")
		r.awaitJobs(4)
		inOnelane := map[string]string{}
		for _, job := range r.jobs(queue) {
			inOnelane[job.Key] = job.ID
		}
		r.must(r.client.Delete(r.Context(), inOnelane["deleted"]))
		first.Kill()
		r.work()
		r.bridge("--hold")

		r.expectText("the result", r.ending(ids[2]), "30")
		r.expectText("the failure", r.ending(ids[1]), "failed: no stock on attempt 3")
		r.expectText("the deleted job's ending", r.ending(ids[3]), "failed: ", "no longer keeps", inOnelane["deleted"])
		r.expectRan("failing", 2, 2, 2)
		r.must(r.client.Cancel(r.Context(), inOnelane["slow"]))
		r.expectText("the cancelled job's ending", r.ending(ids[0]), "failed: ", "is cancelled")

		call[any](r, "retry", ids[1])
		r.expectText("the retried job's ending", r.ending(ids[1]), "failed: no stock on attempt 2")
	})
}

func TestAKeyThatCrowdsOutTheOthersIsNamed(t *testing.T) {
	t.Parallel()
	r := newRig(t, "bullmq", nil)
	r.addScans(1, 0, 5)
	bridge := r.bridge("--hold", "--max-active", "4")
	testenv.Eventually(r, "a report", func() bool { return strings.Contains(bridge.Output(), "4 are of the lane scans k0") })
}

func TestNoMoreJobsAreHeldThanTheLimit(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		r.addScans(10, 0, 1)
		r.bridge("--hold", "--max-active", "4")
		r.awaitJobs(4)
		r.must(r.client.Cancel(r.Context(), r.jobs(queue)[0].ID))
		r.awaitJobs(5)
		if active, waiting := r.count("active"), r.count("waiting"); active != 4 || waiting != 5 {
			r.Errorf("%d jobs are active and %d wait, want 4 and 5", active, waiting)
		}
		info, err := r.client.Queue(r.Context(), queue)
		r.must(err)
		if waiting := info.Counts[onelane.StateWaiting]; waiting != 4 {
			r.Errorf("%d jobs wait in Onelane, want 4", waiting)
		}
	})
}
