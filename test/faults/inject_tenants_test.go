//go:build linux

package faults

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/internal/store"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

var (
	poison      = fault{"poison job", (*run).poison, sawPoisonFail}
	lostEntries = fault{"lost index entries", (*run).loseEntries, sawLostEntry}
	deletions   = fault{"queue deletions", (*run).deleteQueues, sawDeletion}
)

// tenantFaults can strike any site, under a workload with tenants.
var tenantFaults = []fault{deletions, lostEntries, poison}

// newQueue names a tenant's queue that no producer knows, so that nothing but its own jobs can call a worker to it.
func (r *run) newQueue(purpose string) string { return fmt.Sprint("tenant.", purpose, ".", r.sent) }

// send enqueues jobs from the test's own process, as actor 0. They are checked like any other.
func (r *run) send(client *onelane.Client, jobs []step, options ...onelane.Option) {
	a := &actor{part: r.script, client: client, recorder: &recorder{out: &feed{history: r.history}}}
	batch := make([]submission, len(jobs))
	for i, s := range jobs {
		r.sent++
		s.Work, r.sentKeys = r.sent, append(r.sentKeys, s.Key)
		batch[i] = newSubmission(s, options...)
		a.write(batch[i].record())
	}
	a.submit(batch)
}

// poison sends a job that ends each process which runs it, amid slow ones, and replaces the workers until it has failed.
func (r *run) poison() {
	const bystanders = 4
	client, queue := openClient(r, r.url), r.newQueue("poison")
	defer client.Close()
	jobs := make([]step, 1+bystanders)
	for i := range jobs {
		jobs[i] = step{Key: keyIn(queue, i), Lasts: r.script.Lease / 5}
	}
	jobs[0].Lasts, jobs[0].Poison = r.script.Lease/20, true
	r.send(client, jobs)

	isDead := func(p *player) bool { return saw(r.history, sawPoisoned(p.number), 0) }
	for deaths := 0; deaths <= lostLeaseBudget; {
		var over bool
		testenv.Eventually(r, "the poison job to strike or fail", func() bool {
			key, err := client.Key(r.Context(), queue, jobs[0].Key)
			over = err == nil && key.Backlog() == 0
			return over || slices.ContainsFunc(r.seated, isDead)
		})
		for seat, p := range r.seated {
			if isDead(p) {
				p.Wait(r)
				r.fill(seat)
				deaths++
			}
		}
		if over && deaths <= lostLeaseBudget {
			if deaths > 0 {
				r.history.note(sawPoisonFail)
			}
			return
		}
	}
	r.Fatalf("a poison job has ended more than %d workers", lostLeaseBudget)
}

// loseEntries empties the agenda while no worker or server lives, so that the next ones hear of
// what was left to do from the patrol alone. That includes a waiting and a delayed job in new queues.
func (r *run) loseEntries() {
	for _, p := range r.seated[producerSeats:] {
		r.bury(p)
	}
	for _, s := range r.servers {
		s.Kill()
	}
	client := openClient(r, r.url)
	waiting, delayed := r.newQueue("waiting"), r.newQueue("delayed")
	r.send(client, []step{{Key: keyIn(waiting, 0)}})
	r.send(client, []step{{Key: keyIn(delayed, 0)}}, onelane.WithDelay(r.script.Lease))
	client.Close() // which sends its last notes
	if slices.ContainsFunc(r.emptyAgenda(), func(name string) bool {
		p, _ := store.ParsePartition(name)
		return p.Queue == waiting
	}) {
		r.history.note(sawLostEntry)
	}
	for _, s := range r.servers {
		r.serve(s)
	}
	for seat := producerSeats; seat < len(r.seated); seat++ {
		r.fill(seat)
	}
}

// emptyAgenda removes every entry for a partition, and returns their names.
func (r *run) emptyAgenda() (names []string) {
	if r.primaries != nil {
		const due, ready = "onelane:{agenda}:due:partitions", "onelane:{agenda}:ready:partitions"
		node := r.primaries[0]
		if len(r.primaries) > 1 {
			node = r.primaries[r.ownerOf(r.slotOf(agendaTag))]
		}
		const takeAll = `local names = redis.call('ZRANGE', KEYS[1], 0, -1) redis.call('DEL', KEYS[1], KEYS[2]) return names`
		for _, name := range node.Do(r, "EVAL", takeAll, 2, due, ready).([]any) {
			names = append(names, name.(string))
		}
		return names
	}
	if r.isOnPostgres() {
		return column[string](r, r.admin, `DELETE FROM onelane.agenda WHERE book = $1 RETURNING name`, []byte(store.Partitions))
	}
	db, err := sql.Open("sqlite", fmt.Sprintf("file:%s?_pragma=busy_timeout(%d)", r.file, testenv.Patience/time.Millisecond))
	succeed(r, err)
	defer db.Close()
	return column[string](r, db, `DELETE FROM agenda WHERE book = ? RETURNING name`, string(store.Partitions))
}

// deleteQueues asks, without force, for the deletion of queues that are being given jobs: some
// by the producers, and some by the test itself at the very same time.
func (r *run) deleteQueues() {
	const racing, jitter = 4, 3 * time.Millisecond
	sender, deleter := openClient(r, r.url), openClient(r, r.url)
	defer sender.Close()
	defer deleter.Close()
	jobs, ours := make([]step, racing), make([]string, racing)
	for i := range jobs {
		ours[i] = r.newQueue(fmt.Sprint("racing", i))
		jobs[i] = step{Key: keyIn(ours[i], 0)}
	}
	r.send(sender, jobs)
	for began := time.Now(); time.Since(began) < r.script.Lease; {
		time.Sleep(100 * time.Millisecond) // in which most of them empty
		queues := append(r.history.busyTenants(), ours...)
		for _, queue := range queues {
			r.failed = append(r.failed, failuresIn(r, deleter, queue)...) // which a deletion takes along
		}
		var calls sync.WaitGroup
		for _, queue := range queues {
			wait := between(r.dice, 0, jitter)
			calls.Go(func() {
				time.Sleep(wait)
				r.deleteQueue(deleter, queue)
			})
		}
		time.Sleep(between(r.dice, 0, 2*jitter))
		r.send(sender, jobs)
		calls.Wait()
	}
}

func (r *run) deleteQueue(client *onelane.Client, queue string) {
	asked := now()
	switch err := client.DeleteQueue(r.Context(), queue); {
	case err == nil:
		r.history.add(record{Kind: deleted, Queue: queue, Asked: asked, At: now()})
		r.history.note(sawDeletion)
	case !errors.Is(err, onelane.ErrNotEmpty) && !errors.Is(err, onelane.ErrNotFound):
		r.Errorf("deleting %s: %v", queue, err)
	}
}
