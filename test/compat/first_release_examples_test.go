package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
	"github.com/onelane-go/onelane/test/internal/checkout"
)

// The archive is the folder examples of the first release, without its tests.
func TestTheFirstReleasesExamplesRunUnchanged(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	checkout.Output(t, checkout.Command(t, ".", "tar", "-xzf", "testdata/first-release/examples.tar.gz", "-C", dir))
	for name, test := range map[string]func(*example){
		"convert": testConvert, "relay": testRelay, "workorder": testWorkOrder, "phplogin": testPHPLogin, "node": testClients,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			jar, err := cookiejar.New(nil)
			expect.OK(t, err)
			test(&example{T: t, dir: filepath.Join(dir, "examples", name), browser: http.Client{Jar: jar, Timeout: testenv.Patience}})
		})
	}
}

type example struct {
	*testing.T
	dir     string
	browser http.Client
}

// build compiles the example's Go files against this checkout.
func (e *example) build(args ...string) *exec.Cmd {
	files, err := filepath.Glob(filepath.Join(e.dir, "*.go"))
	expect.OK(e, err)
	program := filepath.Join(e.dir, "example.exe")
	checkout.Go(e, append([]string{"build", "-ldflags=-s -w", "-o", program}, files...)...)
	return checkout.Command(e, e.dir, program, args...)
}

// serve starts a program that takes --listen, and returns its URL.
func (e *example) serve(cmd *exec.Cmd) string {
	addr := testenv.Addr(testenv.FreePort(e))
	cmd.Args = append(cmd.Args, "--listen", addr)
	testenv.Start(e, cmd).WaitReady(e, func() bool { return testenv.Accepts(addr) })
	return "http://" + addr
}

// ask sends a request as the user Ada, and returns the answer's status and body.
func (e *example) ask(method, url, body string) (status int, answer string) {
	request, err := http.NewRequestWithContext(e.Context(), method, url, strings.NewReader(body))
	expect.OK(e, err)
	request.Header = http.Header{"X-User": {"ada"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := e.browser.Do(request)
	expect.OK(e, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	expect.OK(e, err)
	return response.StatusCode, string(data)
}

func (e *example) want(method, url, body string, wantStatus int, want string) (answer string) {
	e.Helper()
	var status int
	testenv.Eventually(e, "an answer other than to try again", func() bool {
		status, answer = e.ask(method, url, body)
		return status != http.StatusServiceUnavailable
	})
	if status != wantStatus || !strings.Contains(answer, want) {
		e.Fatalf("%s %s: %d %s; want %d with %s", method, url, status, answer, wantStatus, want)
	}
	return answer
}

func testConvert(e *example) {
	conversions := e.serve(e.build()) + "/conversions"
	var picture bytes.Buffer
	expect.OK(e, png.Encode(&picture, image.NewRGBA(image.Rect(0, 0, 3, 4))))
	var job struct{ ID string }
	expect.OK(e, json.Unmarshal([]byte(e.want("POST", conversions, picture.String(), http.StatusAccepted, "")), &job))
	testenv.Eventually(e, "the conversion", func() bool {
		return strings.Contains(e.want("GET", conversions, "", http.StatusOK, job.ID), `"done"`)
	})
	e.want("GET", conversions+"/"+job.ID+"/picture", "", http.StatusOK, "PNG")
}

func testRelay(e *example) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) }))
	defer upstream.Close()
	cmd := e.build("-upstream", upstream.URL, "-rate", "100/1h")
	cmd.Env = append(cmd.Env, "RELAY_ACCOUNTS=a=key-a,b=key-b")
	relay, used := e.serve(cmd), map[string]bool{}
	testenv.Eventually(e, "calls on both accounts", func() bool {
		used[e.want("POST", relay, "{}", http.StatusOK, "Bearer key-")] = true
		return len(used) == 2
	})
}

func testWorkOrder(e *example) {
	order := e.serve(e.build("-redis", testenv.StartRedis(e).URL(), "-mongo", testenv.StartMongo(e).URL())) + "/orders/7"
	e.want("PUT", order, `{"planned": 5}`, http.StatusOK, `"planned":5`)
	for range 2 {
		e.want("PUT", order+"/scans/a", `{"input": 4}`, http.StatusOK, `"input":4`)
	}
	e.want("PUT", order+"/scans/a", `{"input": 1}`, http.StatusUnprocessableEntity, "other numbers")
	e.want("PUT", order+"/scans/b", `{"input": 2}`, http.StatusConflict, "past its plan")
	e.want("GET", order, "", http.StatusOK, `"input":4`)
}

func testPHPLogin(e *example) {
	sessions := "tcp://" + testenv.StartRedis(e).Addr
	site := testenv.StartPHPServer(e, map[string]string{"session.save_handler": "redis", "session.save_path": sessions}, filepath.Join(e.dir, "site"))
	exports := e.serve(e.build("-save-handler", "redis", "-save-path", sessions, "-site", site)) + "/exports"
	e.want("POST", exports, "", http.StatusUnauthorized, "log in first")
	e.want("POST", site, "user=Ada", http.StatusOK, "Hello, Ada.")
	e.want("POST", exports, "", http.StatusOK, "Your export has started.")
}

// testClients has the clients in Node and PHP work for each other, through this release's server.
func testClients(e *example) {
	const want = "order:7 created done {\"total\":3}\norder:8 created done {\"total\":5}\norder:7 created failed null\norder:7 created done {\"total\":7}\n"
	binary := checkout.Binary(e)
	for producer, worker := range map[string]string{"node/producer.mjs": "php/worker.php", "php/producer.php": "node/worker.mjs"} {
		url := e.serve(checkout.Command(e, e.TempDir(), binary, "serve"))
		start := func(script string) *testenv.Process {
			cmd := checkout.Command(e, filepath.Dir(e.dir), testenv.Require(e, filepath.Dir(script), "apt-get install nodejs php-cli"), script)
			cmd.Env = append(cmd.Env, "ONELANE_URL="+url)
			return testenv.Start(e, cmd)
		}
		start(worker)
		for _, outcome := range []string{"created", "duplicate"} {
			if p := start(producer); p.Wait(e) != 0 || p.Output() != strings.ReplaceAll(want, "created", outcome) {
				e.Errorf("%s printed:\n%s", producer, p.Output())
			}
		}
	}
}
