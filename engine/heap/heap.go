// Package heap tunes the garbage collector for a program whose heap starts small and grows fast.
package heap

import (
	"runtime"
	"time"
)

const (
	room    = 96 << 20
	startUp = 2 * time.Second
)

// MakeRoom spares a plan, or a first list of pods, most collections on the way up from an empty heap.
// The collector lets the heap double from what it last found, so it is shown a block that is never touched.
// The block goes after the start, or a monitor would use that much more memory for good.
func MakeRoom() {
	block := make([]byte, room)
	time.AfterFunc(startUp, func() { runtime.KeepAlive(block) })
}
