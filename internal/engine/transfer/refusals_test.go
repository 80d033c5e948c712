package transfer_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/gate"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// sampleRuns are those of the queues a and b of sample.
var sampleRuns = map[string][]string{"a": {"first", "second"}, "b": {"first", "second"}}

func sample(t *testing.T) []byte {
	s := newSite(t, testenv.StartRedis(t).URL()+"?partitions=2")
	for queue, kinds := range sampleRuns {
		for _, kind := range kinds {
			s.add(onelane.JobSpec{Queue: queue, Key: queue, Kind: kind, RequestID: kind})
		}
	}
	s.pauseGate("upstream")
	s.setPattern(3)
	return s.export()
}

func (s *site) pauseGate(name string) {
	admin, err := gate.NewAdmin(s.Client, name)
	s.ok(err)
	s.ok(admin.Pause(s.ctx, "account"))
}

func (s *site) setPattern(concurrency int) {
	s.ok(s.UpdateQueuePattern(s.ctx, "tenant.*", onelane.QueuePatternPatch{Settings: onelane.QueuePatch{Concurrency: onelane.Set(concurrency)}}))
}

func TestExportWaitsForALeaseToLapse(t *testing.T) {
	t.Parallel()
	from := onSQLite(t)
	id := from.add(onelane.JobSpec{Key: "k", Kind: "left"})
	from.add(onelane.JobSpec{Key: "k", Kind: "behind"})
	call, want := store.Call{Sender: "dead", Seq: 1}, store.Want{Max: 1, Lease: time.Minute, Worker: "dead"}
	_, err := from.store.Exchange(from.ctx, call, store.Partition{Queue: onelane.DefaultQueue}, nil, want)
	from.ok(err)
	var file bytes.Buffer
	from.fails(from.exportTo(&file), onelane.ErrNotStopped, id+` is held by "dead"`)
	expect.Alike(t, "what was written", file.String(), "")

	from.advance(time.Minute)
	to := onRedis(t)
	to.advance(time.Hour)
	to.ok(to.load(from.export()))
	expect.Alike(t, "the runs", to.drain(), map[string][]string{"k": {"left", "behind"}})
	expect.Alike(t, "the attempt", to.job(id).Attempt, 2)
}

func TestExportRefusesWhileAnIdleWorkerIsAlive(t *testing.T) {
	t.Parallel()
	s := onSQLite(t)
	s.workUntil(nil, func() bool {
		err := s.exportTo(io.Discard)
		return errors.Is(err, onelane.ErrNotStopped) && strings.Contains(err.Error(), "is active")
	})
	expect.Alike(t, "whether the export has the worker that stopped", bytes.Contains(s.export(), []byte("worker/")), false)
}

func TestExportRefusesWhileALockOrAGateIsHeld(t *testing.T) {
	t.Parallel()
	s := onSQLite(t)
	lock, err := s.TryLock(s.ctx, "backup")
	s.ok(err)
	s.fails(s.exportTo(io.Discard), onelane.ErrNotStopped, `the lock "backup"`)
	s.ok(lock.Release())
	g, err := gate.Open(s.ctx, s.Client, gate.Config{Name: "upstream"})
	s.ok(err)
	pass, err := g.Acquire(s.ctx, "account")
	s.ok(err)
	s.fails(s.exportTo(io.Discard), onelane.ErrNotStopped, "of gate upstream")
	s.ok(errors.Join(pass.Release(), g.Close(), s.exportTo(io.Discard)))
}

func TestExportNoticesAChangeWhileItReads(t *testing.T) {
	t.Parallel()
	s := onSQLite(t)
	s.add(onelane.JobSpec{Kind: "old"})
	for subject, change := range map[string]func(){
		"queue default": func() { s.ok(s.PauseKey(s.ctx, "", "k")) },
		"queue new":     func() { s.add(onelane.JobSpec{Queue: "new", Kind: "new"}) },
		"a record":      func() { s.setPattern(1) },
		"gate":          func() { s.pauseGate("upstream") },
	} {
		var file bytes.Buffer
		_, err := s.Export(s.ctx, &file, onelane.TransferOptions{Progress: func(p onelane.TransferProgress) {
			if p.Stage == "verify" && p.Done == 0 {
				change()
			}
		}})
		s.fails(err, onelane.ErrNotStopped, subject)
		expect.Alike(t, "what was written", file.String(), "")
	}
}

