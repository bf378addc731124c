package source

import (
	"context"
	"sync"
)

// memo runs a load once per key and shares the result. A failure is shared with
// those already waiting, then forgotten, so that a later call tries again.
type memo[T any] struct {
	mu    sync.Mutex
	calls map[string]*call[T]
}

type call[T any] struct {
	done      chan struct{}
	value     T
	err       error
	abandoned bool // its caller gave up, which says nothing to the others
}

func (m *memo[T]) get(ctx context.Context, key string, load func() (T, error)) (T, error) {
	for ctx.Err() == nil {
		c, first := m.join(key)
		if first {
			if c.value, c.err = load(); c.err != nil {
				c.abandoned = ctx.Err() != nil
				m.mu.Lock()
				delete(m.calls, key)
				m.mu.Unlock()
			}
			close(c.done)
		}
		select {
		case <-c.done:
			if !c.abandoned {
				return c.value, c.err
			}
		case <-ctx.Done():
		}
	}
	var zero T
	return zero, ctx.Err()
}

func (m *memo[T]) join(key string) (c *call[T], first bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c, ok := m.calls[key]; ok {
		return c, false
	}
	if m.calls == nil {
		m.calls = map[string]*call[T]{}
	}
	m.calls[key] = &call[T]{done: make(chan struct{})}
	return m.calls[key], true
}
