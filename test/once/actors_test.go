//go:build unix

package once_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// attempt is one call of a handler. Each effect adds its amount qty to the order 7, and returns the total.
type attempt struct {
	Jobs []struct {
		ID        string `json:"id"`
		Queue     string `json:"queue"`
		Kind      string `json:"kind"`
		Key       string `json:"key"`
		RequestID string `json:"request_id"`
		Fence     int64  `json:"fence"`
		RunFence  int64  `json:"run_fence"`
	} `json:"jobs,omitempty"`
	Lock *struct {
		Key   string `json:"key"`
		Fence int64  `json:"fence"`
	} `json:"lock,omitempty"`
	Calls []call `json:"calls"`
}

// call has one of Do, Batch and Adjust. On a standalone server, Do is an increment.
type call struct {
	Do     *effect  `json:"do,omitempty"`
	Max    int64    `json:"max,omitempty"`
	Batch  []effect `json:"batch,omitempty"`
	Adjust *effect  `json:"adjust,omitempty"`
	Reason string   `json:"reason"`
	Want   string   `json:"want"`
}

type effect struct {
	Job     *int         `json:"job,omitempty"`  // its place in the attempt's jobs
	Step    string       `json:"step,omitempty"` // the job's step that it is made in
	Scope   string       `json:"scope,omitempty"`
	ID      string       `json:"id,omitempty"`
	Name    string       `json:"name,omitempty"`
	Amounts once.Amounts `json:"amounts"`
	Fenced  bool         `json:"fenced,omitempty"`
	Fence   int64        `json:"fence,omitempty"`
	By      string       `json:"by,omitempty"`
}

// actor makes attempts in one language, and answers each call with words such as "applied 3" or "stale_fence".
type actor struct {
	language string
	make     func(attempt) ([]string, error)
}

// startActors returns one for each language, Go first. They create the tables side by side.
func startActors(t *testing.T, db *database) []actor {
	others := []actor{
		startProgram(t, db, "Node", checkout.Node(t, "test/once/node/actor.js")),
		startProgram(t, db, "Python", checkout.Python(t, "test/once/python/actor.py")),
	}
	if db.kind != "mysql" && db.kind != "sqlite" {
		others = append(others, startProgram(t, db, "asyncio", checkout.Python(t, "test/once/python/actor.py", "asyncio")))
	}
	for _, other := range others {
		_, err := other.make(attempt{Calls: []call{}})
		expect.OK(t, err)
	}
	g := newGoActor(t, db)
	expect.OK(t, g.store().Migrate(t.Context())) // it would fail on an index that they made differently
	return append([]actor{{"Go", func(a attempt) ([]string, error) { return g.make(t.Context(), a), nil }}}, others...)
}

// startProgram talks to an actor in lines of JSON.
func startProgram(t *testing.T, db *database, language string, cmd *exec.Cmd) actor {
	cmd.Env = append(cmd.Env, db.env()...)
	stdin, err := cmd.StdinPipe()
	expect.OK(t, err)
	stdout, err := cmd.StdoutPipe()
	expect.OK(t, err)
	process, lines := testenv.Start(t, cmd), bufio.NewScanner(stdout)
	return actor{language, func(a attempt) (answers []string, err error) {
		if err := json.NewEncoder(stdin).Encode(a); err != nil || !lines.Scan() {
			return nil, fmt.Errorf("%s has ended:\n%s", language, process.Output())
		}
		err = json.Unmarshal(lines.Bytes(), &answers)
		return answers, err
	}}
}
