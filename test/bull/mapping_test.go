package bull_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

func TestOptionsAreCarriedOver(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		first, last, timeout := 100, 1, "1.5s"
		if r.library == "bullmq" {
			first, last, timeout = -1, -100, "30m0s"
		}
		const usual = " 1 fixed 1ms 30m0s"
		cases := []struct {
			opts object
			want string // the priority, attempts, backoff and timeout
		}{
			{nil, "0" + usual},
			{object{"attempts": 4, "backoff": 250}, "0 4 fixed 250ms 30m0s"},
			{object{"attempts": 1 << 40, "backoff": object{"type": "exponential", "delay": 7_200_000}}, "0 1000000 exponential 2h0m0s 30m0s"},
			{object{"attempts": 2, "backoff": object{"type": "mine"}}, "0 2 exponential 1s 30m0s"},
			{object{"priority": 1}, fmt.Sprint(first, usual)},
			{object{"priority": 5000}, fmt.Sprint(last, usual)},
			{object{"timeout": 1500}, "0 1 fixed 1ms " + timeout},
			{object{"timeout": "1500"}, "0 1 fixed 1ms " + timeout},
			{object{"timeout": -1}, "0" + usual},
			{object{"backoff": 7_200_000}, "0 1 fixed 2h0m0s 30m0s"},
			{object{"jobId": strings.Repeat("é", 600)}, "0" + usual},
		}
		r.bridge()
		for n, c := range cases {
			ending := r.ending(r.add(scan("k", n).with(c.opts))[0])
			var result struct{ OnelaneJobID string }
			r.must(json.Unmarshal([]byte(ending), &result))
			job, err := r.client.Job(r.Context(), result.OnelaneJobID)
			r.must(err)
			got := fmt.Sprintf("%d %d %s %s %s", job.Priority, job.MaxAttempts, job.Backoff.Type, job.Backoff.Delay, job.Timeout)
			if got != c.want {
				r.Errorf("%v became %q, want %q", c.opts, got, c.want)
			}
		}
	})
}

func TestAJobThatCannotBeEnqueuedFailsAlone(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		reasons := map[string]string{}
		for n, c := range []struct {
			field  string
			value  any
			reason string
		}{
			{"throws", "no such order", "the mapping failed: no such order"},
			{"options", object{"kind": "two words"}, "kind"},
			{"options", object{"colour": "red"}, "colour"},
			{"options", object{"exclusive": true}, "key"},
			{"padding", strings.Repeat("x", 1<<20), "payload"},
			{"corrupt", true, "not JSON"},
		} {
			bad := scan("k", -1).with(object{"attempts": 5, "removeOnFail": true})
			bad.Data[c.field] = c.value
			id := r.add(scan("k", n), bad)[1]
			reasons[id] = c.reason
			if c.field == "corrupt" {
				r.redis.Do(r, "HSET", "bull:scans:"+id, "data", `{"n": NaN}`)
			}
		}
		r.add(scan("k", 6))
		bridge := r.bridge()
		r.awaitCount("completed", 7)
		r.awaitCount("failed", len(reasons))
		for id, reason := range reasons {
			r.expectText("the reason", fmt.Sprint(r.redis.Do(r, "HGET", "bull:scans:"+id, "failedReason")), "onelane bridge: ", reason)
		}
		testenv.Eventually(r, "a report", func() bool { return strings.Contains(bridge.Output(), "no such order") })
		r.work()
		r.expectRan("k", 0, 1, 2, 3, 4, 5, 6)
	})
}

func TestDelayedAndRepeatableJobsArriveWhenDue(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		r.bridge()
		due := time.Now().Add(time.Second).Truncate(time.Millisecond)
		r.add(scan("k", 0).with(object{"delay": time.Hour.Milliseconds()}), scan("k", 1).with(object{"delay": 1000}))
		r.awaitJobs(1)
		if job := r.jobs(queue)[0]; job.CreatedAt.Before(due) || !strings.Contains(string(job.Payload), `"n":1`) {
			r.Errorf("%s arrived at %s, and the first was due at %s", job.Payload, job.CreatedAt, due)
		}
		call[any](r, "repeat", 200)
		r.awaitJobs(4)
	})
}

