package health

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// judgePods adds to the status of a workload that is not ready the worst trouble of its pods, and what they are busy with.
func (c *checker) judgePods(status Status, pods []*corev1.Pod) Status {
	status.Trouble = c.worstPod(pods)

	task := ""
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodPending {
			continue
		}
		image, initContainer := c.imageOnItsWay(pod), runningInit(pod)
		switch {
		case pod.Spec.NodeName == "":
			status.Starting = status.Starting || c.autoscalersAnswer(pod) != noNodeComing
		case pod.Status.StartTime == nil:
			status.Starting = true
			task = ", node " + pod.Spec.NodeName + " has yet to start a pod"
		case image != "":
			status.Starting = true
			status.Pulling = status.Trouble == nil
			task = ", pulling " + image
		case initContainer != "":
			task = ", init container " + initContainer + " is running"
		}
	}

	if status.Trouble == nil {
		status.Message += task
	}
	return status
}

// imageOnItsWay names an image that the kubelet has begun to pull for a pod and does not have yet, or is "".
func (c *checker) imageOnItsWay(pod *corev1.Pod) string {
	for _, status := range ContainersOf(pod) {
		happened := func(reason string) bool {
			return slices.ContainsFunc(c.events(pod, reason), func(e *corev1.Event) bool { return isAbout(e, status) })
		}
		if status.State.Waiting != nil && happened("Pulling") && !happened("Pulled") {
			return status.Image
		}
	}
	return ""
}

// runningInit names the init container that a pod waits for, or is "".
func runningInit(pod *corev1.Pod) string {
	for _, status := range pod.Status.InitContainerStatuses {
		isSidecar := func(init corev1.Container) bool { return init.Name == status.Name && init.RestartPolicy != nil }
		if status.State.Running != nil && !slices.ContainsFunc(pod.Spec.InitContainers, isSidecar) {
			return status.Name
		}
	}
	return ""
}
