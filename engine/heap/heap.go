// Package heap tunes the garbage collector for a program whose heap starts small and grows fast.
package heap

import "runtime"

const roomToGrow = 96 << 20

// PutOffFirstCollection spares a plan, or a first list of pods, the many collections on the way up from an empty heap.
// The collector lets the heap double from what it last found, so it is shown a block that is never touched, and then dropped.
func PutOffFirstCollection() {
	block := make([]byte, roomToGrow)
	runtime.GC()
	runtime.KeepAlive(block)
}
