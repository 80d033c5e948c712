package transfer

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/onelane-go/onelane/internal/disksort"
	"github.com/onelane-go/onelane/internal/engine/exportfile"
)

// sortBytes is how much of what is sorted is in memory.
const sortBytes = 16 << 20

// Export reads the store twice. If both readings agree, they are the store as it was at
// one instant between them, and only then does it write anything. report may not be nil.
func (t *Transfers) Export(ctx context.Context, to io.Writer, report func(Progress)) (Summary, error) {
	jobs, err := t.bringToRest(ctx)
	if err != nil {
		return Summary{}, err
	}
	sorter := disksort.New(sortBytes)
	defer sorter.Close()
	first, err := t.read(ctx, newMeter("read", jobs, report), sorter.Add)
	if err != nil {
		return Summary{}, err
	}
	second, err := t.read(ctx, newMeter("verify", first.meter.Done, report), func(string, []byte) error { return nil })
	if err != nil {
		return Summary{}, err
	}
	for _, subject := range slices.Concat(slices.Sorted(maps.Keys(first.sums)), slices.Sorted(maps.Keys(second.sums))) {
		if first.sums[subject] != second.sums[subject] {
			return Summary{}, errChanged(subject)
		}
	}
	end, err := t.write(ctx, to, sorter, newMeter("write", first.meter.Done, report))
	return Summary{Queues: first.queueCount, Jobs: first.meter.Done, Checksum: end.SHA256}, err
}

func (t *Transfers) write(ctx context.Context, to io.Writer, sorter *disksort.Sorter, written *meter) (end exportfile.End, err error) {
	now, err := t.caller.Now(ctx)
	if err != nil {
		return end, err
	}
	file, err := exportfile.NewWriter(to, now)
	if err != nil {
		return end, err
	}
	err = sorter.Each(func(text []byte) error {
		if exportfile.IsJob(text) {
			written.count()
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return file.Add(text)
	})
	if err != nil {
		return end, err
	}
	return file.Finish()
}
