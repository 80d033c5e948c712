//go:build linux

package faults

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

var (
	killServer  = fault{"killed server", (*run).killServer, sawDeadServer}
	lostAnswers = fault{"lost HTTP answers", (*run).loseAnswers, sawLostAnswer}

	// These leave no choice of victim to chance, for runs too short to meet them all.
	killSDKs   = fault{kill.name, func(r *run) { r.replaceAll(sdkSeats) }, kill.shows}
	freezeSDKs = fault{freeze.name, func(r *run) { r.freezeAll(sdkSeats) }, freeze.shows}
)

// serverFaults can strike any site, where the SDKs take part.
var serverFaults = []fault{killServer, lostAnswers}

// server is the onelane serve of one SDK's seat.
type server struct {
	*testenv.Process
	seat  int
	addr  string
	front *link // from the actor
}

func (r *run) startServers() {
	noteLoss := func(reply []byte) {
		if bytes.Contains(reply, []byte(`"outcome":"created"`)) {
			r.history.note(sawLostAnswer)
		}
	}
	for _, seat := range sdkSeats {
		s := &server{seat: seat, addr: testenv.Addr(testenv.FreePort(r))}
		r.serve(s)
		// An SDK waits 15 s and more on a silent connection, and each fault would last as long.
		s.front = (&link{lost: noteLoss, patience: r.pastLease()}).start(r.T, s.addr)
		r.servers = append(r.servers, s)
	}
}

// serve starts a server's process. Faults outlast its outage window, so the SDKs meet 503s too.
func (r *run) serve(s *server) {
	cmd := checkout.Command(r, ".", r.script.Binary, "serve",
		"--store", r.urlFor(s.seat), "--listen", s.addr, "--outage-window", (r.script.Lease / 2).String())
	cmd.Env = append(append(cmd.Env, goSettings...), fmt.Sprint("GOMAXPROCS=", r.script.Threads))
	s.Process = testenv.Start(r, cmd)
	s.WaitReady(r, func() bool { // for an answer, since it listens before it has opened the store, and exits if it cannot
		answer, err := (&http.Client{Timeout: testenv.Patience}).Head("http://" + s.addr + "/")
		return err == nil && answer.Body.Close() == nil
	})
}

// killServer kills each server as its worker holds a job, and starts it again, perhaps only when that has lapsed.
func (r *run) killServer() {
	for _, s := range r.servers {
		actor := r.seated[s.seat]
		actor.WaitReady(r, func() bool { return r.history.holds(actor.number) })
		if s.Kill(); s.Wait(r) != -1 {
			r.Fatalf("a server had exited by itself:\n%s", s.Output())
		}
		if r.history.holds(actor.number) {
			r.history.note(sawDeadServer)
		}
	}
	time.Sleep(between(r.dice, 0, r.pastLease()))
	for _, s := range r.servers {
		r.serve(s)
	}
}

// loseAnswers lets the SDKs' requests through, and breaks the connections of half the answers.
func (r *run) loseAnswers() {
	var links []*link
	for _, s := range r.servers {
		links = append(links, s.front)
	}
	r.stormOn(links, r.script.Lease/2, func(dice *rand.Rand, isReply bool) fate { return fate{reset: isReply && dice.IntN(2) == 0} })
}
