package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/onelane-go/onelane/cmd/onelane/internal/storeurl"
	"github.com/onelane-go/onelane/cmd/onelane/internal/userdb"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/relay"
	"github.com/onelane-go/onelane/internal/relay/mongotable"
	"github.com/onelane-go/onelane/internal/relay/sqltable"
	"github.com/onelane-go/onelane/outbox"
)

const databaseUsage = "sqlite:PATH, or a postgres, mysql or mongodb `URL`"

func outboxCommand(a *app) *cobra.Command {
	cmd := group("outbox", "Relay jobs that commit with your own rows",
		withMetrics(outboxRelayCommand)(a), outboxShowCommand(a), outboxListCommand(a),
		outboxChangeCommand(a, "retry", "Let rows that were set aside be relayed again", "Retried", relay.Retrying),
		outboxChangeCommand(a, "delete", "Delete rows that were set aside", "Deleted", relay.Deleting),
		outboxAttachCommand(a), outboxMigrateCommand(a), outboxSchemaCommand(a))
	cmd.PersistentFlags().StringVar(&a.outboxURL, "database", "", databaseUsage+" (default $ONELANE_OUTBOX, or else the database of a PostgreSQL store)")
	return cmd
}

// outboxFlag lets a long-running command relay an outbox as well.
func (a *app) outboxFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.outboxURL, "outbox", "", "also relay the outbox at "+databaseUsage+" (default $ONELANE_OUTBOX)")
}

// givenTable connects to the outbox that the user named, and is nil if there is none.
func (a *app) givenTable(ctx context.Context) (table relay.Table, err error) {
	url := cmp.Or(a.outboxURL, os.Getenv("ONELANE_OUTBOX"))
	if url == "" {
		return nil, nil
	}
	a.database, err = userdb.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	return a.database.Outbox, nil
}

// givenOutbox is givenTable, with the store that it feeds.
func (a *app) givenOutbox(ctx context.Context) (*outbox.Outbox, error) {
	table, err := a.givenTable(ctx)
	if table == nil {
		return nil, err
	}
	if err := relay.RowsOf(table).Check(ctx); err != nil {
		return nil, err
	}
	client, err := a.open(ctx)
	if err != nil {
		return nil, err
	}
	box, err := relay.New(client, table)
	if a.watching != nil {
		a.watching.WatchOutbox((*outbox.Outbox)(box))
	}
	return (*outbox.Outbox)(box), err
}

// openOutbox returns the outbox that the user named, or else the store's own.
func (a *app) openOutbox(ctx context.Context) (*relay.Outbox, error) {
	given, err := a.givenOutbox(ctx)
	if given != nil || err != nil {
		return (*relay.Outbox)(given), err
	}
	own, err := a.ownOutbox(ctx)
	if err != nil {
		return nil, err
	}
	return own, own.Rows().Check(ctx)
}

func (a *app) ownOutbox(ctx context.Context) (*relay.Outbox, error) {
	missing := usagef("missing --database, or ONELANE_OUTBOX")
	if _, isFile := storeurl.SQLitePath(a.storeURL()); isFile { // which opening might create
		return nil, missing
	}
	client, err := a.open(ctx)
	if err != nil {
		return nil, err
	}
	if own := relay.Own(client); own != nil {
		return own, nil
	}
	return nil, missing
}

// outboxRows opens no store unless the outbox is that store's own.
func (a *app) outboxRows(ctx context.Context) (relay.Rows, error) {
	table, err := a.givenTable(ctx)
	if table != nil || err != nil {
		return relay.RowsOf(table), err
	}
	own, err := a.ownOutbox(ctx)
	if err != nil {
		return relay.Rows{}, err
	}
	return own.Rows(), nil
}

func outboxRelayCommand(a *app) *cobra.Command {
	var drain bool
	cmd := &cobra.Command{
		Use:     "relay",
		Short:   "Turn each committed row into a job",
		Long:    "Turn each committed row into a job, exactly once. Any number of relays may run, and be killed at any point.",
		Example: "  onelane outbox relay --database postgres://app@db/shop --store redis://cache",
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.relayOutbox(cmd.Context(), drain) },
	}
	cmd.Flags().BoolVar(&drain, "drain", false, "exit once no row is waiting")
	a.limitFlags(cmd)
	return cmd
}

func (a *app) relayOutbox(ctx context.Context, drain bool) error {
	box, err := a.openOutbox(ctx)
	if err != nil {
		return err
	}
	stats, err := box.Stats(ctx)
	switch {
	case err != nil:
		return err
	case stats.OtherStore:
		return outbox.ErrOtherStore
	case !drain:
		a.log.Info("relaying", "store", a.storeName, "waiting", stats.Waiting)
		return box.Relay(ctx)
	}
	relayed, err := box.Flush(ctx)
	if err == nil {
		a.out.result(map[string]int{"relayed": relayed}, "Relayed %s.", count(relayed, "row"))
	}
	return err
}

func outboxShowCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "show",
		Short: "Count the rows that wait, and those set aside",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			box, err := a.openOutbox(cmd.Context())
			if err != nil {
				return err
			}
			stats, err := box.Stats(cmd.Context())
			if err != nil {
				return err
			}
			a.out.record(stats, detail{"Waiting", stats.Waiting}, detail{"Oldest", stats.OldestWaiting}, detail{"Set aside", stats.SetAside})
			if stats.OtherStore {
				a.notef("Note: %v.", outbox.ErrOtherStore)
			}
			return nil
		},
	}
}

func outboxAttachCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "attach",
		Short: "Make the outbox feed this store from now on",
		Long: `Make the outbox feed this store from now on: a new store, or one that has lost its data.
Relays into any other store stop. Rows that were on their way are set aside as maybe_relayed.`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			box, err := a.openOutbox(cmd.Context())
			if err == nil {
				err = box.Attach(cmd.Context())
			}
			if err == nil {
				a.out.result(map[string]string{"store": a.storeName}, "The outbox feeds %s.", a.storeName)
			}
			return err
		},
	}
}

func outboxMigrateCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Create the outbox's tables if they are missing",
		Args:  noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			rows, err := a.outboxRows(cmd.Context())
			if err != nil {
				return err
			}
			return rows.Migrate(cmd.Context())
		},
	}
}

func outboxSchemaCommand(a *app) *cobra.Command {
	dialects := []string{"postgres", "mysql", "sqlite", "mongodb"}
	return &cobra.Command{
		Use:       "schema {postgres | mysql | sqlite | mongodb}",
		Short:     "Print what creates the outbox's tables",
		Args:      cobra.MatchAll(needs("the dialect: postgres, mysql, sqlite or mongodb"), cobra.ExactArgs(1)),
		ValidArgs: dialects,
		RunE: func(_ *cobra.Command, args []string) error {
			name, err := limits.Word("dialect", args[0], dialects...)
			if dialect, isSQL := sqltable.Dialects[name]; isSQL {
				fmt.Fprint(a.out, dialect.Schema)
			} else if err == nil {
				fmt.Fprint(a.out, mongotable.Schema)
			}
			return err
		},
	}
}
