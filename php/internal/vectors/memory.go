package vectors

import "runtime"

// Allocated is how many bytes the whole process allocated while work ran. A test
// that uses it must not be parallel.
func Allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
