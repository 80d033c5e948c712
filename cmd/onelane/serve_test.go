//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

func TestServeAnswersWithMetricsAndStopsGracefully(t *testing.T) {
	t.Parallel()
	s := newSite(t, "sqlite:"+filepath.Join(t.TempDir(), "onelane.db"))
	served := s.start("serve", "--listen", "127.0.0.1:0", "--token", "hunter2", "--grace", "10m")
	logged := regexp.MustCompile(`url=(\S+)\s`)
	served.WaitReady(t, func() bool { return logged.MatchString(served.Output()) })
	call := func(method, path, body string) string {
		request, _ := http.NewRequestWithContext(t.Context(), method, logged.FindStringSubmatch(served.Output())[1]+path, strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer hunter2")
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}

	call("POST", "/v1/queues/q/jobs", `{"kind": "A"}`)
	metrics := call("GET", "/metrics", "")
	for _, want := range []string{`onelane_jobs{queue="q",state="waiting"} 1`, `onelane_enqueues_total{outcome="created",queue="q"} 1`} {
		if !strings.Contains(metrics, want) {
			t.Errorf("no %s in:\n%s", want, metrics)
		}
	}

	claimed := make(chan string, 1)
	go func() { claimed <- call("POST", "/v1/queues/idle/claim", `{"wait": "5m"}`) }()
	testenv.Eventually(t, "the claim to wait", func() bool { return strings.Contains(call("GET", "/v1/queues", ""), `"idle"`) })
	if err := syscall.Kill(served.Pid(), syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if answer := testenv.Receive(t, "the claim", claimed); answer != `{"jobs":[]}`+"\n" {
		t.Errorf("the claim got %q", answer)
	}
	if code := served.Wait(t); code != 0 || strings.Contains(served.Output(), "hunter2") {
		t.Errorf("exit code %d, after:\n%s", code, served.Output())
	}
}

func TestAnEmbeddedServerEndsOnlyWithItsInputOrItsParent(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(input io.Closer, parent *os.Process) error{
		"input":  func(input io.Closer, _ *os.Process) error { return input.Close() },
		"parent": func(_ io.Closer, parent *os.Process) error { return parent.Kill() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			inputOut, input, _ := os.Pipe()
			defer input.Close()
			parent := exec.Command("sh", "-c", `exec 3<&0; onelane serve --embedded --listen 127.0.0.1:0 <&3 & echo $!; wait`)
			parent.Dir, parent.Stdin = t.TempDir(), inputOut
			stdout, _ := parent.StdoutPipe()
			if err := parent.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() { _ = parent.Wait() }()
			var pid int
			var served struct{ URL string }
			lines := json.NewDecoder(stdout)
			if err := errors.Join(lines.Decode(&pid), lines.Decode(&served), syscall.Kill(pid, syscall.SIGTERM)); err != nil {
				t.Fatal(err)
			}
			// A server that heeded the signal would end this wait at once, or refuse it.
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, served.URL+"/v1/queues/q/jobs", strings.NewReader(`{"kind": "A", "delay": "200ms"}`))
			claim, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, served.URL+"/v1/queues/q/claim", strings.NewReader(`{"wait": "1m"}`))
			for _, request := range []*http.Request{request, claim} {
				response, err := http.DefaultClient.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				text, _ := io.ReadAll(response.Body)
				response.Body.Close()
				if !strings.Contains(string(text), `"id"`) {
					t.Errorf("after SIGTERM, %s got %s", request.URL.Path, text)
				}
			}
			if err := end(input, parent.Process); err != nil {
				t.Fatal(err)
			}
			testenv.Eventually(t, "the server to end", func() bool { return !isRunning(strconv.Itoa(pid)) })
		})
	}
}
