package bull_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

func (r *rig) lockHolder() string {
	lock, err := r.client.LockInfo(r.Context(), "bridge:bull:"+queue)
	r.must(err)
	return lock.Holder
}

// leader waits until one of the bridges has the lock, and returns its index.
func (r *rig) leader(bridges []*testenv.Process) (index int) {
	testenv.Eventually(r, "a bridge to have the lock", func() bool {
		holder := r.lockHolder()
		for index = range bridges {
			if strings.HasSuffix(holder, fmt.Sprint(":", bridges[index].Pid())) {
				return true
			}
		}
		return false
	})
	return index
}

func TestTwoBridgesThatAreKilledAndFrozenAtRandom(t *testing.T) {
	t.Parallel()
	eachLibraryAndMode(t, func(r *rig) {
		const keys, each, rounds = 5, 40, 6
		random := rand.New(rand.NewPCG(16, uint64(len(r.Name()))))
		r.work()
		start := func() *testenv.Process { return r.bridge("--max-active", "60") }
		bridges := []*testenv.Process{start(), start()}
		for round := range rounds {
			victim := r.leader(bridges)
			before := r.enqueues.Load()
			r.addScans(keys, round*each, (round+1)*each)
			point := before + 1 + random.Int64N(each/2)
			for deadline := time.Now().Add(testenv.Patience); r.enqueues.Load() < point && time.Now().Before(deadline); {
				time.Sleep(100 * time.Microsecond)
			}
			time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)

			if round%2 == 0 {
				bridges[victim].Kill()
				bridges[victim] = start()
				continue
			}
			bridges[victim].Freeze(r)
			r.leader([]*testenv.Process{bridges[1-victim]})
			time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
			bridges[victim].Thaw(r)
		}
		r.expectScans(keys, rounds*each)
	})
}

func TestWhatAKilledBridgeLeftActiveGoesFirstAndNeverStalls(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		r.work()
		call[any](r, "checkStalled", 0)
		r.addScans(3, 0, 5)
		r.intercept((*testenv.Process).Kill)
		r.addScans(3, 5, 10)
		_, forward := r.intercept((*testenv.Process).Kill)
		forward()
		if active := r.count("active"); active != 15 {
			r.Errorf("%d jobs are active, want the first 15", active)
		}
		r.bridge()
		r.expectScans(3, 10)
	})
}

func TestAFrozenBridgeNeitherRepeatsAJobNorEndsItsNamesake(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		r.work()
		named := object{"jobId": "same", "removeOnComplete": true}
		r.add(scan("k", 0).with(named), scan("k", 1))
		frozen, forward := r.intercept(func(bridge *testenv.Process) { bridge.Freeze(r) })
		other := r.bridge()
		r.awaitCount("completed", 1)
		other.Terminate(r)
		other.Wait(r)

		r.add(scan("k", 2).with(named), scan("k", 3))
		r.intercept((*testenv.Process).Kill)
		forward()
		frozen.Thaw(r)
		r.awaitCount("completed", 2)
		r.expectRan("k", 0, 1, 2, 3)
	})
}

// lapse does to the locks of the source's jobs what five minutes with no bridge would.
func (r *rig) lapse(ids []string) {
	for _, id := range ids {
		lock := "bull:scans:" + id + ":lock"
		if left := r.redis.Client(r).PTTL(r.Context(), lock).Val(); left <= 0 || left > 5*time.Minute {
			r.Fatalf("the lock of job %s has %s left", id, left)
		}
		r.redis.Do(r, "DEL", lock)
	}
}

func TestOrdinaryWorkersGetTheJobsOfABridgeThatNeverReturns(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		ids := r.add(scan("k", 0), scan("k", 1))
		r.intercept((*testenv.Process).Kill)
		r.lapse(ids)
		call[any](r, "checkStalled", 1)
		r.awaitCount("waiting", 2)
	})
}

func TestLocksAreKeptAliveWhileOnelaneIsDown(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		lock := "bull:scans:" + r.add(scan("k", 0))[0] + ":lock"
		r.intercept(func(*testenv.Process) { r.server.Kill() })
		redis := r.redis.Client(r)
		r.must(redis.Expire(r.Context(), lock, 2*time.Minute).Err())
		testenv.Eventually(r, "a renewal", func() bool { return redis.TTL(r.Context(), lock).Val() > 2*time.Minute })
	})
}

func TestARetriedJobDoesNotInheritItsLastMark(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		ids := r.add(scan("k", 1))
		first := r.bridge("--hold")
		r.awaitJobs(1)
		r.must(r.client.Cancel(r.Context(), r.jobs(queue)[0].ID))
		r.awaitCount("failed", 1)
		first.Kill()

		call[any](r, "retry", ids[0])
		call[any](r, "take", nil)
		r.redis.Do(r, "DEL", "bull:scans:"+ids[0]+":lock")
		r.work()
		r.bridge("--hold")
		r.expectText("the result", r.ending(ids[0]), "10")
		r.expectRan("k", 1)
	})
}

