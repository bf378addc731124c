package watch

import (
	"k8s.io/apimachinery/pkg/runtime"

	"meshup/engine/object"
)

type parsed[O, T any] struct {
	from  O
	value T
}

// Parsed returns what parse makes of a watched object, and parses again only when the object has changed.
// Each object must always be given the same parse.
func Parsed[O interface {
	comparable
	runtime.Object
}, T any](h *Hub, ref object.Ref, live O, parse func(O) T) T {
	last, _ := h.parsed.Load(ref)
	if known, ok := last.(parsed[O, T]); ok && known.from == live {
		return known.value
	}
	value := parse(live)
	h.parsed.Store(ref, parsed[O, T]{live, value})
	return value
}