func TestImportWritesNothingFromAFileThatIsNotWhole(t *testing.T) {
	t.Parallel()
	file, s := sample(t), onSQLite(t)
	s.store.beforeWrite.Store(new(func() error { return errors.New("it wrote") }))
	for size := 0; size < len(file)-1; size += 7 {
		s.fails(s.load(file[:size]), onelane.ErrInvalid, "file")
	}
	lines := bytes.SplitAfter(bytes.TrimSpace(file), []byte("\n"))
	for i := range lines {
		s.fails(s.load(slices.Concat(slices.Delete(slices.Clone(lines), i, i+1)...)), onelane.ErrInvalid, "file")
	}
	s.fails(s.load(bytes.Replace(file, []byte("second"), []byte("sekond"), 1)), onelane.ErrInvalid, "checksum")
	s.fails(s.load(bytes.Replace(file, []byte(`"at":"2`), []byte(`"at":"3`), 1)), onelane.ErrInvalid, "header's time")
	s.fails(s.load(slices.Concat(file, file)), onelane.ErrInvalid, "after its trailer")
	s.fails(s.load(bytes.Replace(file, []byte(`"version":1`), []byte(`"version":2`), 1)), onelane.ErrNewerFormat, "version 2")
}

func TestImportWritesNothingFromLinesThatDoNotFitTogether(t *testing.T) {
	t.Parallel()
	s := onSQLite(t)
	s.store.beforeWrite.Store(new(func() error { return errors.New("it wrote") }))
	for _, c := range []struct{ old, new, words string }{
		{`"max_attempts":3`, `"max_attempts":3,"novelty":1`, `line 6: json: unknown field "novelty"`},
		{`"place":"backlog",`, ``, "line 7: place: does not go with"},
		{`"jobs":5`, `"jobs":6`, "partition 0 of queue q counts 6 jobs, and has lines for 5"},
		{`"partitions":1`, `"partitions":2`, "queue q counts 2 partitions, and has lines for 1"},
		{`"index":0`, `"index":1`, "line 3: the line is out of place"},
		{`{"answer"`, `{"gate_key":{"key":"k"}}` + "\n" + `{"answer"`, "out of place"},
		{`{"locks"`, `{"lane":{"key":"k"}}` + "\n" + `{"locks"`, "out of place"},
		{`{"locks"`, `{"queue":{"name":"q","partitions":1}}` + "\n" + `{"locks"`, "queue q comes for the second time"},
		{`"shard":1`, `"shard":16`, "shard: is 16"},
		{`"sender":"s"`, `"sender":"s","partition":1`, "is not that of a job in this partition"},
		{`{"id":"j1-0sfjw3m4f`, `{"id":"j1-0sfjw3m4b`, "job j1-0sfjw3m4b9c7qk2v8t00-0-q has two lines"},
		{`{"tie":{"job":"j1-0sfjw3m4a`, `{"tie":{"job":"j1-0sfjw3m4b`, "job j1-0sfjw3m4b9c7qk2v8t00-0-q has a tie"},
		{`{"log":{"job":"j1-0sfjw3m4a`, `{"log":{"job":"j1-0sfjw3m4h`, "job j1-0sfjw3m4h9c7qk2v8t00-0-q has a log"},
	} {
		edited := bytes.Replace(everyLine(), []byte(c.old), []byte(c.new), 1)
		s.fails(s.load(signed(t, slices.Collect(bytes.Lines(edited)))), onelane.ErrInvalid, c.words)
	}
}

