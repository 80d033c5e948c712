package pgstore

import (
	"strconv"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func TestHintsAndNoticesReachOtherProcesses(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	urls := map[string]string{"direct": server.URL(), "pooled": server.StartPgBouncer(t)}
	for _, route := range []string{"direct to direct", "direct to pooled", "pooled to direct", "pooled to pooled"} {
		t.Run(route, func(t *testing.T) {
			from, to, _ := strings.Cut(route, " to ")
			sender, receiver := openClient(t, urls[from]), openClient(t, urls[to])
			notices := make([]store.Notice, 1000) // more than one message holds
			for i := range notices {
				notices[i].Fence = int64(i + 1)
			}
			received := make(chan store.Notice, 2*len(notices))
			defer receiver.db.Listen("inbox", func(n store.Notice) { received <- n })()
			testenv.Receive(t, "the listening to be in place", received)
			topic := store.Topic(route)
			hints := receiver.watch(topic)

			sender.ok(sender.db.Write(t.Context(), "any", func(work sqlstore.Tx) {
				work.Hint(topic)
				work.Notify("inbox", notices)
			}))
			sender.db.close() // as a command does
			testenv.Receive(t, "the hint", hints)
			for _, want := range notices {
				if got := testenv.Receive(t, "a notice", received); got != want {
					t.Fatalf("got the notice %+v, want %+v", got, want)
				}
			}
		})
	}
}

func TestAHintThatOthersKeepSendingIsOnlyPutOff(t *testing.T) {
	t.Parallel()
	url := testenv.PostgresStore(t)
	sender, hints := openClient(t, url).db.publisher, openClient(t, url).watch("topic")
	for range 3 {
		sender.add([]store.Topic{"topic"}, true)
		sender.heard([]store.Topic{"topic"})
		testenv.Receive(t, "the hint", hints)
	}
}

func TestAProcessThatPollsTooLateLearnsOfTheGap(t *testing.T) {
	t.Parallel()
	c := openClient(t, testenv.PostgresStore(t))
	c.ok(c.db.withConn(t.Context(), func(c *conn) {
		for i := range hintRing + 2 {
			c.send(putMessage, text("channel"), text("origin\ntopic "+strconv.Itoa(i)))
		}
	}))
	for seen, missed := range map[int64]bool{1: true, 2: false, hintRing + 2: false, hintRing + 3: true} {
		if hinted, err := c.db.hintsSince(seen); err != nil || hinted.Missed != missed || hinted.Latest != hintRing+2 {
			t.Errorf("since %d: missed %v, latest %d, %v", seen, hinted.Missed, hinted.Latest, err)
		}
	}
}
