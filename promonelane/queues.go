package promonelane

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/onelane-go/onelane"
)

// readPatience lets a scrape deliver the other metrics within Prometheus's usual 10 s.
const readPatience = 4 * time.Second

var (
	storeUpDesc = prometheus.NewDesc(prefix+"store_up", "Whether the store's queues could be read for this scrape.", nil, nil)
	jobsDesc    = prometheus.NewDesc(prefix+"jobs", "Jobs in the store.", []string{"queue", "state"}, nil)
	oldestDesc  = prometheus.NewDesc(prefix+"oldest_waiting_seconds", "How long the oldest job that is next in line has been due.", []string{"queue"}, nil)
)

// WatchQueues adds the gauges onelane_jobs, onelane_oldest_waiting_seconds and
// onelane_store_up, which are read from the client's store at each scrape.
// Every process on one store reports the same figures.
func (m *Metrics) WatchQueues(client *onelane.Client) { m.client.Store(client) }

func (m *Metrics) collectQueues(metrics chan<- prometheus.Metric) {
	client := m.client.Load()
	if client == nil {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	queues, err, _ := m.readings.Do("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), readPatience)
		defer cancel()
		return client.Queues(ctx)
	})
	switch {
	case errors.Is(err, errors.ErrUnsupported): // the store keeps only locks
		return
	case err != nil:
		gauge(storeUpDesc, 0)
		return
	}
	gauge(storeUpDesc, 1)
	for label, queue := range m.byLabel(queues.([]onelane.QueueInfo)) {
		gauge(oldestDesc, queue.OldestWaiting.Seconds(), label)
		for state, count := range queue.Counts {
			gauge(jobsDesc, float64(count), label, string(state))
		}
	}
}

// byLabel adds up the queues that share a label.
func (m *Metrics) byLabel(queues []onelane.QueueInfo) map[string]*onelane.QueueInfo {
	sums := map[string]*onelane.QueueInfo{}
	for _, queue := range queues {
		label := m.queues.label(queue.Name)
		sum := sums[label]
		if sum == nil {
			sum = &onelane.QueueInfo{Counts: map[onelane.State]int64{}}
			sums[label] = sum
		}
		sum.OldestWaiting = max(sum.OldestWaiting, queue.OldestWaiting)
		for state, count := range queue.Counts {
			sum.Counts[state] += count
		}
	}
	return sums
}