func TestAnImportedJobNeedsNoLineForItsLaneOrItsDependency(t *testing.T) {
	t.Parallel()
	from := onSQLite(t)
	gone := from.add(onelane.JobSpec{Queue: "gone", Kind: "gone"})
	from.add(onelane.JobSpec{Key: "a", Kind: "first"})
	from.add(onelane.JobSpec{Key: "a", Kind: "second"})
	from.add(onelane.JobSpec{Key: "b", Kind: "left", After: []string{gone}, OnBroken: onelane.BrokenRun})
	from.ok(from.ForceDeleteQueue(from.ctx, "gone"))
	lines := slices.Collect(bytes.Lines(from.export()))
	file := signed(t, slices.DeleteFunc(lines[1:len(lines)-1], func(line []byte) bool { return bytes.HasPrefix(line, []byte(`{"lane"`)) }))
	for _, to := range []*site{onSQLite(t), onRedis(t)} {
		to.ok(to.load(file))
		to.advance(time.Hour)
		ran := to.workUntil(func(context.Context, *onelane.RawJob) error { return nil }, func() bool {
			queue, err := to.Queue(to.ctx, onelane.DefaultQueue)
			return err == nil && queue.Counts[onelane.StateDone] == 3
		})
		expect.Alike(t, "the runs", ran, map[string][]string{"a": {"first", "second"}, "b": {"left"}})
	}
}

// failsOnce is like the copy of a pipe that has found no room: what it could not pass on is lost.
type failsOnce struct{ err error }

func (f *failsOnce) Read([]byte) (int, error) {
	err := f.err
	f.err = io.EOF
	return 0, err
}

func TestImportDoesNotBlameTheFileForAFailureToReadIt(t *testing.T) {
	t.Parallel()
	file, s := sample(t), onSQLite(t)
	for size := 0; size < len(file); size += 11 {
		_, err := s.Import(s.ctx, io.MultiReader(bytes.NewReader(file[:size]), &failsOnce{errDied}), onelane.TransferOptions{})
		s.fails(err, errDied, "read the export")
	}
}

func TestImportWritesNothingOverTheStoresOwnData(t *testing.T) {
	t.Parallel()
	file := sample(t)
	for name, write := range map[string]func(*site){
		"queue b":  func(s *site) { s.add(onelane.JobSpec{Queue: "b", Kind: "own"}) },
		"queue a":  func(s *site) { s.ok(s.PauseQueue(s.ctx, "a")) },
		"upstream": func(s *site) { s.pauseGate("upstream") },
		"patterns": func(s *site) { s.setPattern(4) },
	} {
		s := onSQLite(t)
		write(s)
		before := s.export()
		s.fails(s.load(file), onelane.ErrNotEmpty, name)
		s.wantExport(before)
	}
}

func TestASecondImportRepeatsNoJob(t *testing.T) {
	t.Parallel()
	file, s := sample(t), onSQLite(t)
	s.add(onelane.JobSpec{Queue: "own", Kind: "own"})
	s.ok(s.load(file))
	expect.Alike(t, "the runs", s.drain("a", "b"), sampleRuns)
	s.ok(errors.Join(s.ForceDeleteQueue(s.ctx, "a"), s.ForceDeleteQueue(s.ctx, "b")))
	s.fails(s.load(file), onelane.ErrNotEmpty, "imported into it already")
	expect.Alike(t, "the runs", s.drain("a", "b", "own"), map[string][]string{"": {"own"}})
}

var errDied = errors.New("the process died")

// dieAtWrite runs an import that gets no further than its nth write, and says whether it came to that.
func (s *site) dieAtWrite(nth int64, file []byte) bool {
	var writes atomic.Int64
	s.store.beforeWrite.Store(new(func() error {
		if writes.Add(1) >= nth {
			return errDied
		}
		return nil
	}))
	defer s.store.beforeWrite.Store(nil)
	err := s.load(file)
	if !errors.Is(err, errDied) {
		s.ok(err)
	}
	return err != nil
}

func TestAnImportThatDiesAtAnyStepCanBeRunAgain(t *testing.T) {
	t.Parallel()
	file, redis := sample(t), testenv.StartRedis(t)
	for nth, died := int64(1), true; died; nth++ {
		for _, s := range []*site{onSQLite(t), newSite(t, redis.URL())} {
			if died = s.dieAtWrite(nth, file); died && s.dieAtWrite(nth/2, file) {
				s.ok(s.load(file))
			}
			s.wantExport(file)
			s.wantHealthy()
			s.ok(s.Close())
		}
		redis.Do(t, "FLUSHALL")
	}
}

func TestAHalfImportedQueueIsShutUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	file, s := sample(t), onSQLite(t)
	s.dieUntil(file, func() bool {
		stats, _ := s.store.Stats(s.ctx, store.Partition{Queue: "a", Index: store.PartitionOf("a", 2)})
		return stats.Counts[store.Waiting] > 0
	})
	_, err := s.Enqueue(s.ctx, onelane.JobSpec{Queue: "a", Key: "a", Kind: "early"})
	s.fails(err, onelane.ErrImporting, "")
	_, err = s.store.Exchange(s.ctx, store.Call{Sender: "w", Seq: 1}, store.Partition{Queue: "a", Index: store.PartitionOf("a", 2)},
		nil, store.Want{Max: 1, Lease: time.Minute})
	s.fails(err, onelane.ErrImporting, "")
	s.fails(s.exportTo(io.Discard), onelane.ErrImporting, "queue a")
	queue, err := s.Queue(s.ctx, "a")
	s.ok(err)
	expect.Alike(t, "whether it shows as importing", queue.Importing, true)
	findings, err := s.Doctor(s.ctx, onelane.DoctorOptions{})
	s.ok(err)
	expect.Alike(t, "the findings", findings, []onelane.Finding{{Queue: "a", Problem: onelane.ErrImporting.Error()}})

	s.ok(s.ForceDeleteQueue(s.ctx, "a"))
	s.add(onelane.JobSpec{Queue: "a", Key: "a", Kind: "own"})
	s.fails(s.load(file), onelane.ErrNotEmpty, "queue a")
	expect.Alike(t, "the runs", s.drain("a"), map[string][]string{"a": {"own"}})
}

// dieUntil runs imports, each cut off a write later than the last, until one leaves something true.
func (s *site) dieUntil(file []byte, reached func() bool) {
	s.t.Helper()
	for nth := int64(1); !reached(); nth++ {
		if !s.dieAtWrite(nth, file) {
			s.t.Fatal("the import ended first")
		}
	}
}

func (s *site) hasRecord(prefix, value string) bool {
	records, err := s.store.ScanRecords(s.ctx, prefix, "", 1)
	s.ok(err)
	return len(records) > 0 && strings.Contains(string(records[0].Value), value)
}

func TestAnImportDoesNotClaimAQueueThatWasDeletedBeforeItOpened(t *testing.T) {
	t.Parallel()
	file := sample(t)
	for _, isMadeAgain := range []bool{false, true} {
		s := onSQLite(t)
		s.dieUntil(file, func() bool { return s.hasRecord("import/", "loaded") })
		s.ok(s.ForceDeleteQueue(s.ctx, "a"))
		if isMadeAgain {
			s.add(onelane.JobSpec{Queue: "a", Kind: "own"})
		}
		s.fails(s.load(file), onelane.ErrNotEmpty, "queue a has been deleted since")
		expect.Alike(t, "the runs", s.drain("b"), map[string][]string{"b": sampleRuns["b"]})
	}
}

func TestAnImportThatWasGivenUpStillRefusesWhatIsInItsWay(t *testing.T) {
	t.Parallel()
	file, s := sample(t), onSQLite(t)
	s.dieUntil(file, func() bool { return s.hasRecord("queue/", "importing") })
	s.ok(s.ForceDeleteQueue(s.ctx, "a"))
	s.setPattern(4)
	s.fails(s.load(file), onelane.ErrNotEmpty, "patterns")
}

func TestImportWarnsOfWhatWasMadeSinceItsCheck(t *testing.T) {
	t.Parallel()
	file, s := sample(t), onSQLite(t)
	_, err := s.Import(s.ctx, bytes.NewReader(file), onelane.TransferOptions{Progress: func(p onelane.TransferProgress) {
		if p.Stage == "load" && p.Done == 0 {
			s.setPattern(4)
		}
	}})
	s.ok(err)
	expect.Alike(t, "whether it warned", strings.Contains(s.log.String(), `name="queue patterns"`), true)
}
