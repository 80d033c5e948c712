package main

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"time"
)

func inNewFile(use func(path string) error) error {
	dir, err := os.MkdirTemp("", "onelane-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(filepath.Join(dir, "bench.db"))
}

// openSQLite has the durability, cache and checkpoints of Onelane's store, on one connection.
func openSQLite(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)"+
		"&_pragma=temp_store(MEMORY)&_pragma=cache_size(-8192)&_pragma=wal_autocheckpoint(4000)")
	if err == nil {
		db.SetMaxOpenConns(1)
	}
	return db, err
}

// wholeJobs times the enqueue and the drain together.
func wholeJobs(full workload) method {
	return func(ctx context.Context, t trial, s system) (reading, error) {
		w := t.filling(full, s)
		var took time.Duration
		err := inNewFile(func(path string) error {
			_, err := s.work(ctx, t, place{path, path}, w, func(opened session) error {
				start := time.Now()
				defer func() { took = time.Since(start) }()
				if err := opened.produce(ctx); err != nil {
					return err
				}
				return drain(ctx, opened)
			})
			return err
		})
		return reading{jobRate: float64(w.Jobs) / took.Seconds()}, err
	}
}

// commitEachStep is the least that a queue can do for a job, as durably, without batches.
func commitEachStep(ctx context.Context, t trial) (got reading, err error) {
	count := t.size(*jobs / 30)
	err = inNewFile(func(path string) error {
		db, err := openSQLite(path)
		if err != nil {
			return err
		}
		defer db.Close()
		_, err = db.ExecContext(ctx, `CREATE TABLE job (id INTEGER PRIMARY KEY, running INTEGER, body BLOB);
			CREATE INDEX job_by_state ON job (running)`)
		if err != nil {
			return err
		}
		start := time.Now()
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
		got = reading{jobRate: float64(count) / time.Since(start).Seconds()}
		return nil
	})
	return got, err
}
