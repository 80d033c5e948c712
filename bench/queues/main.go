// Command queues measures the job queue beside asynq on one Redis, which it
// starts on loopback, and on SQLite beside a table that commits every operation.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/pprof"
	"text/tabwriter"

	"github.com/redis/go-redis/v9"

	"github.com/onelane-go/onelane/bench/internal/rig"
)

var (
	jobs    = flag.Int("jobs", 100_000, "jobs in each run")
	runs    = flag.Int("runs", 3, "runs of each measure; the median is shown")
	only    = flag.String("only", "", "run only the measures that match this `regexp`")
	profile = flag.String("cpuprofile", "", "write a CPU profile to this `file`")
)

// reading is what one run gives.
type reading struct {
	rate     float64 // jobs a second
	redisCPU float64 // µs a job
	bytes    float64 // of Redis memory, for each waiting job
}

type measure struct {
	name string
	run  func(context.Context) (reading, error)
	// versus names the measure that its rate is compared with.
	versus string
}

func main() {
	flag.Parse()
	rig.Main(run)
}

func run(ctx context.Context) error {
	chosen, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	server, err := rig.StartRedis(ctx)
	if err != nil {
		return err
	}
	defer server.Stop()
	r := redisRig{redis.NewClient(&redis.Options{Addr: server.Addr.String()})}
	defer r.Close()
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	measures := r.measures()
	readings := map[string][]reading{}
	for range *runs { // interleaved, so that a busy moment costs all alike
		for _, m := range measures {
			if !chosen.MatchString(m.name) {
				continue
			}
			runtime.GC()
			got, err := m.run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
			readings[m.name] = append(readings[m.name], got)
		}
	}
	return report(measures, readings)
}

func (r redisRig) measures() []measure {
	const drain, enqueue, plain = "asynq: drain, no keys", "asynq: enqueue, 64 callers", "sqlite: a commit per operation"
	return []measure{
		{drain, r.asynqDrain, ""},
		{"onelane: drain, no keys", r.drain(workload{jobs: *jobs}), drain},
		{"onelane: drain, 1,000 keys", r.drain(workload{jobs: *jobs, keys: 1000}), drain},
		{"onelane: drain, 1,000 keys, retained", r.drain(workload{jobs: *jobs, keys: 1000, retain: true}), drain},
		{"onelane: drain, one key", r.drain(workload{jobs: *jobs / 10, keys: 1}), ""},
		{enqueue, r.asynqEnqueue, ""},
		{"onelane: enqueue, 64 callers", r.enqueue(64, 1), enqueue},
		{"onelane: enqueue, batches of 100", r.enqueue(4, 100), enqueue},
		{plain, plainSQLite, ""},
		{"sqlite: onelane, no keys", wholeJobs(workload{jobs: *jobs, retain: true}), plain},
		{"sqlite: onelane, 1,000 keys", wholeJobs(workload{jobs: *jobs, keys: 1000, retain: true}), plain},
	}
}

func report(measures []measure, readings map[string][]reading) error {
	median := func(name string, of func(reading) float64) float64 {
		values := []float64{}
		for _, r := range readings[name] {
			values = append(values, of(r))
		}
		if len(values) == 0 {
			return 0
		}
		return rig.Median(values)
	}
	cell := func(format string, value float64) string {
		if value == 0 {
			return ""
		}
		return fmt.Sprintf(format, value)
	}
	rate := func(r reading) float64 { return r.rate }

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "median of %d\tjobs/s\tratio\tRedis µs/job\tbytes/waiting job\n", *runs)
	for _, m := range measures {
		if len(readings[m.name]) == 0 {
			continue
		}
		var ratio float64
		if peer := median(m.versus, rate); peer > 0 {
			ratio = median(m.name, rate) / peer
		}
		fmt.Fprintf(table, "%s\t%.0f\t%s\t%s\t%s\n", m.name, median(m.name, rate), cell("%.1f", ratio),
			cell("%.1f", median(m.name, func(r reading) float64 { return r.redisCPU })),
			cell("%.0f", median(m.name, func(r reading) float64 { return r.bytes })))
	}
	return table.Flush()
}
