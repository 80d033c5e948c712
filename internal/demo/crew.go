package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/onelane-go/onelane/internal/child"
)

var workerNames = []string{"worker 1", "worker 2", "worker 3"}

// crew is the worker processes.
type crew struct {
	reports chan report
	exits   chan exit
	stop    func()
}

type exit struct {
	worker string
	how    error
}

func startCrew(ctx context.Context, program []string, brief briefing) *crew {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	c := &crew{reports: make(chan report), exits: make(chan exit, len(workerNames)), stop: func() {
		cancel()
		running.Wait()
	}}
	for _, name := range workerNames {
		brief := brief
		brief.Name = name
		output, stdout := io.Pipe()
		running.Go(func() { c.relay(ctx, output) })
		running.Go(func() {
			defer stdout.Close()
			c.exits <- exit{name, runWorker(ctx, program, brief, stdout)}
		})
	}
	return c
}

// runWorker returns how the worker ended.
func runWorker(ctx context.Context, program []string, brief briefing, stdout io.Writer) error {
	stdin, err := json.Marshal(brief)
	if err != nil {
		return err
	}
	log := child.Tail{Limit: 500}
	ended, err := child.Command{Args: program, Stdin: bytes.NewReader(stdin), Stdout: stdout, Stderr: &log, Grace: time.Second}.Run(ctx)
	if err != nil {
		return err
	}
	return fmt.Errorf("%s: %s", ended.Status, bytes.TrimSpace(log.Bytes()))
}

func (c *crew) relay(ctx context.Context, output io.ReadCloser) {
	defer output.Close()
	for lines := json.NewDecoder(output); ; {
		var next report
		if lines.Decode(&next) != nil {
			return
		}
		select {
		case c.reports <- next:
		case <-ctx.Done():
			return
		}
	}
}
