package jobs

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"strconv"
	"sync/atomic"

	"github.com/onelane-go/onelane/internal/engine/calls"
	"github.com/onelane-go/onelane/internal/store"
)

// repeatable is a request that another process may send again.
type repeatable struct {
	calls.Numbered
	checksum uint32
	// enqueues counts those made for it, of which middleware may make several.
	enqueues atomic.Int64
}

type repeatableKey struct{}

// Repeatable makes Enqueue, under the returned context, answer a repeat of the request
// as it answered the first, in any process. The checksum is of the request's jobs.
func Repeatable(ctx context.Context, request calls.Numbered, checksum uint32) context.Context {
	return context.WithValue(ctx, repeatableKey{}, &repeatable{Numbered: request, checksum: checksum})
}

// sending is how the batches of one Enqueue reach the store.
type sending struct {
	*Jobs
	// request is nil unless it is repeatable. Its batches then share no call with others.
	request *repeatable
	purpose string
	// turn places the jobs that nothing ties to a partition.
	turn int
}

func (j *Jobs) newSending(ctx context.Context) sending {
	request, ok := ctx.Value(repeatableKey{}).(*repeatable)
	if !ok {
		return sending{Jobs: j, turn: rand.IntN(store.MaxPartitions << 16)}
	}
	return sending{j, request, "enqueue " + strconv.FormatInt(request.enqueues.Add(1), 10), int(request.checksum>>16) + int(request.Seq&0xffff)}
}

// submit enqueues the nth batch for a partition.
func (s sending) submit(ctx context.Context, p store.Partition, nth int, entries []*Entry) ([]store.Answer, error) {
	jobs := make([]store.NewJob, len(entries))
	for i, entry := range entries {
		jobs[i] = entry.Job
	}
	if s.request == nil {
		return s.merger(p).submit(ctx, jobs)
	}
	var places []byte
	for _, entry := range entries {
		places = binary.AppendUvarint(places, uint64(entry.index))
	}
	call := s.request.Call(s.purpose, nth, crc32.Update(s.request.checksum, crc32.IEEETable, places))
	answers, err := calls.Read(ctx, s.caller, func(ctx context.Context, full store.Store) ([]store.Answer, error) {
		return full.Enqueue(ctx, call, p, jobs, s.caller.RequestWindow)
	})
	if err == nil && len(answers) != len(jobs) {
		err = store.ErrSuperseded
	}
	return answers, s.request.Explain(err)
}
