package workers

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/engine/agenda"
	"github.com/onelane-go/onelane/internal/engine/queues"
	"github.com/onelane-go/onelane/internal/store"
)

const (
	// lineupLinger is how long a lineup outlives its last claim, so that turns go on from one claim to the next.
	lineupLinger = time.Minute
	// maxLingering is the number of lineups past which they do not.
	maxLingering = 1000
)

// scope is what a remote claim takes from.
type scope struct {
	id       string
	named    map[string]int // how many partitions each queue has
	size     int            // their sum
	prefixes []string
}

// findScope creates the named queues if need be.
func (ws *Workers) findScope(ctx context.Context, namesAndPatterns []string) (scope, error) {
	s := scope{named: map[string]int{}}
	var id []byte
	for _, name := range slices.Compact(slices.Sorted(slices.Values(namesAndPatterns))) {
		if prefix, isPattern := queues.Prefix(name); isPattern {
			s.prefixes = append(s.prefixes, prefix)
		} else if queue, err := ws.queues.Register(ctx, name); err == nil {
			s.named[name], s.size = queue.Partitions, s.size+queue.Partitions
		} else {
			return s, err
		}
		id = fmt.Appendln(id, name, s.named[name])
	}
	s.id = string(id)
	_, err := ws.caller.Store()
	return s, err
}

func (s scope) isOneQueue() bool { return len(s.named) == 1 && s.prefixes == nil }

func (s scope) names(p store.Partition) bool { return p.Index < s.named[p.Queue] }

func (s scope) has(p store.Partition) bool {
	return s.names(p) || slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(p.Queue, prefix) })
}

// namedPartitions returns them in a new order each time, so that none is always asked first.
func (s scope) namedPartitions() []store.Partition {
	all := make([]store.Partition, 0, s.size)
	for name, partitions := range s.named {
		for index := range partitions {
			all = append(all, store.Partition{Queue: name, Index: index})
		}
	}
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// namedPrefix is the start that the named partitions share on the agenda.
func (s scope) namedPrefix() string {
	all := s.namedPartitions()
	prefix := all[0].Queue + ":"
	for _, p := range all {
		for !strings.HasPrefix(p.String(), prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return prefix
}

// lineups keeps a lineup, and its watches, for each scope that is being claimed from.
type lineups struct {
	mu      sync.Mutex
	byScope map[string]*sharedLineup
}

type sharedLineup struct {
	*lineup
	claims int
	linger *time.Timer
	stop   context.CancelFunc
}

// joinLineup returns a scope's lineup, for use until leave is called.
func (ws *Workers) joinLineup(s scope) (l *lineup, leave func()) {
	all := &ws.lineups
	all.mu.Lock()
	defer all.mu.Unlock()
	shared := all.byScope[s.id]
	if shared == nil {
		ctx, stop := ws.caller.Bind(context.Background())
		shared = &sharedLineup{lineup: newLineup(), stop: stop}
		shared.linger = time.AfterFunc(lineupLinger, func() { all.dropIfUnused(s, shared) })
		all.byScope[s.id] = shared
		ws.hearScope(ctx, s, shared.lineup)
	}
	shared.claims++
	return shared.lineup, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		shared.claims--
		if len(all.byScope) > maxLingering {
			shared.linger.Reset(0)
		} else {
			shared.linger.Reset(lineupLinger)
		}
	}
}

func (all *lineups) dropIfUnused(s scope, shared *sharedLineup) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if shared.claims == 0 && all.byScope[s.id] == shared {
		delete(all.byScope, s.id)
		shared.stop()
	}
}

// hearScope passes hints to a lineup until ctx ends. A queue's partitions are
// watched one by one, since the first release hints them in no other way.
func (ws *Workers) hearScope(ctx context.Context, s scope, l *lineup) {
	if s.prefixes != nil {
		context.AfterFunc(ctx, ws.caller.Full.WatchAll(func(topic store.Topic) {
			if p, ok := topic.Partition(); ok && s.has(p) && topic == p.ReadyTopic() {
				l.hint(p)
			} else if topic == "" {
				l.doubt()
			}
		}))
	}
	for _, p := range s.namedPartitions() {
		ws.caller.Go(func() { ws.listen(ctx, p, func() { l.hint(p) }) })
	}
}

func (ws *Workers) listen(ctx context.Context, p store.Partition, hear func()) {
	hints, stop := ws.caller.Full.Watch(p.ReadyTopic())
	defer stop()
	for {
		select {
		case <-hints:
			hear()
		case <-ctx.Done():
			return
		}
	}
}

// readAgenda lines up the partitions that may be ready, whose hints may have been lost. A few named ones are just asked.
func (ws *Workers) readAgenda(ctx context.Context, s scope, l *lineup) error {
	prefixes := s.prefixes
	if s.size > polled {
		prefixes = append(slices.Clip(prefixes), s.namedPrefix())
	} else {
		for _, p := range s.namedPartitions() {
			l.hint(p)
		}
	}
	for _, prefix := range prefixes {
		err := agenda.EachReady(ctx, ws.caller, store.Partitions, prefix, func(names []string) {
			for _, name := range names {
				if p, ok := store.ParsePartition(name); ok && s.has(p) {
					l.hint(p)
				}
			}
		})
		if err != nil {
			l.doubt() // so that another claim reads it
			return err
		}
	}
	return nil
}
