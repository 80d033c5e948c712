//go:build !linux

package sqlitestore

import "strings"

// onNetwork reports whether a folder is known to be on a network file system.
// Here only the name of a Windows share gives that away.
func onNetwork(dir string) bool {
	return strings.HasPrefix(dir, `\\`) && !strings.HasPrefix(dir, `\\?\`)
}
