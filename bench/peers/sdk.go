package main

import (
	"context"
	"errors"
	"runtime"

	"github.com/onelane-go/onelane/bench/internal/rig"
)

// sdkMeasures set the Node and Python packages against the queues of their own languages.
func sdkMeasures() []measure {
	n, cores := *jobs, runtime.NumCPU()
	retained := func(jobs int) method { return draining(workload{Jobs: jobs, Keys: 1000, Retain: true}, 0) }
	celery := remoteSettings{Library: "celery", Workers: cores, Concurrency: 1}
	rq := remoteSettings{Library: "rq", Workers: 2 * cores, Concurrency: 1}
	return []measure{
		{name: "node_drain", work: count(n, "jobs over 1,000 keys, all retained"), score: jobRate, target: 3, shorten: always,
			entrants: retained(n).of(served(plainNode, 500), served(plainNode, 100), bullMQAt(1, 500), bestBullMQ, bullMQAt(4, 50))},
		{name: "node_enqueue", work: count(n, "jobs from 64 callers, one a call"), score: jobRate, target: 1.5, shorten: always,
			entrants: enqueuing(workload{Jobs: n, Callers: 64, Batch: 1}).of(served(plainNode, 100), bestBullMQ)},
		{name: "python_drain", work: count(n/4, "jobs over 1,000 keys, which only Onelane retains"), score: jobRate, target: 3, shorten: always,
			entrants: append(retained(n/4).of(served(pythonProcess, 100), served(pythonProcess, 10)),
				draining(workload{Jobs: n / 4}, 0).of(celery.on(pythonProcess), rq.on(pythonProcess))...)},
		flatMemory(node, "memory.js", 10*n),
		flatMemory(python, "memory.py", 10*n),
	}
}

// serve starts onelane serve, with its defaults, on the trial's Redis.
func (t trial) serve(ctx context.Context) (*rig.Server, error) {
	return rig.Start(ctx, func(port string) []string {
		return []string{*binary, "serve", "--store", "redis://" + t.redis.addr, "--listen", "127.0.0.1:" + port}
	})
}

// served is one worker of Onelane's package for a language, with a server of its own.
func served(p *remote, concurrency int) system {
	sdk := remoteSettings{Library: "onelane", Workers: 1, Concurrency: concurrency}.on(p)
	return system{name: sdk.name, ordered: true, bulk: true, open: func(ctx context.Context, t trial, at place, w workload) (_ session, err error) {
		var s servedSession
		if s.inspector, err = ours.open(ctx, t, at, w); err != nil {
			return nil, err
		}
		if s.server, err = t.serve(ctx); err == nil {
			s.session, err = sdk.open(ctx, t, place{s.server.Addr.String(), s.server.Addr.String()}, w)
		}
		if err != nil {
			return nil, errors.Join(err, s.release(ctx))
		}
		return s, nil
	}}
}

// servedSession takes its counts from the store, and so not on the word of what it measures.
type servedSession struct {
	session
	inspector session
	server    *rig.Server
}

func (s servedSession) counts(ctx context.Context) (counts, error) { return s.inspector.counts(ctx) }

func (s servedSession) close(ctx context.Context) (trace, error) {
	seen, err := s.session.close(ctx)
	return seen, errors.Join(err, s.release(ctx))
}

func (s servedSession) release(ctx context.Context) error {
	if s.server != nil {
		s.server.Stop()
	}
	_, err := s.inspector.close(ctx)
	return err
}
