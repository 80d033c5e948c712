//go:build linux

package workers

import (
	"flag"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

var (
	ported = flag.String("worker", "", "test the worker that this `command` starts, from the root of the repository, and no other")
	width  = flag.Int("width", 16, "how many scenarios go on side by side; they mostly wait")
)

// feature is something that only some workers have.
type feature string

const (
	overHTTP           feature = "talks to onelane serve"
	slots              feature = "runs several jobs at once"
	runs               feature = "claims runs"
	renewsUntilSettled feature = "renews a job whose handler has returned"
)

// subject is a worker under test.
type subject struct {
	name    string
	command func(testing.TB) *exec.Cmd
	lacks   []feature
}

const programs = "test/workers/programs/"

func subjects() []subject {
	if words := strings.Fields(*ported); len(words) > 0 {
		return []subject{{name: "ported", command: func(tb testing.TB) *exec.Cmd { return atRoot(tb, words[0], words[1:]...) }}}
	}
	return []subject{
		{name: "Go", command: goWorker, lacks: []feature{overHTTP, renewsUntilSettled}},
		{name: "Node", command: func(tb testing.TB) *exec.Cmd { return checkout.Node(tb, programs+"worker.mjs") }},
		{name: "Python", command: func(tb testing.TB) *exec.Cmd { return checkout.Python(tb, programs+"worker.py", "threads") }},
		{name: "asyncio", command: func(tb testing.TB) *exec.Cmd { return checkout.Python(tb, programs+"worker.py", "asyncio") }},
		{name: "PHP", lacks: []feature{slots, runs}, command: func(tb testing.TB) *exec.Cmd {
			return atRoot(tb, testenv.Require(tb, "php", "apt-get install php-cli"), programs+"worker.php")
		}},
	}
}

func atRoot(tb testing.TB, program string, args ...string) *exec.Cmd {
	return checkout.Command(tb, checkout.Path(tb, "."), program, args...)
}

var scenarios = []struct {
	name  string
	play  func(*stage)
	needs feature
}{
	{name: "a block past the timeout", play: blockPastTimeout},
	{name: "a block of several leases", play: blockForSeveralLeases},
	{name: "arrivals during a block", play: arriveDuringBlock},
	{name: "timeout", play: timeOut},
	{name: "an ignored timeout", play: ignoreTimeout},
	{name: "cancel", play: cancel},
	{name: "two attempts at one job", play: holdTwoAttempts, needs: slots},
	{name: "an unknown kind", play: offerUnknownKind},
	{name: "a result that is too large", play: returnTooMuch, needs: overHTTP},
	{name: "a run cut by a failure", play: cutRunByFailure, needs: runs},

	{name: "a lost reply to a claim", play: loseClaimReplies},
	{name: "a lost reply to a settle", play: loseSettleReplies},
	{name: "a lost reply to a renewal", play: loseRenewalReplies},
	{name: "a silent renewal", play: silenceRenewal},
	{name: "a success that cannot be delivered", play: cutSettles},
	{name: "a success that is held up past the lease", play: cutSettlesPastLease, needs: renewsUntilSettled},
	{name: "a success that is refused", play: refuseSettle, needs: overHTTP},
	{name: "a restarted server", play: restartServer, needs: overHTTP},
	{name: "a store outage", play: restartStore},
	{name: "a frozen store", play: freezeStore},
	{name: "a store outage past the lease", play: stopStorePastLease},

	{name: "its name", play: readName},
	{name: "a freeze past the lease", play: freeze},
	{name: "kill -9", play: kill},
	{name: "SIGTERM, and a job that ends in time", play: terminateWithinGrace},
	{name: "SIGTERM, and a job that is handed back", play: terminatePastGrace},
	{name: "SIGTERM, and a job that will not stop", play: terminateStubborn},
	{name: "SIGTERM in a run", play: terminateInRun, needs: runs},
}

func TestWorkers(t *testing.T) {
	binary, room := checkout.Binary(t), make(chan struct{}, *width)
	// t.Parallel would allow only as many as there are processors.
	var all sync.WaitGroup
	defer all.Wait()
	for _, worker := range subjects() {
		for _, scenario := range scenarios {
			if slices.Contains(worker.lacks, scenario.needs) {
				continue
			}
			room <- struct{}{}
			all.Go(func() {
				defer func() { <-room }()
				t.Run(worker.name+"/"+scenario.name, func(t *testing.T) { scenario.play(newStage(t, binary, worker)) })
			})
		}
	}
}

func TestMain(m *testing.M) {
	if os.Getenv(goWorkerVariable) != "" {
		runGoWorker()
		return
	}
	m.Run()
}
