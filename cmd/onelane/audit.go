package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/onelane-go/onelane/cmd/onelane/internal/userdb"
	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/internal/wake"
	"github.com/onelane-go/onelane/once"
	"github.com/onelane-go/onelane/once/oncesql"
)

// auditOptions are the flags of audit that say what to compare, and when.
type auditOptions struct {
	once.AuditConfig
	every, timeout time.Duration
}

var errNoDatabase = usagef("missing --database, or ONELANE_DATABASE")

func auditCommand(a *app) *cobra.Command {
	config := auditOptions{AuditConfig: once.AuditConfig{Logger: a.log}, timeout: 15 * time.Minute}
	var database string
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Compare a counter in your database with its receipts",
		Long: `Compare a counter in every row or document with the sum of its receipts. It writes nothing.
Exits 1 on a mismatch. With --every it goes on until stopped, and then exits 1 if any audit did not pass.`,
		Example: `  onelane audit --database postgres://app@db/shop --table orders --field qty --scope-prefix order:
  onelane audit --database mongodb://db/mes --collection orders --field input --every 5m`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.audit(cmd.Context(), cmp.Or(database, os.Getenv("ONELANE_DATABASE")), config)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&database, "database", "", databaseUsage+" (default $ONELANE_DATABASE)")
	flags.StringVar(&config.Table, "table", "", "the table's `name`")
	flags.StringVar(&config.Table, "collection", "", "the collection's `name`")
	flags.StringVar(&config.IDField, "id", "", "the `field` that identifies a row (default id, and _id in MongoDB)")
	flags.StringVar(&config.Field, "field", "", "the `field` that holds the counter")
	flags.StringVar(&config.Amount, "amount", "", "the counter's `name` on the receipts (default the field's)")
	flags.StringVar(&config.ScopePrefix, "scope-prefix", "", "the `text` before a row's id in its scope, such as order:")
	durationFlag(cmd, &config.every, "every", "audit again after each such `duration`")
	parsedFlag(cmd, &config.timeout, "timeout", parseTimeout, "fail an audit that outlasts this `duration`").DefValue = limits.FormatDuration(config.timeout)
	cmd.MarkFlagsOneRequired("table", "collection")
	cmd.MarkFlagsMutuallyExclusive("table", "collection")
	cobra.CheckErr(cmd.MarkFlagRequired("field"))
	cmd.AddCommand(auditPruneCommand(a), auditSchemaCommand(a))
	return cmd
}

func (a *app) audit(ctx context.Context, url string, config auditOptions) error {
	if url == "" {
		return errNoDatabase
	}
	db, err := userdb.OpenReadOnly(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	// An error at first is most likely in the flags. Later ones are logged, and ridden out.
	passed, err := a.auditOnce(ctx, db, config)
	if err != nil {
		return err
	}
	for config.every > 0 && wake.Sleep(ctx, config.every) {
		passedAgain, _ := a.auditOnce(ctx, db, config)
		if ctx.Err() == nil {
			passed = passed && passedAgain
		}
	}
	if !passed {
		return exitSilently(exitFailure)
	}
	return nil
}

func (a *app) auditOnce(ctx context.Context, db *userdb.Database, config auditOptions) (passed bool, err error) {
	// An audit that hung would never raise an alert again.
	ctx, cancel := context.WithTimeoutCause(ctx, config.timeout, fmt.Errorf("not done within --timeout %s", limits.FormatDuration(config.timeout)))
	defer cancel()
	report, err := db.Audit(ctx, config.AuditConfig)
	if err != nil {
		return false, err
	}
	a.out.result(report, "Checked %s: %d mismatched.", count(report.Checked, "counter"), report.Mismatched)
	if report.Mismatched > 0 && !a.out.json {
		list := a.out.table("SCOPE", "COUNTER", "RECEIPTS", "DIFFERENCE")
		for _, m := range report.Mismatches {
			var live any = m.Live
			if m.Missing {
				live = "missing"
			}
			list.row(m, m.Scope, live, m.Recorded, fmt.Sprintf("%+d", m.Live-m.Recorded))
		}
		list.end("")
	}
	return report.Mismatched == 0, nil
}

func auditPruneCommand(a *app) *cobra.Command {
	var database string
	var age time.Duration
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove old receipts, and keep their sums",
		Long: `Remove old receipts, and keep their sums for the audit. A repeat of a pruned effect
is applied again, so choose an age beyond the retention of failed jobs.`,
		Example: "  onelane audit prune --database postgres://app@db/shop --older-than 90d",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.prune(cmd.Context(), cmp.Or(database, os.Getenv("ONELANE_DATABASE")), age)
		},
	}
	cmd.Flags().StringVar(&database, "database", "", databaseUsage+" (default $ONELANE_DATABASE)")
	durationFlag(cmd, &age, "older-than", "remove the receipts made more than this `duration` ago: 1d at least")
	cobra.CheckErr(cmd.MarkFlagRequired("older-than"))
	return cmd
}

func (a *app) prune(ctx context.Context, url string, age time.Duration) error {
	if url == "" {
		return errNoDatabase
	}
	if age < 24*time.Hour {
		return usagef("--older-than must be at least 1d, since a repeat of a pruned effect is applied again")
	}
	db, err := userdb.Open(ctx, url)
	if err != nil {
		return err
	}
	defer db.Close()
	pruned, err := db.Prune(ctx, age)
	if err == nil || pruned > 0 {
		a.out.result(map[string]int{"pruned": pruned}, "Pruned %s.", count(pruned, "receipt"))
	}
	return err
}

func auditSchemaCommand(a *app) *cobra.Command {
	dialects := []oncesql.Dialect{oncesql.Postgres, oncesql.MySQL, oncesql.SQLite}
	return &cobra.Command{
		Use:       "schema {postgres | mysql | sqlite}",
		Short:     "Print the SQL that creates the receipts' tables",
		Args:      cobra.MatchAll(needs("the dialect: postgres, mysql or sqlite"), cobra.ExactArgs(1)),
		ValidArgs: asStrings(dialects),
		RunE: func(_ *cobra.Command, args []string) error {
			dialect, err := limits.Word("dialect", args[0], dialects...)
			fmt.Fprint(a.out, dialect.Schema())
			return err
		},
	}
}
