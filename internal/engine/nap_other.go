//go:build !linux

package engine

import "time"

// Timers need no help here.
const timerSlack = 0

func nap(time.Duration) {}
