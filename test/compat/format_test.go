package compat

import (
	"database/sql"
	"testing"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/bridge"
	"github.com/onelane-go/onelane/internal/engine/jobs"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
)

// taggedQueue has, in the stored files from format 2 on, one job with tagged fields.
const taggedQueue = "tagged"

func TestStoredDataMovesToFormat2OnlyAtTheFirstAddition(t *testing.T) {
	t.Parallel()
	for _, file := range []string{sqliteFile, redisFile} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, unpack(t, "testdata/format1", file))
			client := s.open(t)
			s.runClockFrom(writtenAt.Add(3 * day))
			finishWork(t, client, look(t, client))
			s.wantFormat(t, 1)

			s = newSite(t, unpack(t, "testdata/format1", file))
			client = s.open(t)
			before := look(t, client)
			tagged := enqueueTagged(t, client, mainQueue)
			s.wantFormat(t, 2)
			wantTagged(t, client, tagged)
			expect.OK(t, client.Delete(t.Context(), tagged.String()))
			wantIDsClaimed(t, client, before)
			s.runClockFrom(writtenAt.Add(3 * day))
			runs := finishWork(t, client, before)
			wantRunOnceInOrder(t, runs, before, look(t, client))
			wantHealthy(t, client)
			s.wantFormat(t, 2)
		})
	}
}

func TestStoredTaggedFieldsAreRead(t *testing.T) {
	t.Parallel()
	for _, file := range storeFiles {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			client := newSite(t, unpack(t, "testdata/format2", file)).open(t)
			ref, err := jobs.ParseID(look(t, client).job(t, "tagged").ID)
			expect.OK(t, err)
			wantTagged(t, client, ref)
		})
	}
}

// wantFormat reads the number by which the first release decides whether it may write to the main queue.
func (s *site) wantFormat(t *testing.T, want int) {
	t.Helper()
	var got int
	if s.redis != nil {
		expect.OK(t, s.redis.Client(t).HGet(t.Context(), "onelane:{q:"+mainQueue+":0}:meta", "format").Scan(&got))
	} else {
		db, err := sql.Open("sqlite", s.path)
		expect.OK(t, err)
		defer db.Close()
		expect.OK(t, db.QueryRowContext(t.Context(), "PRAGMA user_version").Scan(&got))
	}
	if got != want {
		t.Errorf("the store is at format %d, want %d", got, want)
	}
}

var laterFields = store.TaggedFields("").With(store.TagUnassigned, "from a later release")

// enqueueTagged adds a job that format 1 cannot hold.
func enqueueTagged(t *testing.T, client *onelane.Client, queue string) store.Ref {
	body := jobs.Body{Kind: "tagged"}
	entries := []jobs.Entry{{Queue: queue, Job: store.NewJob{Spec: store.Spec{Key: "tagged", Body: body.Encode(), Extra: laterFields}}}}
	expect.OK(t, bridge.EngineOf(client).Jobs.Enqueue(t.Context(), entries))
	return entries[0].Ref
}

func wantTagged(t *testing.T, client *onelane.Client, ref store.Ref) {
	t.Helper()
	job, err := bridge.EngineOf(client).Jobs.Get(t.Context(), ref)
	expect.OK(t, err)
	if job.Extra != laterFields {
		t.Errorf("the job's tagged fields are %q, want %q", job.Extra, laterFields)
	}
}
