// Command locks measures locks beside redsync on one Redis, which it starts on
// loopback. Every contender has its own client, as separate processes would.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"text/tabwriter"
	"time"

	"github.com/onelane-go/onelane/bench/internal/rig"
)

var (
	length     = flag.Duration("time", 2*time.Second, "the length of each run")
	runs       = flag.Int("runs", 3, "runs of each measure; the median is shown")
	contenders = flag.Int("contenders", 16, "clients that want the one key")
)

// retryDelays are the settings at which redsync is tried.
var retryDelays = []time.Duration{0, 100 * time.Microsecond, 300 * time.Microsecond, time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond}

type measure struct {
	name       string
	connect    connector
	contenders int
	readings   []reading
}

func (m *measure) median(of func(reading) float64) float64 {
	values := make([]float64, len(m.readings))
	for i, r := range m.readings {
		values[i] = of(r)
	}
	return rig.Median(values)
}

func (m *measure) locks() float64 { return m.median(func(r reading) float64 { return r.locks }) }

func (m *measure) handOffs() float64 { return m.median(func(r reading) float64 { return r.handOffs }) }

func main() {
	flag.Parse()
	rig.Main(run)
}

func run(ctx context.Context) error {
	if *runs < 1 || *contenders < 2 || *length <= 0 {
		return errors.New("need at least 1 run and 2 contenders, and a time above 0")
	}
	server, err := rig.StartRedis(ctx)
	if err != nil {
		return err
	}
	defer server.Stop()

	crowd := fmt.Sprintf(", %d contenders", *contenders)
	peerAlone := &measure{name: "redsync, alone", connect: connectRedsync(0), contenders: 1}
	alone := &measure{name: "onelane, alone", connect: connectOnelane, contenders: 1}
	contended := &measure{name: "onelane" + crowd, connect: connectOnelane, contenders: *contenders}
	var peers []*measure
	for _, delay := range retryDelays {
		peers = append(peers, &measure{name: fmt.Sprint("redsync", crowd, ", retry ", delay), connect: connectRedsync(delay), contenders: *contenders})
	}
	measures := append([]*measure{peerAlone, alone, contended}, peers...)
	for range *runs { // interleaved, so that a busy moment costs all alike
		for _, m := range measures {
			runtime.GC()
			got, err := contend(ctx, server.Addr.String(), m.connect, m.contenders, *length)
			if err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
			m.readings = append(m.readings, got)
		}
	}

	if err := report(measures); err != nil {
		return err
	}
	best := peers[0]
	for _, peer := range peers {
		if peer.handOffs() > best.handOffs() {
			best = peer
		}
	}
	fmt.Printf("\nhand-offs: %.2f times the best of redsync (%s)\n", contended.handOffs()/best.handOffs(), best.name)
	fmt.Printf("uncontended: %.2f times redsync\n", alone.locks()/peerAlone.locks())
	return nil
}

func report(measures []*measure) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "median of %d\tlocks/s\thand-offs/s\tlongest wait, ms\n", *runs)
	for _, m := range measures {
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.1f\n", m.name, m.locks(), m.handOffs(), m.median(func(r reading) float64 { return r.longestWait.Seconds() * 1000 }))
	}
	return table.Flush()
}