func TestARepeatableJobGoesOnIfABridgeDiesInItsFetch(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		call[any](r, "repeat", 200)
		// The first half of a fetch: the job is active, and its next run has not been added.
		redis := r.redis.Client(r)
		ids := append(redis.ZRange(r.Context(), "bull:scans:delayed", 0, -1).Val(), redis.LRange(r.Context(), "bull:scans:wait", 0, -1).Val()...)
		r.redis.Do(r, "DEL", "bull:scans:delayed", "bull:scans:wait")
		r.redis.Do(r, "LPUSH", "bull:scans:active", ids[0])
		r.redis.Do(r, "SET", "bull:scans:"+ids[0]+":lock", `onelane:{"turn":"dead"}`)
		r.bridge()
		r.awaitJobs(3)
	})
}

func expectJob(r *rig, job onelane.JobInfo, want string) {
	if got := fmt.Sprintf("%s %s %s", job.Kind, job.Key, job.Payload); got != want {
		r.Errorf("the job is %s, want %s", got, want)
	}
}

func TestTheFlagsAreAMapping(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		ids := r.add(sourceJob{Name: "a", Data: object{"order": object{"id": 7}}}, sourceJob{Name: "a", Data: object{}})
		bridge := r.command("--to", "moved", "--kind", "consume", "--key-field", "order.id")
		r.expectText("the ending of a job with no key", r.ending(ids[1]), "failed: ", "data.order.id")
		r.ending(ids[0])
		expectJob(r, r.jobs("moved")[0], `consume 7 {"order":{"id":7}}`)
		bridge.Terminate(r)
		if code := bridge.Wait(r); code != 0 {
			r.Errorf("SIGTERM gave the exit code %d", code)
		}
	})
}

func TestTheBridgeIsAFunction(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		job, kind := scan("7", 3), "scan"
		if r.library == "bull" {
			job.Name, kind = "", queue
		}
		cmd := checkout.Node(r, "test/bull/function.cjs", r.library, r.redis.URL())
		input, err := cmd.StdinPipe()
		r.must(err)
		program := r.start(cmd)
		r.ending(r.add(job)[0])
		expectJob(r, r.jobs("moved")[0], kind+" order:7 [3]")
		fmt.Fprintln(input)
		testenv.Eventually(r, "the bridge to stop", func() bool { return program.Output() == "stopped\n" })
		r.must(input.Close())
		if code := program.Wait(r); code != 0 {
			r.Errorf("the program ended with %d", code)
		}
	})
}

func TestAWrongPasswordIsInNoError(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		source := testenv.StartRedis(r)
		source.Do(r, "CONFIG", "SET", "requirepass", "right")
		cmd := checkout.Node(r, "test/bull/function.cjs", r.library, strings.Replace(source.URL(), "//", "//:secret@", 1))
		_, err := cmd.StdinPipe()
		r.must(err)
		program := r.start(cmd)
		if code := program.Wait(r); code != 1 || strings.Contains(program.Output(), "secret") {
			r.Errorf("the program ended with %d, or printed the password", code)
		}
		r.expectText("the error", program.Output(), "WRONGPASS")
	})
}

func TestAWrongSettingIsAnErrorAtOnce(t *testing.T) {
	t.Parallel()
	eachLibrary(t, func(r *rig) {
		nowhere := testenv.Addr(testenv.FreePort(r))
		for _, c := range [][3]string{
			{"--from", "bee", "--from"},
			{"--max-active", "many", "--max-active"},
			{"--lease", "soon", "--lease"},
			{"--to", "two words", "--to"},
			{"--queue", "two words", "--to"},
			{"--hold", "redis://:secret@" + nowhere, "flags"},
			{"--redis", "redis://:secret%@" + nowhere, "--redis"},
			{"--redis", "redis://:secret@" + nowhere + "/first", "--redis"},
			{"--redis", "http://:secret@" + nowhere, "--redis"},
			{"--redis", "redis://:secret@" + nowhere, "ECONNREFUSED"},
			{"--url", "http://" + nowhere, nowhere},
		} {
			bridge := r.command(c[0], c[1])
			if code := bridge.Wait(r); code != 1 || strings.Contains(bridge.Output(), "secret") {
				r.Errorf("%s %s gave the exit code %d", c[0], c[1], code)
			}
			r.expectText("the error", bridge.Output(), c[2])
		}
	})
}
