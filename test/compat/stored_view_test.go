package compat

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/testkit/expect"
)

// view is all that the public API shows of a store, under names such as "job done".
type view map[string]any

func lookAtQueues(t *testing.T, client *onelane.Client) view {
	t.Helper()
	ctx, v := t.Context(), view{}
	queues, err := client.Queues(ctx)
	expect.OK(t, err)
	for _, queue := range queues {
		v["queue "+queue.Name] = queue
		for job, err := range client.Jobs(ctx, onelane.JobFilter{Queue: queue.Name}) {
			expect.OK(t, err)
			v["job "+job.Kind] = job
		}
		for key, err := range client.Keys(ctx, queue.Name) {
			expect.OK(t, err)
			v["key "+queue.Name+" "+key.Key] = key
		}
	}
	return v
}

// look returns what the first release could show.
func look(t *testing.T, client *onelane.Client) view {
	t.Helper()
	ctx, v := t.Context(), lookAtQueues(t, client)
	schedules, err := client.Schedules(ctx)
	expect.OK(t, err)
	for _, schedule := range schedules {
		v["schedule "+schedule.Name] = schedule
	}
	for lock, err := range client.Locks(ctx) {
		expect.OK(t, err)
		v["lock "+lock.Key] = lock
	}
	admin, err := gate.NewAdmin(client, gateConfig.Name)
	expect.OK(t, err)
	v["gate"], err = admin.Info(ctx)
	expect.OK(t, err)
	for key, err := range admin.Keys(ctx) {
		expect.OK(t, err)
		v["gate key "+key.Key] = key
	}
	return v
}

// lookFurther adds what the first release could not show.
func lookFurther(t *testing.T, client *onelane.Client) view {
	t.Helper()
	ctx, v := t.Context(), look(t, client)
	var err error
	for _, item := range maps.Clone(v) {
		switch item := item.(type) {
		case onelane.JobInfo:
			v.addTies(t, client, item)
		case onelane.QueueInfo:
			for _, since := range []time.Duration{3 * time.Hour, 2 * day} { // the records of minutes, and those of hours
				history, err := client.History(ctx, item.Name, onelane.HistoryFilter{Since: since, Step: time.Hour})
				expect.OK(t, err)
				history.Points = slices.DeleteFunc(history.Points, func(p onelane.HistoryPoint) bool { return p.HistoryCounts == onelane.HistoryCounts{} })
				v[fmt.Sprint("history ", item.Name, " ", since)] = history
			}
		}
	}
	v["patterns"], err = client.QueuePatterns(ctx)
	expect.OK(t, err)
	for worker, err := range client.Workers(ctx, onelane.WorkerFilter{}) {
		expect.OK(t, err)
		v["worker "+worker.ID] = worker
	}
	admin, err := gate.NewAdmin(client, meteredGate.Name)
	expect.OK(t, err)
	for key, err := range admin.Keys(ctx) {
		expect.OK(t, err)
		v["account "+key.Key], v["budgets "+key.Key] = key, key.Budgets()
	}
	return v
}

func (v view) addTies(t *testing.T, client *onelane.Client, job onelane.JobInfo) {
	ctx := t.Context()
	if _, isNew := fates[job.Kind]; !isNew {
		return
	}
	var errs [5]error
	v["logs "+job.Kind], errs[0] = client.Logs(ctx, job.ID)
	v["steps "+job.Kind], errs[1] = client.Steps(ctx, job.ID)
	if job.Blocked || job.Kind == "parent" {
		v["flow "+job.Kind], errs[2] = client.Flow(ctx, job.ID)
	}
	if job.ThenOf != "" {
		v["group "+job.Kind], errs[3] = client.Group(ctx, job.ThenOf)
		v["members "+job.Kind], errs[4] = client.ListMembers(ctx, job.ThenOf, onelane.Page{})
	}
	expect.OK(t, errors.Join(errs[:]...))
}

func (v view) job(t *testing.T, kind string) onelane.JobInfo {
	t.Helper()
	job, ok := v["job "+kind].(onelane.JobInfo)
	if !ok {
		t.Fatalf("the job %s is gone", kind)
	}
	return job
}

// stateOf is empty for a job that does not exist.
func (v view) stateOf(kind string) onelane.State {
	job, _ := v["job "+kind].(onelane.JobInfo)
	return job.State
}

// lines has each name, a tab, and the JSON of its value.
func (v view) lines(t *testing.T) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(v)) {
		data, err := json.Marshal(v[name])
		expect.OK(t, err)
		fmt.Fprintf(&text, "%s\t%s\n", name, data)
	}
	return text.String()
}

// facts flattens lines to one fact for each field, so that a later release may show more fields.
func facts(t *testing.T, lines string) (facts []string) {
	var flatten func(path string, value any)
	flatten = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, field := range value {
				flatten(path+"."+name, field)
			}
		case []any:
			for i, item := range value {
				flatten(fmt.Sprintf("%s[%d]", path, i), item)
			}
		case string:
			if at, err := time.Parse(time.RFC3339Nano, value); err == nil {
				value = at.UTC().Format(time.RFC3339Nano)
			}
			facts = append(facts, fmt.Sprintf("%s = %q", path, value))
		default:
			facts = append(facts, fmt.Sprintf("%s = %v", path, value))
		}
	}
	for line := range strings.Lines(lines) {
		name, data, _ := strings.Cut(line, "\t")
		decoder := json.NewDecoder(strings.NewReader(data))
		decoder.UseNumber()
		var value any
		expect.OK(t, decoder.Decode(&value))
		flatten(name, value)
	}
	slices.Sort(facts)
	return facts
}
