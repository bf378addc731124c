package health

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	generationLabel    = "pod-template-generation"
)

func (c *checker) deployment(d *appsv1.Deployment, mayIdle bool) Status {
	want, got := ptr.Deref(d.Spec.Replicas, 1), d.Status
	switch {
	case want == 0 && !mayIdle && !diff.Autoscaled(d):
		return scaledToZero()
	case got.ObservedGeneration < d.Generation:
		return waiting("starting to roll")
	case d.Spec.Paused && got.AvailableReplicas >= want:
		return ready("paused, %d of %d ready", got.AvailableReplicas, want)
	case got.UpdatedReplicas == want && got.Replicas == want && got.AvailableReplicas >= want:
		return ready("%d of %d ready", want, want)
	}

	// Only the newest pods are judged: the old ones may be the very fault that this rollout mends.
	set := c.newestSet(d)
	if set == nil {
		return partlyReady(0, want)
	}
	status := c.judgePods(partlyReady(set.Status.AvailableReplicas, want), c.newestPods(d))
	if status.Trouble != nil {
		return status
	}

	for _, condition := range set.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue {
			status.Trouble = c.refusedPods(condition.Message)
			return status
		}
	}
	for _, condition := range got.Conditions {
		if condition.Reason == "ProgressDeadlineExceeded" {
			status.Trouble = &Trouble{Problem: problem.Problem{
				Cause: "its rollout has stalled at " + status.Message, Next: "look at its pods' logs and events",
			}}
		}
	}
	return status
}

func (c *checker) statefulSet(s *appsv1.StatefulSet, mayIdle bool) Status {
	want, got := ptr.Deref(s.Spec.Replicas, 1), s.Status
	switch {
	case want == 0 && !mayIdle && !diff.Autoscaled(s):
		return scaledToZero()
	case got.ObservedGeneration < s.Generation:
		return waiting("starting to roll")
	case got.UpdatedReplicas >= replicasToUpdate(s) && got.Replicas == want && got.ReadyReplicas >= want:
		return ready("%d of %d ready", want, want)
	}

	status := c.judgePods(partlyReady(min(got.ReadyReplicas, got.UpdatedReplicas), want), c.newestPods(s))
	if status.Trouble == nil {
		// One pod that cannot be stopped holds up all the others.
		status.Trouble = c.strandedAmong(c.podsOf(s))
	}
	if status.Trouble == nil && got.Replicas < want {
		status.Trouble = c.failedCreate(s)
	}
	return status
}

func replicasToUpdate(s *appsv1.StatefulSet) int32 {
	replicas, strategy := ptr.Deref(s.Spec.Replicas, 1), s.Spec.UpdateStrategy
	switch {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return 0
	case strategy.RollingUpdate != nil:
		return replicas - ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	return replicas
}

func scaledToZero() Status {
	return troubled("scaled to 0", Trouble{Hopeless: true, Problem: problem.Problem{
		Cause: "is scaled to 0, so nothing serves", Next: "run `meshup apply`, which scales it up again",
	}})
}

func partlyReady(got, want int32) Status {
	got = min(got, want)
	status := waiting("%d of %d ready", got, want)
	status.ReadyPods, status.WantedPods = int(got), int(want)
	return status
}

func (c *checker) newestSet(d *appsv1.Deployment) *appsv1.ReplicaSet {
	sets := list(c, watch.ReplicaSets, d.Namespace, func(set *appsv1.ReplicaSet) bool {
		return metav1.IsControlledBy(set, d) && set.Annotations[revisionAnnotation] == d.Annotations[revisionAnnotation]
	})
	if len(sets) == 0 {
		return nil
	}
	return sets[0]
}

// NewestPods returns the living pods that a workload made from its present template.
func NewestPods(reader Reader, workload runtime.Object) (pods []*corev1.Pod, synced bool) {
	c := &checker{reader: reader}
	pods = c.newestPods(workload)
	return pods, !c.behind
}

func (c *checker) newestPods(workload runtime.Object) []*corev1.Pod {
	switch w := workload.(type) {
	case *appsv1.Deployment:
		if set := c.newestSet(w); set != nil {
			return living(c.podsOf(set), func(*corev1.Pod) bool { return true })
		}
	case *appsv1.StatefulSet:
		return living(c.podsOf(w), func(pod *corev1.Pod) bool {
			return pod.Labels[appsv1.ControllerRevisionHashLabelKey] == w.Status.UpdateRevision
		})
	case *appsv1.DaemonSet:
		return living(c.podsOf(w), func(pod *corev1.Pod) bool { return isCurrent(pod, w) })
	}
	return nil
}

func (c *checker) podsOf(owner metav1.Object) []*corev1.Pod {
	return watch.ByName(list(c, watch.Pods, owner.GetNamespace(), func(pod *corev1.Pod) bool { return metav1.IsControlledBy(pod, owner) }))
}

// living leaves out the pods that are on their way out, and those that have ended: an evicted pod stays listed for weeks.
func living(pods []*corev1.Pod, keep func(*corev1.Pod) bool) (kept []*corev1.Pod) {
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && !PodEnded(pod) && keep(pod) {
			kept = append(kept, pod)
		}
	}
	return kept
}

// workloads lists the Deployments, StatefulSets and DaemonSets of a namespace that keep chooses, by kind and name.
func (c *checker) workloads(namespace string, keep func(metav1.Object, *corev1.PodTemplateSpec) bool) (subjects []Subject) {
	add := func(kind string, workload metav1.Object) {
		subject := UsersWorkload(object.Ref{APIVersion: "apps/v1", Kind: kind, Namespace: workload.GetNamespace(), Name: workload.GetName()})
		subject.Generation = workload.GetGeneration()
		subjects = append(subjects, subject)
	}
	for _, d := range list(c, watch.Deployments, namespace, func(d *appsv1.Deployment) bool { return keep(d, &d.Spec.Template) }) {
		add("Deployment", d)
	}
	for _, s := range list(c, watch.StatefulSets, namespace, func(s *appsv1.StatefulSet) bool { return keep(s, &s.Spec.Template) }) {
		add("StatefulSet", s)
	}
	for _, d := range list(c, watch.DaemonSets, namespace, func(d *appsv1.DaemonSet) bool { return keep(d, &d.Spec.Template) }) {
		add("DaemonSet", d)
	}
	slices.SortFunc(subjects, func(a, b Subject) int { return strings.Compare(a.Key(), b.Key()) })
	return subjects
}
