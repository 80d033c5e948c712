package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/onelane-go/onelane/internal/limits"
	"github.com/onelane-go/onelane/pgstore"
)

func postgresCommand(a *app) *cobra.Command {
	return group("postgres", "Set up a store in PostgreSQL by hand", migrationsCommand(a))
}

type migration struct {
	Number int    `json:"number"`
	SQL    string `json:"sql"`
}

func migrationsCommand(a *app) *cobra.Command {
	var schema string
	var after int
	cmd := &cobra.Command{
		Use:   "migrations",
		Short: "Print the SQL that makes the store's tables, for a tool of your own",
		Long: `Print the SQL that makes the store's tables. It connects to nothing.
Opening a store applies it too, so this is needed only where the store's user may not make tables.`,
		Example: "  onelane postgres migrations | psql --single-transaction --set ON_ERROR_STOP=on --file - DATABASE",
		Args:    noArgs,
		RunE: func(*cobra.Command, []string) error {
			all, err := pgstore.Migrations(pgstore.WithSchema(schema))
			if err != nil {
				return err
			}
			if after < 0 || after > len(all) {
				return limits.Invalid("--after", "must be from 0 to %d", len(all))
			}
			for i, sql := range all[after:] {
				if m := (migration{after + i + 1, sql}); a.out.json {
					a.out.result(m, "")
				} else {
					fmt.Fprintf(a.out, "-- Onelane's migration %d\n%s\n", m.Number, m.SQL)
				}
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&schema, "schema", "onelane", "the `name` of the store's schema")
	cmd.Flags().IntVar(&after, "after", 0, "leave out the migrations up to this `number`")
	return cmd
}
