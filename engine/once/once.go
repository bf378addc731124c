// Package once shares the result of a slow call among all who ask for it.
package once

import "sync"

// Map holds one result for each key. Its zero value is ready, and safe for concurrent use.
type Map[K comparable, V any] struct {
	calls sync.Map
}

// Get returns the result of the first call that was given for the key, and waits for it if need be.
func (m *Map[K, V]) Get(key K, call func() (V, error)) (V, error) { return m.first(key, call)() }

func (m *Map[K, V]) first(key K, call func() (V, error)) func() (V, error) {
	first, _ := m.calls.LoadOrStore(key, sync.OnceValues(call))
	return first.(func() (V, error))
}

// Start is Get that does not wait. Whoever asks later gets the error.
func (m *Map[K, V]) Start(key K, call func() (V, error)) {
	first := m.first(key, call)
	go func() { _, _ = first() }()
}

// Forget has the next Get make its own call.
func (m *Map[K, V]) Forget(key K) { m.calls.Delete(key) }
