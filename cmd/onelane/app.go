package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/cmd/onelane/internal/storeurl"
	"github.com/onelane-go/onelane/cmd/onelane/internal/userdb"
	"github.com/onelane-go/onelane/promonelane"
)

// app is what the commands share.
type app struct {
	stdin  io.Reader
	out    *printer
	stderr io.Writer
	log    *slog.Logger
	// config is the client's. A command may adjust it before it calls open.
	config onelane.Config
	onOpen func(*onelane.Client) // may be nil
	// limitedMetrics are those that --metrics-limit asks for.
	limitedMetrics *promonelane.Metrics
	// watching are the metrics that are served, if any are.
	watching *promonelane.Metrics

	storeFlag   string
	whenMissing whenMissing
	tempDir     string // of the store that stands in for a missing one
	storeName   string // once open; it holds no password
	client      *onelane.Client

	outboxURL string
	database  *userdb.Database // the outbox's, once open
}

func newApp(stdin io.Reader, stdout, stderr io.Writer) *app {
	log := slog.New(slog.NewTextHandler(stderr, nil))
	return &app{stdin: stdin, out: &printer{to: stdout}, stderr: stderr, log: log, config: onelane.Config{Logger: log}}
}

// givenStore is the URL of the store that the user named, if any.
func (a *app) givenStore() string { return cmp.Or(a.storeFlag, os.Getenv("ONELANE_STORE")) }

func (a *app) storeURL() string { return cmp.Or(a.givenStore(), storeurl.Default) }

// open returns the client, which is closed when the command ends. Opening may
// create a file, so a command checks its input first.
func (a *app) open(ctx context.Context) (*onelane.Client, error) {
	if a.client != nil {
		return a.client, nil
	}
	store, name, err := a.openStore(ctx)
	if err != nil {
		return nil, err
	}
	a.storeName = name
	a.client, err = onelane.New(store, a.config)
	if err != nil {
		store.Close()
	} else if a.onOpen != nil {
		a.onOpen(a.client)
	}
	return a.client, err
}

// observe adds to the observers of a client that has yet to be opened.
func (a *app) observe(observer func(onelane.Event)) {
	earlier := a.config.Observer
	a.config.Observer = func(event onelane.Event) {
		if earlier != nil {
			earlier(event)
		}
		observer(event)
	}
}

func (a *app) close() error {
	defer os.RemoveAll(a.tempDir) // which does nothing if there is none
	if a.database != nil {
		a.database.Close()
	}
	if a.client == nil {
		return nil
	}
	return a.client.Close()
}

// notef tells people something that is not a result.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, printable(fmt.Sprintf(format, args...), ""))
}

// suggest spells an onelane command for the same store, to be pasted into a shell.
func (a *app) suggest(args ...string) string {
	words := []string{"onelane"}
	if a.storeFlag != "" {
		words = append(words, "--store", storeurl.Redact(a.storeFlag))
	}
	return shellLine(append(words, args...)...)
}
