package sqlitestore

import (
	"testing"

	"github.com/onelane-go/onelane/internal/store"
)

// findings runs Check to its end, and counts what it finds.
func (c *client) findings(fix bool) (count int) {
	for cursor := ""; ; {
		found, next, err := c.db.Check(c.Context(), testQueue, cursor, fix)
		c.ok(err)
		count, cursor = count+len(found), next
		if cursor == "" {
			return count
		}
	}
}

func TestCheckMendsRowsDeletedByHand(t *testing.T) {
	t.Parallel()
	const jobs = 200
	for damage, lost := range map[string]int{
		"DELETE FROM line":                          0,
		"DELETE FROM lanes":                         0,
		"DELETE FROM backlogs":                      0,
		"DELETE FROM backlogs WHERE last_turn = 48": 0,
		"DELETE FROM jobs WHERE seq IN (SELECT seq FROM jobs ORDER BY seq LIMIT 50, 90)": 90,
	} {
		t.Run(damage, func(t *testing.T) {
			t.Parallel()
			c := openClient(t, tempPath(t))
			c.Fill(jobs-10, 2, jobs)
			c.Fill(10, 0, 10)
			running := c.Exchange(nil, 1)
			runSQL(t, c.db.path, damage)
			found := c.findings(false)
			if again := c.findings(false); found == 0 || again != found {
				t.Errorf("Check found %d problems, and then %d", found, again)
			}
			c.findings(true)
			if left := c.findings(false); left != 0 {
				t.Errorf("%d problems are left", left)
			}
			c.Exchange(running, 0)
			if done := c.Drain(10) + 1; done != jobs-lost || c.stats().Counts != [...]int64{store.Done: int64(done), store.Cancelled: 0} {
				t.Errorf("%d jobs ran, want %d; the counts are %v", done, jobs-lost, c.stats().Counts)
			}
		})
	}
}
