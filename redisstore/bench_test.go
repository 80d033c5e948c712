package redisstore

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testenv"
)

// BenchmarkDrain reports what the exchange script costs Redis for each job.
func BenchmarkDrain(b *testing.B) {
	for _, shape := range []struct{ keys, batch, retained int }{{0, 250, 0}, {1000, 250, 0}, {1000, 250, 1e6}, {1, 1, 0}} {
		b.Run(fmt.Sprintf("keys=%d/batch=%d/retained=%d", shape.keys, shape.batch, shape.retained), func(b *testing.B) {
			s, ctx := openBackend(b, testenv.StartRedis(b).URL()), b.Context()
			p, call := store.Partition{Queue: "bench"}, store.Call{Sender: "bench"}
			next := func() store.Call { call.Seq++; return call }
			must(b, s.Configure(ctx, next(), p, []string{""}, store.Fields{store.DoneCount: strconv.Itoa(shape.retained)}))
			for n := 0; n < b.N; {
				jobs := make([]store.NewJob, min(store.MaxBatch, b.N-n))
				for i := range jobs {
					jobs[i].Body = make([]byte, 110)
					if n++; shape.keys > 0 {
						jobs[i].Key = "key:" + strconv.Itoa(n%shape.keys)
					}
				}
				_, err := s.Enqueue(ctx, next(), p, jobs, time.Hour)
				must(b, err)
			}

			before := cpuSeconds(b, s)
			b.ResetTimer()
			var outcomes []store.Outcome
			for done := 0; done < b.N; {
				reply, err := s.Exchange(ctx, next(), p, outcomes, store.Want{Max: shape.batch, Lease: time.Minute, Worker: "host:1234"})
				must(b, err)
				done, outcomes = done+len(outcomes), outcomes[:0]
				for _, job := range reply.Claimed {
					outcomes = append(outcomes, store.Outcome{ID: job.ID, Fence: job.Fence, Key: job.Key, Verdict: store.Complete})
				}
			}
			b.ReportMetric((cpuSeconds(b, s)-before)*1e6/float64(b.N), "redis-µs/job")
		})
	}
}

func cpuSeconds(b *testing.B, s *backend) float64 {
	info, err := readInfo(b.Context(), s.rdb)
	must(b, err)
	user, _ := strconv.ParseFloat(info["used_cpu_user"], 64)
	system, _ := strconv.ParseFloat(info["used_cpu_sys"], 64)
	return user + system
}
