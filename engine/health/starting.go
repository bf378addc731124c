package health

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// judgePods adds to the status of a workload that is not ready the worst trouble
// of its pods or, if they have none, what they are busy with.
func (c *checker) judgePods(status Status, pods []*corev1.Pod) Status {
	if status.Trouble = c.worstPod(pods); status.Trouble != nil {
		return status
	}
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodPending || pod.Spec.NodeName == "" {
			continue
		}
		awaited := c.awaitedBy(pod)
		if task := cmp.Or(awaited, runningInit(pod)); task != "" {
			status.Message, status.Starting = status.Message+", "+task, awaited != ""
			break
		}
	}
	return status
}

// awaitedBy says what a pending pod's node has yet to do for it, or "".
func (c *checker) awaitedBy(pod *corev1.Pod) string {
	if pod.Status.StartTime == nil {
		return "node " + pod.Spec.NodeName + " has yet to start a pod"
	}
	events := c.events(pod)
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		happened := func(reason string) bool {
			return slices.ContainsFunc(events, func(e *corev1.Event) bool {
				return e.Reason == reason && strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+status.Name+"}")
			})
		}
		if status.State.Waiting != nil && happened("Pulling") && !happened("Pulled") {
			return "pulling " + status.Image
		}
	}
	return ""
}

func runningInit(pod *corev1.Pod) string {
	for _, status := range pod.Status.InitContainerStatuses {
		isSidecar := func(init corev1.Container) bool { return init.Name == status.Name && init.RestartPolicy != nil }
		if status.State.Running != nil && !slices.ContainsFunc(pod.Spec.InitContainers, isSidecar) {
			return "init container " + status.Name + " is running"
		}
	}
	return ""
}
