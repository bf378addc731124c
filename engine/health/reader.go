package health

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/object"
)

// Reader is what health is decided from: a watch.Hub, or a test's list of objects. No read blocks.
// synced is false until the reader holds all that it is going to.
type Reader interface {
	Get(ref object.Ref) (found runtime.Object, synced bool)
	Items(kind schema.GroupVersionKind, namespace string) (items []any, synced bool)
	// Forbidden reports whether the user may not read objects like this one.
	Forbidden(ref object.Ref) bool
}

// checker reads for one judgement, and notes whether anything that it read was behind.
type checker struct {
	reader Reader
	behind bool
}

func (c *checker) get(ref object.Ref) runtime.Object {
	found, synced := c.reader.Get(ref)
	c.behind = c.behind || !synced
	return found
}

// list returns the objects of a kind in a namespace that keep chooses.
func list[T runtime.Object](c *checker, kind schema.GroupVersionKind, namespace string, keep func(T) bool) (kept []T) {
	items, synced := c.reader.Items(kind, namespace)
	c.behind = c.behind || !synced
	for _, item := range items {
		if typed, ok := item.(T); ok && keep(typed) {
			kept = append(kept, typed)
		}
	}
	return kept
}
