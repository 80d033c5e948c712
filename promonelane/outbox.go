package promonelane

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/wire"
	"github.com/onelane-go/onelane/outbox"
)

// storesOutbox labels the one in the database of the store itself.
const storesOutbox = "store"

var (
	outboxUpDesc     = prometheus.NewDesc(prefix+"outbox_up", "Whether the outbox could be read for this scrape, and feeds this store.", []string{"outbox"}, nil)
	outboxRowsDesc   = prometheus.NewDesc(prefix+"outbox_rows", "Rows in the outbox.", []string{"outbox", "state"}, nil)
	outboxOldestDesc = prometheus.NewDesc(prefix+"outbox_oldest_waiting_seconds", "How long ago the oldest row that has yet to be relayed was written.", []string{"outbox"}, nil)
)

// WatchOutbox adds the gauges onelane_outbox_rows, onelane_outbox_oldest_waiting_seconds and onelane_outbox_up,
// which are read at each scrape. An outbox in the database of the store itself needs only [Metrics.WatchQueues].
func (m *Metrics) WatchOutbox(box *outbox.Outbox) { m.outbox.Store((*relay.Outbox)(box)) }

func (m *Metrics) collectOutbox(metrics chan<- prometheus.Metric) {
	m.collectOutboxAs(metrics, "given", m.outbox.Load())
	m.collectOutboxAs(metrics, storesOutbox, m.ownOutbox.Load())
}

func (m *Metrics) collectOutboxAs(metrics chan<- prometheus.Metric, label string, box *relay.Outbox) {
	if box == nil {
		return
	}
	shared, err, _ := m.readings.Do("outbox "+label, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), readPatience)
		defer cancel()
		if err := box.Rows().Check(ctx); err != nil {
			return wire.OutboxStats{}, err
		}
		return box.Stats(ctx)
	})
	if label == storesOutbox && errors.Is(err, relay.ErrNoTables) {
		return
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{label}, labels...)...)
	}
	stats, up := shared.(wire.OutboxStats), 0.0
	if err == nil && !stats.OtherStore {
		up = 1
	}
	gauge(outboxUpDesc, up)
	if err == nil {
		gauge(outboxRowsDesc, float64(stats.Waiting), "waiting")
		gauge(outboxRowsDesc, float64(stats.SetAside), "set_aside")
		gauge(outboxOldestDesc, time.Duration(stats.OldestWaiting).Seconds())
	}
}
