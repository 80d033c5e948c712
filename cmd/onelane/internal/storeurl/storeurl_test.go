package storeurl_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/cmd/onelane/internal/storeurl"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func TestOpensEachKindOfStore(t *testing.T) {
	redis, path := testenv.StartRedis(t, "--requirepass", "hunter2"), filepath.Join(t.TempDir(), "a b?.db")
	postgres := "://postgres:hunter2@" + testenv.StartPostgres(t).Addr + "/postgres"
	for _, url := range []string{
		"sqlite:" + path, "SQLite://" + path + "\r\n", "Redis://:hunter2@" + redis.Addr, "valkey://:hunter2@" + redis.Addr,
		"postgres" + postgres, "PostgreSQL" + postgres,
	} {
		store, err := storeurl.Open(t.Context(), url)
		if err != nil {
			t.Fatalf("Open(%q): %v", url, err)
		}
		if name := store.String(); strings.Contains(name, "hunter2") {
			t.Errorf("the store's name %q holds its password", name)
		}
		store.Close()
	}
	if _, err := os.Stat(path); err != nil {
		t.Error(err)
	}
}

func TestRefusesWhatNamesNoStore(t *testing.T) {
	for _, url := range []string{"", "jobs.db", "sqlite:", "redis:6379", "postgres:db", "mysql://u:hunter2@localhost/db"} {
		if _, err := storeurl.Open(t.Context(), url); !errors.Is(err, storeurl.ErrMalformed) {
			t.Errorf("Open(%q) = %v, want ErrMalformed", url, err)
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	addr := testenv.StartRedis(t, "--requirepass", "other").Addr
	for _, password := range []string{"hunter2", "hunter2/x", "hunter2#x", "hunter2?x", "hunter2%zz", "hunter2 x", "x@hunter2"} {
		_, err := storeurl.Open(t.Context(), "redis://default:"+password+"@"+addr)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("password %q: got %v", password, err)
		}
	}
}

func TestRedact(t *testing.T) {
	for url, want := range map[string]string{
		"redis://u:p@ss@host:1/0?prefix=a":           "redis://u:xxxxx@host:1/0?prefix=a",
		"valkeys://secret@host:1":                    "valkeys://xxxxx@host:1",
		"unix://u:secret@/run/redis.sock":            "unix://u:xxxxx@/run/redis.sock",
		"redis://host:1":                             "redis://host:1",
		"redis://secret@host:1":                      "redis://xxxxx@host:1",
		"postgres://host/db?password=secret&user=me": "postgres://host/db?password=xxxxx&user=me",
		"sqlite:a:b@c.db":                            "sqlite:a:b@c.db",
	} {
		cause := fmt.Errorf("dial %s: %w", url, os.ErrDeadlineExceeded)
		err := storeurl.HidePassword(cause, url)
		if got := storeurl.Redact(url); got != want || !strings.Contains(err.Error(), want) || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: redacted as %s, and as the error %v", url, got, err)
		}
	}
}
