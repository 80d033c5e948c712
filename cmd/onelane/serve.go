package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/onelane-go/onelane/server"
)

const defaultListen = "127.0.0.1:7410"

// heapFloor is never touched. A server keeps so little that without it the collector would run every few requests.
const heapFloor = 16 << 20

// serveOptions are the flags of serve.
type serveOptions struct {
	listen   string
	grace    time.Duration
	config   server.Config
	embedded bool
}

func serveCommand(a *app) *cobra.Command {
	options := serveOptions{grace: 30 * time.Second}
	outageWindow := 10 * time.Second
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API, the dashboard and metrics",
		Long: `Serve the HTTP API, the dashboard, /metrics, /healthz and /openapi.json, and
run the store's schedules and upkeep.

Without a token the server listens on loopback only.`,
		Example: `  onelane serve
  ONELANE_TOKEN=$(cat token.txt) onelane serve --listen :7410`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.config.OutageWindow = cmp.Or(outageWindow, time.Microsecond) // to the library zero means the default
			options.config.Token = cmp.Or(options.config.Token, envToken())
			return a.serve(cmd.Context(), options)
		},
	}
	cmd.Flags().StringVar(&options.listen, "listen", defaultListen, "the `address` to listen on")
	cmd.Flags().StringVar(&options.config.Token, "token", "", "the `secret` that callers must have (default $ONELANE_TOKEN)")
	cmd.Flags().BoolVar(&options.config.ReadOnly, "read-only", false, "refuse every request that would change something")
	cmd.Flags().StringSliceVar(&options.config.Hosts, "allow-host", nil, "without a token, also answer to this `name`, for a proxy that has its own login")
	durationFlag(cmd, &outageWindow, "outage-window", "answer 503 once the store has been silent for this `duration`")
	durationFlag(cmd, &options.grace, "grace", "on SIGTERM or Ctrl-C, let requests in progress go on for this `duration`")
	cmd.Flags().BoolVar(&options.embedded, "embedded", false, "serve a parent process: print the URL as JSON, and stop only when standard input or the parent ends")
	a.outboxFlag(cmd)
	a.metricsLimitFlag(cmd)
	a.limitFlags(cmd)
	return cmd
}

func envToken() string { return strings.TrimSpace(os.Getenv("ONELANE_TOKEN")) }

func (a *app) serve(ctx context.Context, options serveOptions) error {
	if options.embedded {
		var stop context.CancelFunc
		ctx, stop = a.untilParentEnds(ctx)
		defer stop()
		a.log = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelError}))
		a.config.Logger = a.log
	}
	listener, err := options.open()
	if err != nil {
		return err
	}
	defer listener.Close()
	options.config.Metrics = a.metrics().Handler()
	options.config.Outbox, err = a.givenOutbox(ctx)
	if err != nil {
		return err
	}
	client, err := a.open(ctx)
	if err != nil {
		return err
	}
	options.config.Version = currentBuild().Version
	handler, err := server.New(client, options.config)
	if err != nil {
		return err
	}
	url := "http://" + listener.Addr().String()
	if options.embedded {
		a.out.object(map[string]string{"url": url})
	}
	a.log.Info("serving", "url", url, "store", a.storeName, "read_only", options.config.ReadOnly)
	defer runtime.KeepAlive(make([]byte, heapFloor))
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return handler.Run(ctx) })
	running.Go(func() error { return a.serveAPI(ctx, listener, handler, options.grace) })
	return running.Wait()
}

// open checks the options, and listens.
func (o serveOptions) open() (net.Listener, error) {
	if err := o.config.Validate(); err != nil {
		return nil, err
	}
	address, err := net.ResolveTCPAddr("tcp", o.listen)
	if err != nil {
		return nil, usagef("--listen: %w", err)
	}
	if o.config.Token == "" && !address.IP.IsLoopback() {
		return nil, usagef("--listen %s is open to other machines, which needs --token or ONELANE_TOKEN", o.listen)
	}
	return net.Listen("tcp", address.String())
}

// serveAPI serves until ctx ends, and then gives the requests in progress their grace.
func (a *app) serveAPI(ctx context.Context, listener net.Listener, handler http.Handler, grace time.Duration) error {
	web := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(a.log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 2 * time.Minute, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	defer web.Close()
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	a.log.Info("stopping once the requests in progress end; signal again to stop at once")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if err := web.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	a.log.Warn("cut off the requests that outlasted the grace period")
	return nil
}
