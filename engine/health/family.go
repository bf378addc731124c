package health

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
func FamilyOf(hub *watch.Hub, refs []object.Ref) Family {
	f := Family{members: map[types.UID]bool{}}
	for _, ref := range refs {
		if ref.Namespace == "" {
			continue
		}
		if found, _ := hub.Get(ref); found != nil {
			f.members[found.(metav1.Object).GetUID()] = true
			if !slices.Contains(f.namespaces, ref.Namespace) {
				f.namespaces = append(f.namespaces, ref.Namespace)
			}
		}
	}
	for _, namespace := range f.namespaces {
		c := &checker{hub: hub}
		join(f, list[*appsv1.Deployment](c, watch.Deployments, namespace))
		join(f, list[*appsv1.ReplicaSet](c, watch.ReplicaSets, namespace))
		join(f, list[*appsv1.StatefulSet](c, watch.StatefulSets, namespace))
		f.Pods = append(f.Pods, join(f, list[*corev1.Pod](c, watch.Pods, namespace))...)
	}
	watch.ByName(f.Pods)
	return f
}

func join[T metav1.Object](f Family, candidates []T) (members []T) {
	for _, candidate := range candidates {
		owned := slices.ContainsFunc(candidate.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return f.members[owner.UID] })
		if owned || f.members[candidate.GetUID()] {
			f.members[candidate.GetUID()] = true
			members = append(members, candidate)
		}
	}
	return members
}

// Events returns the Kubernetes events about the family, oldest first.
func (f Family) Events(hub *watch.Hub) []*corev1.Event {
	var events []*corev1.Event
	for _, namespace := range f.namespaces {
		all, _ := watch.List[*corev1.Event](hub, watch.Events, namespace)
		events = append(events, slices.DeleteFunc(all, func(e *corev1.Event) bool { return !f.members[e.InvolvedObject.UID] })...)
	}
	slices.SortStableFunc(watch.ByName(events), func(a, b *corev1.Event) int { return EventTime(a).Compare(EventTime(b)) })
	return events
}
