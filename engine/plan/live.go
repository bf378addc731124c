package plan

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/once"
)

// parallelReads bounds the requests that one plan has in flight.
const parallelReads = 48

// worthAList is how many objects of one kind and namespace are cheaper to list than to read one by one.
const worthAList = 4

// liveObjects reads each object once for a whole plan. What it returns is shared, and must not be changed.
type liveObjects struct {
	// ctx is the plan's, since a read may serve several steps.
	ctx     context.Context
	cluster *kube.Cluster
	slots   chan struct{}
	reads   once.Map[object.Ref, object.Object]
}

func newLiveObjects(ctx context.Context, cluster *kube.Cluster) *liveObjects {
	return &liveObjects{ctx: ctx, cluster: cluster, slots: make(chan struct{}, parallelReads)}
}

// get returns nil if there is no such object, or no cluster.
func (l *liveObjects) get(ref object.Ref) (object.Object, error) {
	return l.reads.Get(ref, func() (object.Object, error) { return l.fetch(ref) })
}

func (l *liveObjects) fetch(ref object.Ref) (object.Object, error) {
	if l.cluster == nil {
		return nil, nil
	}
	defer l.takeSlot()()
	return l.cluster.Get(l.ctx, ref)
}

func (l *liveObjects) takeSlot() (free func()) {
	l.slots <- struct{}{}
	return func() { <-l.slots }
}

// expect starts to read objects that are likely to be asked for.
func (l *liveObjects) expect(refs ...object.Ref) {
	for _, ref := range refs {
		l.reads.Start(ref, func() (object.Object, error) { return l.fetch(ref) })
	}
}

// expectInstalled is expect for a release's objects, of which it lists those that are many of a kind.
func (l *liveObjects) expectInstalled(objects []object.Object, release, namespace string) {
	alike := map[object.Ref][]object.Object{}
	for _, o := range objects {
		kind := object.RefOf(o)
		kind.Name = ""
		alike[kind] = append(alike[kind], helm.Owned(o, release, namespace))
	}

	for kind, objects := range alike {
		isLarge := kind.Kind == object.KindCRD || kind.Kind == "Secret" // the server would go through everyone else's too
		if len(objects) >= worthAList && !isLarge {
			l.readFromList(kind, objects)
		}
		for _, o := range objects {
			l.expect(object.RefOf(o))
		}
	}
}

// readFromList asks by name for whatever the list lacks: its labels may have been edited, or the user may not list the kind.
func (l *liveObjects) readFromList(kind object.Ref, objects []object.Object) {
	list := sync.OnceValue(func() []object.Object {
		defer l.takeSlot()()
		found, _ := l.cluster.List(l.ctx, kind.APIVersion, kind.Kind, kind.Namespace, sharedLabels(objects).String())
		return found
	})
	for _, o := range objects {
		ref := object.RefOf(o)
		l.reads.Start(ref, func() (object.Object, error) {
			if at := slices.IndexFunc(list(), func(live object.Object) bool { return live.GetName() == ref.Name }); at >= 0 {
				return list()[at], nil
			}
			return l.fetch(ref)
		})
	}
}

func sharedLabels(objects []object.Object) labels.Set {
	shared := labels.Set(objects[0].GetLabels())
	for _, o := range objects[1:] {
		own := o.GetLabels()
		maps.DeleteFunc(shared, func(key, value string) bool { return own[key] != value })
	}
	return shared
}
