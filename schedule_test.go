package onelane_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func hourly(options ...onelane.Option) onelane.Schedule {
	job, _ := task.Spec("tick", append(options, onelane.WithQueue("ticks"))...)
	return onelane.Schedule{Name: "s", Every: time.Hour, Job: job}
}

func (r *rig) setSchedule(schedule onelane.Schedule) onelane.ScheduleInfo {
	r.t.Helper()
	info, err := r.SetSchedule(r.ctx, schedule)
	r.ok(err)
	return info
}

func (r *rig) schedule() onelane.ScheduleInfo {
	r.t.Helper()
	info, err := r.Schedule(r.ctx, "s")
	r.ok(err)
	return info
}

// fireDue fires what is due and runs none of it, as a draining worker of an empty queue does.
func (r *rig) fireDue() { r.drain(onelane.WorkerConfig{}, succeed) }

// fireTogether has every rig enqueue the due tick before any records it.
func fireTogether(rigs ...*rig) {
	var enqueued, firing sync.WaitGroup
	enqueued.Add(len(rigs))
	for _, r := range rigs {
		arrive := sync.OnceFunc(enqueued.Done)
		r.store.on("Enqueue", func(c call) error {
			err := c.make()
			arrive()
			enqueued.Wait()
			return err
		})
		firing.Go(func() {
			r.fireDue()
			arrive()
		})
	}
	firing.Wait()
}

func (r *rig) travelTo(moment string) {
	at, err := time.Parse(time.RFC3339, moment)
	r.ok(err)
	r.ahead.Store(int64(time.Until(at)))
}

// ticksEnqueued returns the times in the request ids of the schedule's jobs.
func (r *rig) ticksEnqueued() (times []string) {
	for job, err := range r.Jobs(r.ctx, onelane.JobFilter{Queue: "ticks"}) {
		r.ok(err)
		times = append(times, strings.TrimPrefix(job.RequestID, "schedule:s:"))
	}
	slices.Sort(times)
	return times
}

func TestSchedulesAreSetReadAndDeleted(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		want := hourly(onelane.WithKey("k"), onelane.WithMetadata("a", "b"), onelane.WithExpiresIn(onelane.Never))
		want.TimeZone, want.Job.Payload = "UTC", []byte(`{ "n": 12345678901234567890, "t": "<&>" }`)
		set := r.setSchedule(want)
		expect.Equal(t, "the schedule", set.Schedule, want)
		expect.Equal(t, "what another process reads", r.peer().schedule(), set)

		names := numbered(40)
		for _, name := range names {
			r.setSchedule(onelane.Schedule{Name: name, Cron: "@daily", Job: onelane.JobSpec{Kind: "task"}})
		}
		r.advance(time.Hour)
		r.fireDue()
		expect.Equal(t, "the job's payload", r.job(r.schedule().Last.JobID).Payload, want.Job.Payload)

		r.ok(r.DeleteSchedule(r.ctx, "s"))
		r.is(r.DeleteSchedule(r.ctx, "s"), onelane.ErrNotFound)
		_, err := r.Schedule(r.ctx, "s")
		r.is(err, onelane.ErrNotFound)
		r.advance(time.Hour)
		r.fireDue()
		expect.Equal(t, "jobs", len(r.ticksEnqueued()), 1)

		all, err := r.Schedules(r.ctx)
		r.ok(err)
		var listed []string
		for _, info := range all {
			listed = append(listed, info.Name)
		}
		expect.Equal(t, "the list", listed, slices.Sorted(slices.Values(names)))
	})
}

func TestBadSchedulesNameTheirField(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{MaxPayloadBytes: 10})
	for field, spoil := range map[string]func(*onelane.Schedule){
		"name":           func(s *onelane.Schedule) { s.Name = "a/b" },
		"cron":           func(s *onelane.Schedule) { s.Every = 0 },
		"time_zone":      func(s *onelane.Schedule) { s.TimeZone = "Nowhere" },
		"queue":          func(s *onelane.Schedule) { s.Job.Queue = " " },
		"job.kind":       func(s *onelane.Schedule) { s.Job.Kind = "" },
		"job.payload":    func(s *onelane.Schedule) { s.Job.Payload = []byte(`"over the limit"`) },
		"job.request_id": func(s *onelane.Schedule) { s.Job.RequestID = "r" },
		"job.run_at":     func(s *onelane.Schedule) { s.Job.RunAt = time.Now() },
	} {
		schedule := hourly()
		spoil(&schedule)
		_, err := r.SetSchedule(r.ctx, schedule)
		if invalid, ok := errors.AsType[*onelane.FieldError](err); !ok || invalid.Field != field {
			t.Errorf("got %v, want an error in %s", err, field)
		}
	}
	all, err := r.Schedules(r.ctx)
	r.ok(err)
	expect.Equal(t, "schedules", len(all), 0)
}