// outage kills the server in the middle of an enqueue, and starts it again once the outage is over.
func outage(r *rig, isOver func(bridge *testenv.Process) bool) {
	r.work()
	r.addScans(4, 0, 50)
	bridge, forward := r.intercept(func(*testenv.Process) { r.server.Kill() })
	r.addScans(4, 50, 60)
	testenv.Eventually(r, "the outage to have lasted", func() bool { return isOver(bridge) })
	r.serve()
	forward()
	r.expectScans(4, 60)
}

func TestNoJobFailsInAnOutageThatOutlastsTheLock(t *testing.T) {
	t.Parallel()
	eachLibraryAndMode(t, func(r *rig) {
		outage(r, func(*testenv.Process) bool { return r.lockHolder() == "" })
	})
}

func TestNoJobFailsInAnOutageThatOutlastsTheClientsResends(t *testing.T) {
	t.Parallel()
	outage(newRig(t, "bullmq", nil), func(bridge *testenv.Process) bool { return bridge.Output() != "" })
}

func TestAFullLaneWaitsAndStopsNoOther(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		r.must(r.client.UpdateKeys(r.Context(), queue, []string{"k0"}, onelane.PolicyPatch{MaxBacklog: onelane.Set(3)}))
		r.addScans(2, 0, 30)
		r.bridge()
		r.awaitCount("completed", 33)
		r.work()
		r.expectScans(2, 30)
	})
}

func TestIdsThatStartAgainAfterObliterateAreNewJobs(t *testing.T) {
	t.Parallel()
	eachLibraryAndMode(t, func(r *rig) {
		first := r.add(scan("k", 0))
		r.bridge()
		r.awaitJobs(1)
		call[any](r, "obliterate", nil)
		again := r.add(scan("k", 0), scan("k", 1))
		if again[0] != first[0] {
			r.Fatalf("the ids went on from %s to %s", first[0], again[0])
		}
		r.work()
		r.awaitCount("completed", 2)
		r.expectRan("k", 0, 0, 1)
	})
}

func TestABridgeThatIsDownForLongerThanRequestIdsLast(t *testing.T) {
	t.Parallel()
	const window = 5 * time.Second
	eachLibrary(t, func(r *rig) {
		r.flags = []string{"--hold"}
		held := r.add(scan("held", 1))[0]
		first := r.bridge()
		testenv.Eventually(r, "the job to be held", func() bool {
			return strings.Contains(r.redis.Client(r).Get(r.Context(), "bull:scans:"+held+":lock").Val(), "jobId")
		})
		first.Terminate(r)
		first.Wait(r)

		ids := r.add(scan("k", 2).with(object{"removeOnFail": true}), scan("k", 3))
		_, forward := r.intercept((*testenv.Process).Kill)
		forward()
		time.Sleep(window)
		r.lapse(append(ids, held))

		r.work()
		r.bridge()
		r.expectText("the held job's result", r.ending(held), "10")
		r.expectText("the result of the job that was never sent", r.ending(ids[1]), "30")
		r.expectText("the ending of the job in doubt", r.ending(ids[0]), "failed: ", "may have reached Onelane", "bull:scans:2:")
		r.expectRan("held", 1)
		r.expectRan("k", 2, 3)
	}, "--request-id-window", window.String())
}

func TestAChangedMappingDoesNotRepeatAJob(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		r.add(scan("k", 1))
		_, forward := r.intercept((*testenv.Process).Kill)
		forward()
		r.command("--key-field", "n")
		r.awaitCount("completed", 1)
		if jobs := r.jobs(queue); len(jobs) != 1 {
			r.Errorf("Onelane has %d jobs", len(jobs))
		}
	})
}

func TestAJobThatFailsAfterItMayHaveArrivedSaysSo(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		id := r.add(scan("k", 1))[0]
		_, forward := r.intercept((*testenv.Process).Kill)
		forward()
		r.command("--key-field", "missing")
		r.expectText("the ending", r.ending(id), "failed: ", "data.missing", "may have reached Onelane", "bull:scans:1:")
	})
}

func TestAnOldWorkersJobHoldsUpItsKeyUntilItsLockLapses(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		r.work()
		r.addScans(2, 0, 3)
		call[any](r, "take", nil)
		r.bridge()
		r.awaitCount("completed", 3)
		r.expectRan("k0")
		r.redis.Do(r, "DEL", "bull:scans:1:lock")
		r.expectScans(2, 3)
	})
}

func TestABridgeThatIsStoppedWhileItsRedisIsDownGivesUpTheLock(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		source := testenv.StartRedis(r)
		cmd := checkout.Node(r, "test/bull/function.cjs", r.library, source.URL())
		input, err := cmd.StdinPipe()
		r.must(err)
		program := r.start(cmd)
		r.leader([]*testenv.Process{program})
		source.Kill()
		testenv.Eventually(r, "several reports", func() bool { return strings.Count(program.Output(), "ECONNREFUSED") > 1 })
		fmt.Fprintln(input)
		testenv.Eventually(r, "the bridge to stop", func() bool { return strings.Contains(program.Output(), "stopped") })
		testenv.Eventually(r, "the lock to be free", func() bool { return r.lockHolder() == "" })
	})
}
