package sqlitestore

import (
	"context"
	"strings"
	"time"

	"github.com/onelane-go/onelane/internal/sqlstore"
	"github.com/onelane-go/onelane/internal/store"
)

// A store's own hints reach its hub as they are committed, and those of other processes through the table hints.

const (
	// Merely waking every hintPoll costs over 1% of a core, so a quiet store goes over to quietPoll.
	hintPoll  = 4 * time.Millisecond
	quietPoll = 20 * time.Millisecond

	hintRing    = 64 // how many commits a process may fall behind and still tell what they hinted
	hintCounter = "hints"
)

// publish writes a transaction's hints for other processes.
func (db *database) publish(t *tx) {
	if len(t.hints) == 0 {
		return
	}
	var topics []string
	for _, topic := range t.hints {
		topics = append(topics, string(topic))
	}
	serial := t.counter(hintCounter) + 1
	t.setCounter(hintCounter, serial)
	t.exec("REPLACE INTO hints VALUES (?, ?, ?, ?)", serial%hintRing, serial, db.origin, strings.Join(topics, "\n"))
}

// hintsSince reads what other processes have hinted since a serial number.
func (db *database) hintsSince(seen int64) (sqlstore.Hinted, error) {
	return read(context.Background(), db, func(t *tx) sqlstore.Hinted {
		latest := t.counter(hintCounter)
		hinted := sqlstore.Hinted{Latest: latest, Missed: latest < seen || latest-seen > hintRing}
		if latest == seen {
			return hinted
		}
		for r := range t.each("SELECT topics FROM hints WHERE serial > ? AND origin != ?", seen, db.origin) {
			for topic := range strings.SplitSeq(r.text(0), "\n") {
				hinted.Topics = append(hinted.Topics, store.Topic(topic))
			}
		}
		return hinted
	})
}
