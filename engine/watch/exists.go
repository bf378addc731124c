package watch

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"

	"meshup/engine/object"
)

// Presence is what a watch knows of whether an object exists.
type Presence int

// The presences.
const (
	// Pending lasts until the first list has been answered.
	Pending Presence = iota
	Present
	Absent
	// Hidden is for a kind that the user may not watch. Gaps names it.
	Hidden
	// Unlisted is for a kind that the API server has yet to list without an error.
	Unlisted
)

// Exists looks an object up in a watch of names alone, which is cheap for a kind of any size.
func (h *Hub) Exists(ref object.Ref) Presence {
	f := h.feed(scope{kind: ref.GVK(), namespace: ref.Namespace, onlyNames: true})
	if f == nil {
		return Absent
	}

	settled, err := f.settled(), f.failure()
	_, found, _ := f.GetByKey(cache.NewObjectName(ref.Namespace, ref.Name).String())
	switch {
	case apierrors.IsForbidden(err):
		return Hidden
	case found:
		return Present
	case settled:
		return Absent
	case err != nil:
		return Unlisted
	}
	return Pending
}
