package lock

import (
	"context"
	"sync"
	"time"
)

// tenure knows until when the lock is certainly ours, and holds back writes beyond that.
type tenure struct {
	length time.Duration

	mu        sync.Mutex
	safeUntil time.Time
	ended     bool
	changed   chan struct{}
}

func newTenure(length time.Duration) *tenure {
	return &tenure{length: length, changed: make(chan struct{})}
}

// extend takes in a renewal that was asked for at the given time.
func (t *tenure) extend(asked time.Time) {
	// The margin covers a write in flight, and clocks that agree only to the second.
	// Round leaves the wall clock, which unlike the monotonic one runs on while a laptop sleeps.
	t.change(func() { t.safeUntil = asked.Round(0).Add(t.length * 5 / 6) })
}

func (t *tenure) end() { t.change(func() { t.ended = true }) }

func (t *tenure) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	close(t.changed)
	t.changed = make(chan struct{})
}

// admit is a kube.Fence.
func (t *tenure) admit(ctx context.Context) error {
	for {
		t.mu.Lock()
		ended, safe, changed := t.ended, time.Now().Before(t.safeUntil), t.changed
		t.mu.Unlock()

		switch {
		case ended:
			return ErrLost
		case safe:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
