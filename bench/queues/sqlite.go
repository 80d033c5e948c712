package main

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"time"

	"github.com/onelane-go/onelane"
	"github.com/onelane-go/onelane/sqlitestore"
)

// inNewFile measures work on a number of jobs in a new database.
func inNewFile(jobs int, work func(path string) error) (reading, error) {
	dir, err := os.MkdirTemp("", "onelane-bench")
	if err != nil {
		return reading{}, err
	}
	defer os.RemoveAll(dir)
	start := time.Now()
	err = work(filepath.Join(dir, "bench.db"))
	return reading{rate: float64(jobs) / time.Since(start).Seconds()}, err
}

// wholeJobs enqueues, claims and finishes jobs.
func wholeJobs(w workload) func(context.Context) (reading, error) {
	return func(ctx context.Context) (reading, error) {
		specs := w.specs()
		return inNewFile(w.jobs, func(path string) error {
			store, err := sqlitestore.Open(ctx, path)
			return withClient(store, err, func(client *onelane.Client) error {
				if err := w.fill(ctx, client, specs); err != nil {
					return err
				}
				check, err := w.work(ctx, client)
				if err != nil {
					return err
				}
				return check()
			})
		})
	}
}

// plainSQLite is the least that a queue can do for a job, as durably, with a commit for each step.
func plainSQLite(ctx context.Context) (reading, error) {
	count := *jobs / 30
	return inNewFile(count, func(path string) error {
		db, err := sql.Open("sqlite", path)
		if err != nil {
			return err
		}
		defer db.Close()
		db.SetMaxOpenConns(1)
		_, err = db.ExecContext(ctx, `PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
			CREATE TABLE job (id INTEGER PRIMARY KEY, running INTEGER, body BLOB);
			CREATE INDEX job_by_state ON job (running)`)
		if err != nil {
			return err
		}
		for _, step := range []string{
			"INSERT INTO job VALUES (?, 0, zeroblob(100))",
			"UPDATE job SET running = 1 WHERE id = ? RETURNING body",
			"DELETE FROM job WHERE id = ?",
		} {
			statement, err := db.PrepareContext(ctx, step)
			for id := 0; err == nil && id < count; id++ {
				_, err = statement.Exec(id)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
