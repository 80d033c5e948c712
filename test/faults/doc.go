// Package faults holds Onelane to its promises while processes, networks and
// servers fail. It has only tests, which need Linux.
//
// A run starts producers and workers as real processes, in Go and perhaps in Node
// and Python, injects faults, lets the queue drain, and gives the recorded history
// to the checkers. No checker assumes anything about speed. See docs/fault-tests.md.
package faults
