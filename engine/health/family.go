package health

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/object"
	"meshup/engine/watch"
)

// Family is some objects with all that they own: ReplicaSets, StatefulSets made by an operator, and pods.
type Family struct {
	Pods []*corev1.Pod

	members    map[types.UID]bool
	namespaces []string
}

// FamilyOf follows owner references down from refs.
func FamilyOf(reader Reader, refs []object.Ref) Family {
	f := Family{members: map[types.UID]bool{}}
	for _, ref := range refs {
		if ref.Namespace == "" {
			continue
		}
		if found, _ := reader.Get(ref); found != nil {
			f.members[found.(metav1.Object).GetUID()] = true
			if !slices.Contains(f.namespaces, ref.Namespace) {
				f.namespaces = append(f.namespaces, ref.Namespace)
			}
		}
	}

	c := &checker{reader: reader}
	for _, namespace := range f.namespaces {
		join[*appsv1.Deployment](c, f, watch.Deployments, namespace)
		join[*appsv1.ReplicaSet](c, f, watch.ReplicaSets, namespace)
		join[*appsv1.StatefulSet](c, f, watch.StatefulSets, namespace)
		f.Pods = append(f.Pods, join[*corev1.Pod](c, f, watch.Pods, namespace)...)
	}
	watch.ByName(f.Pods)
	return f
}

type member interface {
	runtime.Object
	metav1.Object
}

// join adds to the family the objects of a kind that it owns, and returns its members of that kind.
func join[T member](c *checker, f Family, kind schema.GroupVersionKind, namespace string) []T {
	isMember := func(owner metav1.OwnerReference) bool { return f.members[owner.UID] }
	members := list(c, kind, namespace, func(candidate T) bool {
		return f.members[candidate.GetUID()] || slices.ContainsFunc(candidate.GetOwnerReferences(), isMember)
	})
	for _, joined := range members {
		f.members[joined.GetUID()] = true
	}
	return members
}

// Events returns the Kubernetes events about the family, oldest first.
func (f Family) Events(reader Reader) []*corev1.Event {
	c := &checker{reader: reader}
	var events []*corev1.Event
	for _, namespace := range f.namespaces {
		events = append(events, list(c, watch.Events, namespace, func(e *corev1.Event) bool { return f.members[e.InvolvedObject.UID] })...)
	}
	slices.SortStableFunc(watch.ByName(events), func(a, b *corev1.Event) int { return EventTime(a).Compare(EventTime(b)) })
	return events
}
