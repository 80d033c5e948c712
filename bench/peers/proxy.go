package main

import (
	"bytes"
	"io"
	"net"
	"time"
)

// startDelayProxy relays connections to target, and adds a delay to each round trip.
// All of it is on the way back, because Go's timers are coarse below a millisecond.
func startDelayProxy(target string, delay time.Duration) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target, delay)
		}
	}()
	return listener, nil
}

// relay hangs up on any error, which the client then reports.
func relay(client net.Conn, target string, delay time.Duration) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	copyLater(client, server, delay)
}

// copyLater goes on reading while earlier bytes wait, so the delay does not limit throughput.
func copyLater(to io.Writer, from io.Reader, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan chunk, 1024)
	go func() {
		defer close(inFlight)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
		}
	}()
	for c := range inFlight {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data) // a client that has gone also ends the reading
	}
}
