//go:build unix

package wire

import (
	"errors"
	"net"
	"syscall"
)

// peerHungUp reports whether an idle connection has anything to read, which can
// only be its end. It does not wait.
func peerHungUp(socket net.Conn) bool {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return true
	}
	var readErr error
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, readErr = syscall.Read(int(fd), b[:])
	})
	return err != nil || !errors.Is(readErr, syscall.EAGAIN)
}
