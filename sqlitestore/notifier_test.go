package sqlitestore

import (
	"testing"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// watch returns a topic's hints, once the first has arrived.
func (c *client) watch(topic store.Topic) <-chan struct{} {
	hints, stop := c.db.Watch(topic)
	c.Cleanup(stop)
	testenv.Receive(c, "the first hint", hints)
	return hints
}

func TestHintsFromElsewhereReachOnlyTheirTopic(t *testing.T) {
	t.Parallel()
	watcher := openClient(t, tempPath(t))
	producer := openClient(t, watcher.db.path)
	ready, other := watcher.watch(testQueue.ReadyTopic()), watcher.watch(store.Partition{Queue: "other"}.ReadyTopic())
	for range 2 * hintRing {
		producer.Fill(1, 0, 1)
		testenv.Receive(t, "the hint", ready)
	}
	if len(other) > 0 {
		t.Error("another queue's watcher was woken")
	}
}

func TestAWatcherThatFallsBehindIsWoken(t *testing.T) {
	t.Parallel()
	watcher := openClient(t, tempPath(t))
	producer := openClient(t, watcher.db.path)
	hints := watcher.watch("overwritten")
	for range maxReaders { // keeps the watcher from polling
		watcher.db.readers.inUse <- struct{}{}
	}
	producer.ok(producer.db.writer.do(t.Context(), func(t *tx) { t.Hint("overwritten") }))
	producer.Fill(hintRing, 0, 1)
	for range maxReaders {
		<-watcher.db.readers.inUse
	}
	testenv.Receive(t, "a hint after the gap", hints)
}
