package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// interpreter is a language whose queues the programs in a folder of that name drive.
type interpreter string

const (
	node   interpreter = "node"
	python interpreter = "python"
)

// command runs a program in a group of its own, so that its children end with it.
func (i interpreter) command(ctx context.Context, args ...string) *exec.Cmd {
	program := "node"
	if i == python {
		program = *pythonProgram
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = filepath.Join(*dir, string(i)), os.Stderr
	cmd.Env = append(cmd.Environ(), "PYTHONPATH=../../../sdk/python", "PYTHONDONTWRITEBYTECODE=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// remoteSettings choose and tune a queue that runs on Node or Python.
type remoteSettings struct {
	Library     string `json:"library"`
	Workers     int    `json:"workers"`
	Concurrency int    `json:"concurrency"`
}

func (s remoteSettings) on(p *remote) system {
	name := fmt.Sprintf("%s %d×%d", s.Library, s.Workers, s.Concurrency)
	return system{name: name, peer: true, ordered: s.Library == "groupmq", bulk: true,
		open: func(ctx context.Context, _ trial, at place, w workload) (session, error) {
			setup := map[string]any{"settings": s, "load": w, "producers": at.producers, "workers": at.workers, "retainedJobs": retainedJobs}
			return p, p.call(ctx, "open", setup, nil)
		}}
}

// remote is node/main.js or python/main.py, which holds one session at a time. It
// starts when first needed and lasts for the whole benchmark, so that its code stays compiled.
type remote struct {
	interpreter
	args []string

	cmd      *exec.Cmd
	kill     context.CancelFunc
	requests *json.Encoder
	replies  *json.Decoder
}

var (
	nodeProcess = &remote{interpreter: node, args: []string{"--expose-gc", "--max-semi-space-size=64", "main.js"}}
	// plainNode is for Onelane, which goes without the larger heap that the peers get.
	plainNode     = &remote{interpreter: node, args: []string{"--expose-gc", "main.js"}}
	pythonProcess = &remote{interpreter: python, args: []string{"main.py"}}
)

func (p *remote) launch() error {
	life, kill := context.WithCancel(context.Background())
	cmd := p.command(life, p.args...)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		kill()
		return err
	}
	p.cmd, p.kill, p.requests, p.replies = cmd, kill, json.NewEncoder(in), json.NewDecoder(out)
	return nil
}

func (p *remote) stop() {
	if p.cmd != nil {
		_ = p.cmd.Cancel() // fails only if the whole group has ended already
		_ = p.cmd.Wait()
		p.kill()
		p.cmd = nil
	}
}

// call sends a line and reads one. On any failure the process prints the cause and ends.
func (p *remote) call(ctx context.Context, step string, setup, reply any) error {
	if p.cmd == nil && step != "open" {
		return fmt.Errorf("%s has ended", p.interpreter)
	} else if p.cmd == nil {
		if err := p.launch(); err != nil {
			return err
		}
	}
	defer context.AfterFunc(ctx, p.kill)()
	err := p.requests.Encode(map[string]any{"step": step, "setup": setup})
	if err == nil {
		err = p.replies.Decode(&reply)
	}
	if err != nil {
		p.stop()
		return fmt.Errorf("%s failed in %s: %w", p.interpreter, step, errors.Join(ctx.Err(), err))
	}
	return nil
}

func (p *remote) produce(ctx context.Context) error { return p.call(ctx, "produce", nil, nil) }

func (p *remote) start(ctx context.Context) error { return p.call(ctx, "start", nil, nil) }

func (p *remote) awaitHandlers(ctx context.Context) error {
	return p.call(ctx, "awaitHandlers", nil, nil)
}

func (p *remote) counts(ctx context.Context) (now counts, err error) {
	err = p.call(ctx, "counts", nil, &now)
	return now, err
}

func (p *remote) close(ctx context.Context) (seen trace, err error) {
	err = p.call(ctx, "close", nil, &seen)
	return seen, err
}
