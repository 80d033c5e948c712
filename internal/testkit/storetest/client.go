package storetest

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// Client is for a store's own tests. It makes calls on one partition as one sender, and fails the test on an error.
type Client struct {
	testing.TB
	store     store.Jobs
	partition store.Partition
	call      store.Call
}

// NewClient returns a client that has made no call.
func NewClient(tb testing.TB, s store.Jobs, p store.Partition, sender string) *Client {
	return &Client{TB: tb, store: s, partition: p, call: store.Call{Sender: sender}}
}

// Next names a new call.
func (c *Client) Next() store.Call {
	c.call.Seq++
	return c.call
}

// Send resends as the engine does, since on a loaded machine a lock can stay busy for long.
func (c *Client) Send(try func(store.Call) error) {
	c.Helper()
	var err error
	call := c.Next()
	testenv.Eventually(c, "the store to be available", func() bool {
		err = try(call)
		return !errors.Is(err, store.ErrUnavailable)
	})
	expect.OK(c, err)
}

// Enqueue adds jobs in one call.
func (c *Client) Enqueue(jobs ...store.NewJob) (answers []store.Answer) {
	c.Send(func(call store.Call) (err error) {
		answers, err = c.store.Enqueue(c.Context(), call, c.partition, jobs, time.Hour)
		return err
	})
	return answers
}

// Fill enqueues count jobs of 100 bytes, dealt out over keys if there are any.
func (c *Client) Fill(count, keys, batch int) {
	body := make([]byte, 100)
	for sent := 0; sent < count; {
		jobs := make([]store.NewJob, min(batch, count-sent))
		for i := range jobs {
			jobs[i].Body = body
			if keys > 0 {
				jobs[i].Key = "key-" + strconv.Itoa(sent%keys)
			}
			sent++
		}
		c.Enqueue(jobs...)
	}
}

// Exchange completes jobs and claims up to limit more.
func (c *Client) Exchange(done []store.Claimed, limit int) (claimed []store.Claimed) {
	outcomes := make([]store.Outcome, len(done))
	for i, j := range done {
		outcomes[i] = store.Outcome{ID: j.ID, Fence: j.Fence, Verdict: store.Complete}
	}
	c.Send(func(call store.Call) error {
		answer, err := c.store.Exchange(c.Context(), call, c.partition, outcomes, store.Want{Max: limit, Lease: time.Hour, Worker: "host:1"})
		claimed = answer.Claimed
		return err
	})
	return claimed
}

// Drain completes every job that can be claimed, and returns how many that was.
func (c *Client) Drain(batch int) (done int) {
	for claimed := c.Exchange(nil, batch); len(claimed) > 0; claimed = c.Exchange(claimed, batch) {
		done += len(claimed)
	}
	return done
}
