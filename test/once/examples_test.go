//go:build unix

package once_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

func TestScanCountersSurviveAKillAfterTheirWrite(t *testing.T) {
	t.Parallel()
	binary := checkout.Binary(t)
	for _, example := range []struct {
		name, database, counter, scan string
		command                       func(testing.TB, ...string) *exec.Cmd
	}{
		{"Node", "standalone", "examples/scans-node/counter.mjs", "examples/scans-node/scan.mjs", checkout.Node},
		{"Python", "postgres", "examples/scans-python/counter.py", "examples/scans-python/scan.py", checkout.Python},
	} {
		t.Run(example.name, func(t *testing.T) {
			t.Parallel()
			db, server := start(t, example.database), startServer(t, binary)
			if db.sql != nil {
				db.exec(t, "DROP TABLE orders") // the example makes its own
			}
			run := func(server string, args ...string) *testenv.Process {
				cmd := example.command(t, args...)
				cmd.Env = append(append(cmd.Env, db.env()...), "ONELANE_URL="+server, "ONELANE_TOKEN="+token)
				return testenv.Start(t, cmd)
			}
			wantTotal := func(scanner *testenv.Process, want string) {
				t.Helper()
				if code := scanner.Wait(t); code != 0 || strings.TrimSpace(scanner.Output()) != want {
					t.Fatalf("the scanner exited %d with %q; want the total %s", code, scanner.Output(), want)
				}
			}

			proxy, settling := dropSettles(t, server)
			doomed := run(proxy, example.counter)
			scanner := run(server, example.scan, "7", "scan-91", "5")
			testenv.Receive(t, "the worker's settle", settling)
			doomed.Kill()
			if total, err := db.add(t.Context(), db.sql, 0); total != 5 || err != nil {
				t.Fatalf("the worker was killed with the counter at %d, %v:\n%s", total, err, doomed.Output())
			}

			successor := run(server, example.counter)
			wantTotal(scanner, "5")
			wantTotal(run(server, example.scan, "7", "scan-92", "2"), "7")
			wantTotal(run(server, example.scan, "7", "scan-91", "5"), "5")
			successor.Terminate(t)
			if code := successor.Wait(t); code != 0 {
				t.Errorf("the worker exited %d:\n%s", code, successor.Output())
			}
			audit(t, db, binary)
		})
	}
}

const token = "a-token-for-the-scan-counters"

// startServer returns the URL of a new onelane serve.
func startServer(t *testing.T, binary string) string {
	dir, addr := t.TempDir(), testenv.Addr(testenv.FreePort(t))
	server := testenv.Start(t, checkout.Command(t, dir, binary, "serve", "--store", "sqlite:"+filepath.Join(dir, "jobs.db"), "--listen", addr, "--token", token))
	server.WaitReady(t, func() bool { return testenv.Accepts(addr) })
	return "http://" + addr
}

// dropSettles returns the URL of a proxy that passes on all but settles, and a channel that the first of those closes.
func dropSettles(t *testing.T, server string) (string, <-chan struct{}) {
	target, err := url.Parse(server)
	expect.OK(t, err)
	forward, settling := httputil.NewSingleHostReverseProxy(target), make(chan struct{})
	announce := sync.OnceFunc(func() { close(settling) })
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server refuses one that was cut short
		var exchange struct{ Settle []any }
		if json.Unmarshal(body, &exchange) == nil && len(exchange.Settle) > 0 {
			announce()
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, settling
}
