//go:build linux

package workers

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"sync/atomic"
	"testing"

	"github.com/onelane-go/onelane/internal/testkit/expect"
	"github.com/onelane-go/onelane/internal/testkit/testenv"
)

// link is a proxy that harms chosen calls. It knows them by what they carry, which serves for both HTTP and Redis.
type link struct {
	addr  string
	fault atomic.Pointer[fault]
}

// harm is what becomes of a call.
type harm int

const (
	loseReply    harm = iota // the call is made, and then its connection breaks
	silenceReply             // the call is made, and its connection stays open and carries nothing more
	loseRequest              // the connection breaks first
	refuse                   // the call is not made, and is answered with a 400
)

// fault harms so many calls, chosen by their request or else by their reply.
type fault struct {
	harm           harm
	times          int64
	request, reply func([]byte) bool
	struck         atomic.Int64
}

const always = math.MaxInt64

// bringsJob knows a claim's reply by a field of the payload.
func bringsJob(reply []byte) bool { return bytes.Contains(reply, []byte(`"stubborn"`)) }

func settlesSuccess(request []byte) bool { return bytes.Contains(request, []byte(resultPrefix)) }

// renews knows a renewal by its fence, as JSON or as the Redis store packs it.
func renews(attempt report) func([]byte) bool {
	text, packed := fmt.Append(nil, attempt.fence), binary.LittleEndian.AppendUint64(nil, math.Float64bits(float64(attempt.fence)))
	return func(request []byte) bool {
		return !settlesSuccess(request) && (bytes.Contains(request, text) || bytes.Contains(request, packed))
	}
}

func (f *fault) strikes(chooses func([]byte) bool, data []byte) bool {
	return chooses != nil && chooses(data) && f.struck.Add(1) <= f.times
}

func (l *link) inject(f *fault) { l.fault.Store(f) }

func (l *link) mend() { l.inject(new(fault)) }

// awaitStrikes waits until the fault has harmed some number of calls.
func (l *link) awaitStrikes(tb testing.TB, count int64) {
	tb.Helper()
	testenv.Eventually(tb, fmt.Sprint("the fault to strike ", count, " times"), func() bool { return l.fault.Load().struck.Load() >= count })
}

func startLink(tb testing.TB, upstream string) *link {
	listener, err := net.Listen("tcp", testenv.Addr(0))
	expect.OK(tb, err)
	tb.Cleanup(func() { listener.Close() })
	l := &link{addr: listener.Addr().String()}
	l.mend()
	go func() {
		for worker, err := listener.Accept(); err == nil; worker, err = listener.Accept() {
			go l.carry(worker, upstream)
		}
	}()
	return l
}

const refusal = `{"status": 400, "code": "invalid", "detail": "body: refused by the test", "field": "body"}`

// carry serves one connection, until either end closes it.
func (l *link) carry(worker net.Conn, upstream string) {
	defer worker.Close()
	server, err := net.Dial("tcp", upstream)
	if err != nil {
		return
	}
	var doomed atomic.Pointer[fault] // what awaits the next reply
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		defer server.Close()
		forward(server, worker, func(request []byte) bool {
			f := l.fault.Load()
			if !f.strikes(f.request, request) {
				return true
			}
			if doomed.Store(f); f.harm == refuse {
				fmt.Fprintf(worker, "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(refusal), refusal)
			}
			return f.harm == loseReply || f.harm == silenceReply
		})
	}()
	forward(worker, server, func(reply []byte) bool {
		if f := l.fault.Load(); f.strikes(f.reply, reply) {
			doomed.Store(f)
		}
		f := doomed.Load()
		if f != nil && f.harm == silenceReply {
			<-hungUp
		}
		return f == nil
	})
}

// forward copies what passes, and ends at the first thing that does not. On loopback a small message arrives whole.
func forward(to io.Writer, from io.Reader, passes func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
