package storetest

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/onelane-go/onelane/internal/store"
)

// playedKeys are few, so that jobs meet.
var playedKeys = []string{"a", "b", "{é} c"}

// dealer draws the arguments of random operations. Each game leaves some
// features out, so that the others are played more deeply.
type dealer struct {
	t                           *rapid.T
	ids, delays, expiry, ranks  bool
	paces, retention, queueWide bool
	keys                        []string

	// A plain game keeps lanes busy with jobs that have no options and mostly
	// complete, which a store may take a short way.
	plain bool
}

func newDealer(t *rapid.T) dealer {
	d := dealer{t: t}
	for _, feature := range []*bool{&d.ids, &d.delays, &d.expiry, &d.ranks, &d.paces, &d.retention, &d.queueWide} {
		*feature = d.oneIn(2)
	}
	d.keys = playedKeys[:d.between(1, len(playedKeys))]
	if d.oneIn(3) {
		return dealer{t: t, plain: true, ranks: d.ranks, retention: d.retention, keys: d.keys}
	}
	return d
}

// between draws evenly, where rapid's integers favour their bounds.
func (d dealer) between(least, most int) int {
	count := uint64(most - least + 1)
	return least + int(evenBits.Draw(d.t, "n")%count)
}

var evenBits = rapid.Custom(func(t *rapid.T) (n uint64) {
	for range 7 {
		if n <<= 1; bit.Draw(t, "bit") {
			n++
		}
	}
	return n
})

var bit = rapid.Bool()

// oneIn shrinks to false.
func (d dealer) oneIn(n int) bool { return d.between(1, n) == n }

func pick[T any](d dealer, choices ...T) T { return choices[d.between(0, len(choices)-1)] }

func several[T any](d dealer, least, most int, draw func() T) []T {
	items := make([]T, d.between(least, most))
	for i := range items {
		items[i] = draw()
	}
	return items
}

func (d dealer) seconds() time.Duration { return pick(d, second, 2*second, 4*second) }

func (d dealer) maybeText() []byte { return pick(d, nil, []byte("x"), []byte("y")) }

func (d dealer) largestBatch() int {
	if d.plain {
		return 8
	}
	return 4
}

func (d dealer) job(now time.Time) store.NewJob {
	j := job(pick(d, "p", "q"))
	if !d.oneIn(4) {
		j.Key, j.Exclusive = pick(d, d.keys...), !d.plain && d.oneIn(8)
	}
	if d.ranks {
		j.Priority = pick(d, 0, 0, 1, -1)
	}
	if d.delays && d.oneIn(2) {
		j = pick(d, j.delay(d.seconds()), j.runAt(now.Add(d.seconds()-2*second)), j.held())
	}
	if d.expiry && d.oneIn(2) {
		j.ExpiresIn = d.seconds()
	}
	if d.ids {
		j = d.withIDs(j)
	}
	return j.NewJob
}

func (d dealer) withIDs(j draft) draft {
	j.RequestID = pick(d, "", "", "r1", "r2")
	switch id := pick(d, "d1", "d1", "d2"); {
	case d.oneIn(3):
		return j
	case j.Key != "" && !j.Exclusive && !j.Held && d.oneIn(2):
		return j.debounce(id, pick(d, 0, second, 6*second)).maxWait(pick(d, 0, 6*second, 7*second))
	default:
		return pick(d, j.unique(id), j.throttle(id, d.seconds()))
	}
}

func (d dealer) outcome(j store.Job) store.Outcome {
	attempt := store.Claimed{ID: j.ID, Spec: j.Spec, Fence: j.Fence}
	if d.plain && !d.oneIn(4) {
		return ending(attempt, store.Complete)
	}
	o := ending(attempt, pick(d, append(verdicts, store.Complete, store.Fail)...))
	o.Progress = d.maybeText()
	switch o.Verdict {
	case store.Complete:
		o.Result = d.maybeText()
	case store.Backoff, store.Snooze, store.Unhandled:
		o.Delay = pick(d, 0, second, 3*second)
	}
	return o
}