func TestRacingProcessesMakeOneJobATick(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		rigs := []*rig{r, r.peer(), r.peer()}
		for i, dedup := range []onelane.Dedup{{}, {ID: "a"}, {ID: "b", Mode: onelane.DedupDebounce}, {ID: "c", Mode: onelane.DedupThrottle, Window: time.Minute}} {
			r.setSchedule(hourly(onelane.WithKey("k"), onelane.WithDedup(dedup)))
			r.advance(time.Hour)
			fireTogether(rigs...)
			expect.Equal(t, "jobs", len(r.ticksEnqueued()), i+1)
		}
		var ticks, enqueues []string
		for _, r := range rigs {
			ticks, enqueues = append(ticks, r.outcomes(onelane.EventScheduleTick)...), append(enqueues, r.outcomes(onelane.EventEnqueued)...)
		}
		expect.Equal(t, "ticks reported", ticks, slices.Repeat([]string{"created"}, 4))
		expect.Equal(t, "enqueues reported", enqueues, ticks)
	})
}

func TestATickThatWasEnqueuedButNotRecordedIsNotRepeated(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		r.setSchedule(hourly(onelane.WithDedup(onelane.Dedup{ID: "d"})))
		dying := r.peer()
		dying.fireDue() // registers its queue
		dying.store.on("SwapRecords", func(call) error { return errors.New("killed") })
		r.advance(time.Hour)
		dying.fireDue()
		expect.Equal(t, "jobs, and ticks recorded", []int{len(r.ticksEnqueued()), int(r.schedule().Ticks)}, []int{1, 0})

		r.drain(onelane.WorkerConfig{Queues: []string{"ticks"}}, succeed)
		last := r.schedule().Last
		expect.Equal(t, "jobs", r.ticksEnqueued(), []string{last.At.Format(time.RFC3339Nano)})
		expect.Equal(t, "the outcome", last.Outcome, "created")
	})
}

func TestDaylightSavingMakesOneJobADay(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		peer := r.peer()
		for _, night := range []struct{ cron, from string }{{"30 2 * * *", "2090-03-12T04:45:00Z"}, {"30 1 * * *", "2090-11-05T04:45:00Z"}} {
			r.travelTo(night.from)
			schedule := hourly()
			schedule.Every, schedule.Cron, schedule.TimeZone = 0, night.cron, "America/New_York"
			r.setSchedule(schedule)
			for _, process := range []*rig{r, peer, r, peer} {
				r.advance(time.Hour)
				process.fireDue()
			}
		}
		// 03:00 in summer time, and the first 01:30.
		expect.Equal(t, "ticks", r.ticksEnqueued(), []string{"2090-03-12T07:00:00Z", "2090-11-05T05:30:00Z"})
	})
}

func TestOneRunIsMadeUpAfterDowntime(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		first := r.setSchedule(hourly()).NextAt
		r.advance(100*time.Hour + 30*time.Minute)
		restarted := hourly(onelane.WithPriority(1))
		expect.Equal(t, "the next tick, once set again", r.setSchedule(restarted).NextAt, first)
		r.fireDue()
		r.fireDue()
		expect.Equal(t, "ticks", r.ticksEnqueued(), []string{first.Add(99 * time.Hour).Format(time.RFC3339Nano)})
		expect.Equal(t, "the next tick", r.schedule().NextAt, first.Add(100*time.Hour))

		restarted.Every = 3 * time.Hour
		changed := r.setSchedule(restarted)
		expect.Equal(t, "ticks so far", changed.Ticks, 1)
		expect.Equal(t, "hours to the tick of the new interval", changed.NextAt.Sub(first).Truncate(time.Hour), 102*time.Hour)
	})
}

