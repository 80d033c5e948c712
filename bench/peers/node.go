package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// nodeSettings choose and tune a peer that runs on Node.
type nodeSettings struct {
	Library     string `json:"library"`
	Workers     int    `json:"workers"`
	Concurrency int    `json:"concurrency"`
}

func (s nodeSettings) system() system {
	name := fmt.Sprintf("%s %d×%d", s.Library, s.Workers, s.Concurrency)
	return system{name: name, peer: true, ordered: s.Library == "groupmq", bulk: true,
		open: func(ctx context.Context, t trial, at place, w workload) (session, error) {
			setup := map[string]any{"settings": s, "load": w, "producers": at.producers, "workers": at.workers, "retainedJobs": retainedJobs}
			return t.node, t.node.call(ctx, "open", setup, nil)
		}}
}

// nodeProcess is node/main.js, which holds one session at a time. It lasts for
// the whole benchmark, so that its code stays compiled.
type nodeProcess struct {
	dir      string
	cmd      *exec.Cmd
	requests *json.Encoder
	replies  *json.Decoder
}

func (p *nodeProcess) launch() error {
	cmd := exec.Command("node", "--expose-gc", "--max-semi-space-size=64", "main.js")
	cmd.Dir, cmd.Stderr = p.dir, os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.requests, p.replies = cmd, json.NewEncoder(in), json.NewDecoder(out)
	return nil
}

func (p *nodeProcess) stop() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // fails only if it has ended already
		_ = p.cmd.Wait()
		p.cmd = nil
	}
}

// call sends a line and reads one. On any failure Node prints the cause and ends.
func (p *nodeProcess) call(ctx context.Context, step string, setup, reply any) error {
	if p.cmd == nil && step != "open" {
		return errors.New("node has ended")
	} else if p.cmd == nil {
		if err := p.launch(); err != nil {
			return err
		}
	}
	process := p.cmd.Process
	defer context.AfterFunc(ctx, func() { _ = process.Kill() })()
	err := p.requests.Encode(map[string]any{"step": step, "setup": setup})
	if err == nil {
		err = p.replies.Decode(&reply)
	}
	if err != nil {
		p.stop()
		return fmt.Errorf("node failed in %s: %w", step, errors.Join(ctx.Err(), err))
	}
	return nil
}

func (p *nodeProcess) produce(ctx context.Context) error { return p.call(ctx, "produce", nil, nil) }

func (p *nodeProcess) start(ctx context.Context) error { return p.call(ctx, "start", nil, nil) }

func (p *nodeProcess) awaitHandlers(ctx context.Context) error {
	return p.call(ctx, "awaitHandlers", nil, nil)
}

func (p *nodeProcess) counts(ctx context.Context) (now counts, err error) {
	err = p.call(ctx, "counts", nil, &now)
	return now, err
}

func (p *nodeProcess) close(ctx context.Context) (seen trace, err error) {
	err = p.call(ctx, "close", nil, &seen)
	return seen, err
}
