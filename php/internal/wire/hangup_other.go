//go:build !unix

package wire

import "net"

// peerHungUp cannot tell without waiting here, so the first change after a
// server restarts ends in ErrOutcomeUnknown.
func peerHungUp(net.Conn) bool { return false }
