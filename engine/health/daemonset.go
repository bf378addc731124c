package health

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"meshup/engine/problem"
	"meshup/engine/text"
)

func (c *checker) daemonSet(d *appsv1.DaemonSet) Status {
	want, got := d.Status.DesiredNumberScheduled, d.Status
	updated := got.UpdatedNumberScheduled >= want || !rollsOnUpdate(d)
	switch {
	case got.ObservedGeneration < d.Generation:
		return waiting("starting to roll")
	case updated && got.NumberAvailable >= want:
		return ready("%d of %d ready", want, want)
	}

	covered := c.coverageOf(d)
	if status, settled := covered.verdict(d); settled {
		return status
	}

	pods := living(covered.pods, func(pod *corev1.Pod) bool { return isCurrent(pod, d) })
	status := c.judgePods(partlyReady(min(got.NumberAvailable, got.UpdatedNumberScheduled), want), pods)
	if status.Trouble == nil && got.CurrentNumberScheduled < want {
		status.Trouble = c.failedCreate(d)
	}
	if status.Trouble == nil && len(covered.pods) == 0 && len(covered.out) > 0 {
		status.Trouble = covered.lacking()
	}
	return status
}

func rollsOnUpdate(d *appsv1.DaemonSet) bool {
	return d.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
}

func isCurrent(pod *corev1.Pod, d *appsv1.DaemonSet) bool {
	return pod.Labels[generationLabel] == d.Annotations[appsv1.DeprecatedTemplateGeneration]
}

// coverage is a DaemonSet's pods, split by whether their node can run them.
type coverage struct {
	// pods are those of the nodes that are in service.
	pods []*corev1.Pod
	// out says, of each other node that has a pod, what is wrong with it.
	out map[string]string
}

func (c *checker) coverageOf(d *appsv1.DaemonSet) coverage {
	covered := coverage{out: map[string]string{}}
	for _, pod := range c.podsOf(d) {
		node := nodeFor(pod)
		serves := PodReady(pod) && pod.DeletionTimestamp == nil
		if reason := c.outOfService(node); reason != "" && !serves {
			covered.out[node] = reason
		} else if !PodEnded(pod) {
			covered.pods = append(covered.pods, pod)
		}
	}
	return covered
}

// verdict is settled when every node in service has a ready pod, and the controller will do no more until the others are back.
func (v coverage) verdict(d *appsv1.DaemonSet) (status Status, settled bool) {
	// A node whose taints the DaemonSet does not tolerate keeps its pod, but is not counted as wanting one.
	excused := len(v.out) - int(d.Status.NumberMisscheduled)
	want := int(d.Status.DesiredNumberScheduled) - excused
	inFlux := slices.ContainsFunc(v.pods, func(pod *corev1.Pod) bool { return !PodReady(pod) || pod.DeletionTimestamp != nil })
	if excused <= 0 || want <= 0 || inFlux || len(v.pods) != want || int(d.Status.NumberAvailable) < want {
		return Status{}, false
	}

	status = ready("%d of %d ready", want, d.Status.DesiredNumberScheduled)
	status.Trouble = v.lacking()
	status.Trouble.Warning = true

	outdated := len(living(v.pods, func(pod *corev1.Pod) bool { return !isCurrent(pod, d) }))
	if outdated == 0 || !rollsOnUpdate(d) {
		return status, true
	}
	if _, budget := rolloutBudget(d); excused < budget {
		return Status{}, false
	}
	status.HeldBy = excused
	status.Trouble.Cause += fmt.Sprintf(", and that keeps %s on an old template", text.Count(outdated, "other pod"))
	return status, true
}

func (v coverage) lacking() *Trouble {
	var nodes []string
	for _, name := range slices.Sorted(maps.Keys(v.out)) {
		nodes = append(nodes, "node "+name+" "+v.out[name])
	}
	return &Trouble{Problem: problem.Problem{
		Cause: "has no ready pod on " + text.Count(len(nodes), "node") + " that cannot run one", Evidence: problem.Some(nodes),
		Next: "a node that comes back gets its pod unaided; delete a Node that is gone for good",
	}}
}

// rolloutBudget names the field that says on how many nodes a rollout works at once, and gives that number.
// The controller counts a node that is out of service against it.
func rolloutBudget(d *appsv1.DaemonSet) (field string, nodes int) {
	strategy := d.Spec.UpdateStrategy.RollingUpdate
	if strategy == nil {
		return "maxUnavailable", 1
	}
	scaled := func(value *intstr.IntOrString) int {
		count, _ := intstr.GetScaledValueFromIntOrPercent(value, int(d.Status.DesiredNumberScheduled), true) // unset is 0
		return count
	}
	if surge := scaled(strategy.MaxSurge); surge > 0 {
		return "maxSurge", surge
	}
	return "maxUnavailable", max(1, scaled(strategy.MaxUnavailable))
}
