//go:build linux

package faults

import (
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// fault is something that goes wrong, and is over when inject returns. Unless
// it declares a loss, every promise must hold through it.
type fault struct {
	name   string
	inject func(*run)
	shows  string // the note which proves that it struck
}

func (f fault) String() string { return f.name }

var (
	kill           = fault{"kill -9", (*run).kill, sawDeadHolder}
	freeze         = fault{"freeze", (*run).freeze, sawLateHolder}
	latency        = fault{"latency", (*run).delay, sawSlowCall}
	droppedReplies = fault{"dropped replies", (*run).dropReplies, sawNoAnswer}
	resets         = fault{"resets", (*run).resetConnections, sawNoAnswer}
	silence        = fault{"silent network", (*run).silence, sawNoAnswer}
	killMidCommit  = fault{"kill mid-commit", (*run).killWriter, sawDeadWriter}
	sizeLimit      = fault{"file-size limit", (*run).limitFileSize, sawFullStore}
)

// victims are the seats of one producer and one worker.
func (r *run) victims() []int {
	return []int{r.dice.IntN(producerSeats), producerSeats + r.dice.IntN(len(r.seated)-producerSeats)}
}

// pastLease is how long a fault lasts that must outlast every lease.
func (r *run) pastLease() time.Duration { return r.script.Lease * 5 / 4 }

func (r *run) kill() { r.replaceAll(r.victims()) }

func (r *run) replaceAll(seats []int) {
	for _, seat := range seats {
		r.replace(seat)
	}
}

func (r *run) replace(seat int) {
	r.bury(r.seated[seat])
	r.fill(seat)
}

// bury kills an actor, and leaves its seat to be filled.
func (r *run) bury(victim *player) {
	if victim.Kill(); victim.Wait(r) != -1 {
		r.Fatalf("actor %d had exited by itself:\n%s", victim.number, victim.Output())
	}
	if r.history.holds(victim.number) {
		r.history.note(sawDeadHolder)
	}
}

func (r *run) freeze() { r.freezeAll(r.victims()) }

func (r *run) freezeAll(seats []int) {
	for _, seat := range seats {
		r.seated[seat].Freeze(r)
		defer r.seated[seat].Thaw(r)
	}
	time.Sleep(r.pastLease())
}

// storm brings weather to two seats, or to all, for a time. An SDK meets it on both sides of its server.
func (r *run) storm(lasts time.Duration, decide func(dice *rand.Rand, isReply bool) fate) {
	var links []*link
	victims, everywhere := r.victims(), r.dice.IntN(3) == 0
	for seat := range r.seated {
		if !everywhere && !slices.Contains(victims, seat) {
			continue
		}
		if links = append(links, r.links[seat]); seat >= goSeats {
			links = append(links, r.servers[seat-goSeats].front)
		}
	}
	r.stormOn(links, lasts, decide)
}

func (r *run) stormOn(links []*link, lasts time.Duration, decide func(dice *rand.Rand, isReply bool) fate) {
	var mu sync.Mutex
	dice := r.script.dice(r.dice.Int64())
	w := weather(func(isReply bool) fate {
		mu.Lock()
		defer mu.Unlock()
		return decide(dice, isReply)
	})
	for _, l := range links {
		l.weather.Store(&w)
		defer l.weather.Store(nil)
	}
	time.Sleep(lasts)
}

func (r *run) delay() {
	r.storm(r.script.Lease/2, func(dice *rand.Rand, _ bool) fate {
		return fate{delay: between(dice, 200*time.Millisecond, 500*time.Millisecond) / 2} // each way
	})
}

// dropReplies lets calls through to the server. The caller then sees its connection break, or nothing at all.
func (r *run) dropReplies() {
	r.storm(r.script.Lease/2, func(dice *rand.Rand, isReply bool) fate {
		roll := dice.IntN(20)
		return fate{swallow: isReply && roll == 0, reset: isReply && roll >= 15}
	})
}

func (r *run) resetConnections() {
	r.storm(r.script.Lease/4, func(dice *rand.Rand, _ bool) fate { return fate{reset: dice.IntN(5) == 0} })
}

func (r *run) silence() {
	r.storm(r.pastLease(), func(*rand.Rand, bool) fate { return fate{swallow: true} })
}

// killWriter kills an actor while it holds the write lock of the SQLite log.
func (r *run) killWriter() {
	const writeLockByte = 120 // of the -shm file
	index, err := os.Open(r.file + "-shm")
	succeed(r, err)
	defer index.Close()
	writes := func(p *player) bool {
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: writeLockByte, Len: 1}
		succeed(r, unix.FcntlFlock(index.Fd(), unix.F_GETLK, &lock))
		return lock.Type != unix.F_UNLCK && int(lock.Pid) == p.Pid()
	}
	seat := r.dice.IntN(goSeats)
	testenv.Eventually(r, "a writer to be caught", func() bool {
		seat = (seat + 1) % goSeats // a producer that is backed up writes nothing
		victim := r.seated[seat]
		for range 100 {
			if writes(victim) {
				if r.halt(victim); writes(victim) {
					return true
				}
				victim.Thaw(r)
			}
			time.Sleep(100 * time.Microsecond)
		}
		return false
	})
	r.history.note(sawDeadWriter)
	r.replace(seat)
}

// halt freezes an actor, and returns once all its threads have stopped.
func (r *run) halt(p *player) {
	p.Freeze(r)
	var err error = unix.EINTR
	for err == unix.EINTR {
		err = unix.Waitid(unix.P_PID, p.Pid(), new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
	}
	succeed(r, err)
}

// limitFileSize refuses all writes to the store beyond some point within the SQLite log.
func (r *run) limitFileSize() {
	log, err := os.Stat(r.file + "-wal")
	succeed(r, err)
	var normal unix.Rlimit
	succeed(r, unix.Getrlimit(unix.RLIMIT_FSIZE, &normal))
	var writers []int
	for _, p := range r.seated[:goSeats] {
		writers = append(writers, p.Pid())
	}
	for _, s := range r.servers {
		writers = append(writers, s.Pid())
	}
	for _, limit := range []unix.Rlimit{{Cur: r.dice.Uint64N(uint64(log.Size()) + 1), Max: normal.Max}, normal} {
		for _, pid := range writers {
			succeed(r, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil))
		}
		if limit != normal {
			time.Sleep(between(r.dice, r.script.Lease/4, r.pastLease()))
		}
	}
}