func (d dealer) query() store.Query {
	query := pick(d, append(stateListings, store.Query{Key: pick(d, d.keys...)})...)
	if d.oneIn(2) {
		query = store.Query{Finished: true, State: pick(d, 0, store.Done, store.Failed, store.Cancelled), Key: pick(d, "", d.keys[0])}
	}
	query.Limit = d.between(1, 3)
	return query
}

// firstPatch sets the policies that a game would otherwise seldom live under for long.
func (d dealer) firstPatch() store.Fields {
	if d.plain {
		return d.field(store.Halt, "", "1")
	}
	patch := store.Fields{store.Halt: pick(d, "", "1"), store.Concurrency: pick(d, "", "", "2", "3")}
	for range d.between(0, 4) {
		patch = patch.Patched(d.queuePatch())
	}
	return patch.Patched(store.Fields{store.Paused: "", store.QueuePaused: ""})
}

// patch draws a change to the queue or to some keys.
func (d dealer) patch() (keys []string, patch store.Fields) {
	if d.oneIn(2) {
		return several(d, 1, 2, func() string { return pick(d, d.keys...) }), d.keyPatch()
	}
	return []string{queue}, d.queuePatch()
}

func (d dealer) field(field store.Field, values ...string) store.Fields {
	return store.Fields{field: pick(d, values...)}
}

func (d dealer) keyPatch() store.Fields {
	return pick(d, d.field(store.Concurrency, "", "1", "2", "3"), d.field(store.Halt, "1", "1", "0", ""),
		d.field(store.Paused, "", "0", "1"), d.field(store.MaxBacklog, "", "0", "3"))
}

func (d dealer) queuePatch() store.Fields {
	switch {
	case d.retention && d.oneIn(3):
		return pick(d, d.field(pick(d, store.DoneAge, store.FailedAge), "", "0", micros(3*second)),
			d.field(pick(d, store.DoneCount, store.FailedCount), "", "0", "1", "2"))
	case d.queueWide && d.oneIn(2):
		return pick(d, d.field(store.QueuePaused, "", "0", "1"), d.field(store.QueueConcurrency, "1", "3", ""))
	case d.oneIn(8):
		return d.field(store.KeyHistory, "1", "")
	}
	return d.keyPatch()
}

// pacing says where a game is paced, and by what.
type pacing struct {
	key                       string // the queue, or one key
	rated, gapped, queueRated bool
	swept                     bool // since it was set
}

func (d dealer) newPacing() pacing {
	return pacing{key: pick(d, queue, d.keys[0]), rated: d.oneIn(2), gapped: d.oneIn(2), queueRated: d.queueWide && d.oneIn(2)}
}

// tuning draws values for a pacing. The contract does not say how much history
// a store keeps beyond what counts, so none may come to count again: the window
// is fixed, and so is the gap once a sweep may have dropped its beginning.
func (d dealer) tuning(p pacing) store.Fields {
	var patch store.Fields
	if p.rated {
		patch = rate(d.between(1, 3), 4*second)
	}
	if p.gapped && !p.swept {
		patch = patch.Patched(gap(pick(d, second, 2*second), pick(d, 0, 3*second)))
	}
	return patch
}

// describe spells arguments for the log of a failing game, without their zero fields.
func describe[T any](items []T) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString("\n\t")
		describeValue(&text, "", reflect.ValueOf(item))
	}
	return text.String()
}

func describeValue(text *strings.Builder, name string, v reflect.Value) {
	if v.IsZero() || name == "Digest" {
		return
	}
	switch value := v.Interface().(type) {
	case store.ID:
		fmt.Fprintf(text, "job %d ", value.Seq())
	case []byte:
		fmt.Fprintf(text, "%s=%s ", name, value)
	case store.NewJob, store.Spec, store.Outcome, store.Renewal:
		for field, inner := range v.Fields() {
			describeValue(text, field.Name, inner)
		}
	default:
		fmt.Fprintf(text, "%s=%v ", name, value)
	}
}
