package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// untilParentEnds returns a context that ends with standard input, or with the parent, since a process
// that it has forked may keep the pipe open. Signals do not end it: one that is sent to the whole group
// must leave the parent a server on which to settle its last jobs.
func (a *app) untilParentEnds(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		_, _ = io.Copy(io.Discard, a.stdin) // an error ends it too
		stop()
	}()
	parent := os.Getppid()
	go func() {
		for os.Getppid() == parent && ctx.Err() == nil {
			time.Sleep(250 * time.Millisecond)
		}
		stop()
	}()
	return ctx, stop
}
