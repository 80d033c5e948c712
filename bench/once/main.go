//go:build unix

// Command once measures exactly-once effects on a PostgreSQL of its own: in
// batches, beside one at a time. Each effect is fenced, and adds a scan to an
// order's counter. After every trial the audit must find that they add up.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/onelane-go/onelane/bench/internal/rig"
	"github.com/onelane-go/onelane/once"
)

var (
	size   = flag.Int("size", 500, "effects in a batch")
	rounds = flag.Int("rounds", 5, "trials of each kind, of which the median counts")
	length = flag.Duration("time", 2*time.Second, "the length of a trial")
)

var shapes = []shape{
	{name: "one order, one caller", callers: 1, orders: 1},
	{name: "500 orders, one caller", callers: 1, orders: 500},
	{name: "8 orders, a caller each", callers: 8, orders: 1},
}

func main() {
	flag.Parse()
	rig.Main(run)
}

func run(ctx context.Context) error {
	if *size < 1 || *size > once.MaxBatch || *rounds < 1 || *length <= 0 {
		return errors.New("needs a size from 1 to 1000, a round, and some time")
	}
	server, err := rig.StartPostgres(ctx)
	if err != nil {
		return err
	}
	defer server.Stop()
	db, err := sql.Open("pgx", server.URL)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxIdleConns(8)

	fmt.Printf("Effects a second on PostgreSQL, every commit synced: medians of %d trials of %v\n\n", *rounds, *length)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "\tone at a time\tbatches of %d\tratio\n", *size)
	for _, s := range shapes {
		var alone, batched []float64
		for range *rounds {
			aloneRate, aloneErr := s.trial(ctx, db, countEach, 1)
			batchedRate, batchedErr := s.trial(ctx, db, countTogether, *size)
			if err := errors.Join(aloneErr, batchedErr); err != nil {
				return err
			}
			alone, batched = append(alone, aloneRate), append(batched, batchedRate)
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.0f\t%.1f\n", s.name, rig.Median(alone), rig.Median(batched), rig.Median(batched)/rig.Median(alone))
	}
	return nil
}