func TestRefusedTicksAreShownAndLaterOnesFire(t *testing.T) {
	for outcome, option := range map[string]onelane.Option{
		"duplicate": onelane.WithDedup(onelane.Dedup{ID: "d"}), "key_busy": onelane.WithExclusive(), "lane_full": onelane.WithPriority(0),
	} {
		t.Run(outcome, func(t *testing.T) {
			onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
				r.ok(r.UpdateQueue(r.ctx, "ticks", onelane.QueuePatch{KeyPolicy: onelane.PolicyPatch{MaxBacklog: onelane.Set(1)}}))
				r.setSchedule(hourly(onelane.WithKey("k"), option))
				var ticks []onelane.ScheduleTick
				for range 4 {
					r.advance(time.Hour)
					r.fireDue()
					ticks = append(ticks, r.schedule().Last)
				}
				want := onelane.ScheduleTick{At: ticks[0].At.Add(3 * time.Hour), Outcome: outcome, Skipped: true}
				if outcome != "lane_full" {
					want.JobID = ticks[0].JobID
				}
				expect.Equal(t, "the last tick", ticks[3], want)

				r.drain(onelane.WorkerConfig{Queues: []string{"ticks"}}, succeed)
				r.advance(time.Hour)
				r.fireDue()
				info := r.schedule()
				expect.Equal(t, "ticks, skipped ticks and jobs", []int64{info.Ticks, info.Skipped, int64(len(r.ticksEnqueued()))}, []int64{5, 3, 2})
				expect.Equal(t, "events", r.outcomes(onelane.EventScheduleTick), []string{"created", outcome, outcome, outcome, "created"})
				expect.Equal(t, "the event's kind", r.observed(onelane.EventScheduleTick)[1].Kind, "s")
				expect.Equal(t, "a warning", strings.Contains(r.logs.String(), "skipped a tick"), true)
			})
		})
	}
}

func TestARunningWorkerFiresNewSchedulesAcrossAnOutage(t *testing.T) {
	inFakeTimeWith(t, onelane.Config{OutageWindow: time.Millisecond}, func(t *testing.T, r *rig) {
		var ran trace
		r.work(onelane.WorkerConfig{Queues: []string{"ticks"}}, ran.record)
		r.store.on("Enqueue", unreachable)
		r.peer().setSchedule(hourly())
		r.advance(time.Hour)
		testenv.Eventually(t, "the tick to fail", func() bool { return strings.Contains(r.logs.String(), "cannot fire a schedule") })
		expect.Equal(t, "ticks recorded", r.schedule().Ticks, 0)
		r.store.heal()
		r.awaitEvent(onelane.EventScheduleTick, "created")
		r.advance(time.Hour)
		testenv.Eventually(t, "two jobs to run", func() bool { return len(ran.list()) == 2 })
	})
}

func TestAnUnreadableScheduleStopsNoOther(t *testing.T) {
	onEachStore(t, onelane.Config{}, func(t *testing.T, r *rig) {
		for name, value := range map[string]string{"damaged": "{", "newer": fmt.Sprintf(`{"format": %d}`, store.Format+1)} {
			_, err := calls.Write(r.ctx, bridge.EngineOf(r.Client).Caller, func(ctx context.Context, s store.Store, c store.Call) (bool, error) {
				return s.SwapRecord(ctx, c, store.Record{Name: "schedule/" + name, Value: []byte(value)})
			})
			r.ok(err)
		}
		r.setSchedule(hourly())
		r.advance(time.Hour)
		r.fireDue()
		expect.Equal(t, "jobs", len(r.ticksEnqueued()), 1)

		_, err := r.Schedules(r.ctx)
		expect.Equal(t, "the error", fmt.Sprint(err), "schedule damaged: its record is damaged")
		r.ok(r.DeleteSchedule(r.ctx, "damaged"))
		r.is(r.DeleteSchedule(r.ctx, "newer"), onelane.ErrNewerFormat)
	})
}

func TestSummaryCountsWhatHappened(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{SummaryEvery: time.Second})
	for _, want := range []string{"enqueued.created=1\n", "enqueued.duplicate=1\n"} {
		r.add("a", onelane.WithRequestID("r"))
		testenv.Eventually(t, want, func() bool { return strings.Contains(r.logs.String(), "msg=summary period=1s "+want) })
	}
	r.fireDue()
	testenv.Eventually(t, "the job", func() bool { return strings.Contains(r.logs.String(), " longest_job=") })
	expect.Equal(t, "what the observer saw", r.outcomes(onelane.EventEnqueued), []string{"created", "duplicate"})
}

func TestAScheduleThatIsNotDueCostsNoCommit(t *testing.T) {
	t.Parallel()
	r := onSQLite(t, onelane.Config{})
	r.setSchedule(onelane.Schedule{Name: "s", Every: 1000 * time.Hour, Job: hourly().Job})
	r.fireDue() // registers the worker's queue
	file, err := r.byHand().Conn(r.ctx)
	r.ok(err)
	defer file.Close()
	version := func() (version int) {
		r.ok(file.QueryRowContext(r.ctx, "PRAGMA data_version").Scan(&version))
		return version
	}
	before := version()
	r.fireDue()
	expect.Equal(t, "the file's version", version(), before)
}
