//go:build unix

package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// StartPgBouncer puts PgBouncer in front of the server, and returns its URL. It
// pools by transaction, and all its clients share one connection to the server,
// unless settings, which are lines of its file, say otherwise.
func (p *Postgres) StartPgBouncer(tb testing.TB, settings ...string) (url string) {
	tb.Helper()
	program := Require(tb, "pgbouncer", "apt-get install pgbouncer", "/usr/sbin")
	dir, owner := unprivilegedDir(tb)
	host, serverPort, _ := strings.Cut(p.Addr, ":")
	port, path := FreePort(tb), filepath.Join(dir, "pgbouncer.ini")
	config := fmt.Sprintf(`[databases]
postgres = host=%s port=%s user=postgres
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 1
%s
`, host, serverPort, port, strings.Join(settings, "\n"))
	if err := os.WriteFile(path, []byte(config), 0o644); err != nil {
		tb.Fatal(err)
	}
	cmd := exec.Command(program, path)
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
	Start(tb, cmd).WaitReady(tb, func() bool { return Accepts(Addr(port)) })
	return strings.Replace(p.URL(), p.Addr, Addr(port), 1)
}
