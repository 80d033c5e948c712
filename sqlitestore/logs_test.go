package sqlitestore

import (
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/store"
)

// completeWithLog runs one job to its end.
func (c *client) completeWithLog() {
	_, err := c.db.Enqueue(c.Context(), c.Next(), testQueue, []store.NewJob{{}}, 0)
	c.ok(err)
	x, err := c.db.Exchange(c.Context(), c.Next(), testQueue, nil, store.Want{Max: 1, Lease: time.Hour})
	c.ok(err)
	job, log := x.Claimed[0], &store.Log{Written: 4, Value: []byte("said")}
	renewed, err := c.db.Renew(c.Context(), testQueue, []store.Renewal{{ID: job.ID, Fence: job.Fence, Log: log}})
	c.ok(err)
	x, err = c.db.Exchange(c.Context(), c.Next(), testQueue, []store.Outcome{{ID: job.ID, Fence: job.Fence, Verdict: store.Complete, Log: log}}, store.Want{})
	c.ok(err)
	if !renewed[0].Kept || x.Settled[0] != store.Done {
		c.Fatalf("the renewal got %+v, and the job took state %d", renewed[0], x.Settled[0])
	}
}

func TestAJobEndsThoughItsLogIsRefused(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	executing("CREATE TRIGGER refuse BEFORE INSERT ON logs BEGIN SELECT raise(ABORT, 'no room'); END")(t, c.db)
	c.completeWithLog()
}

func TestALogGoesWithAJobThatTheFirstReleaseDeletes(t *testing.T) {
	t.Parallel()
	c := openClient(t, tempPath(t))
	c.completeWithLog()
	byHand(t, c.db, func(tx *tx) {
		before := tx.one("SELECT count(*) FROM logs").int(0)
		tx.exec("DELETE FROM jobs WHERE seq > 0")
		if after := tx.one("SELECT count(*) FROM logs").int(0); before != 1 || after != 0 {
			t.Errorf("%d logs, and then %d", before, after)
		}
	})
}
