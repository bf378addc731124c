package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// step is one pass of the kubelet over one pod.
type step struct {
	*Kubelet
	pod   *corev1.Pod
	state *podState
}

// advance moves the pod's containers on, if it is due to start, and returns its status.
func (s *step) advance(ctx context.Context, due bool) corev1.PodStatus {
	s.state.mu.Lock()
	defer s.state.mu.Unlock()
	if due && !s.state.mounted {
		s.state.mounted = s.mountVolumes(ctx)
	}
	initialized := s.state.mounted
	for i := range s.pod.Spec.InitContainers {
		spec := &s.pod.Spec.InitContainers[i]
		initialized = s.runIf(ctx, initialized, spec, !isSidecar(spec)) && s.state.containers[spec.Name].unblocks(spec)
	}
	for i := range s.pod.Spec.Containers {
		spec := &s.pod.Spec.Containers[i]
		// A proxy that is not a native sidecar never exits, and so keeps a Job from finishing.
		isProxy := spec.Name == "istio-proxy" || spec.Name == "linkerd-proxy"
		s.runIf(ctx, initialized, spec, s.pod.Spec.RestartPolicy != corev1.RestartPolicyAlways && !isProxy)
	}
	return s.status(initialized || len(s.pod.Spec.InitContainers) == 0)
}

// runIf runs a container whose turn has come, and returns turn.
func (s *step) runIf(ctx context.Context, turn bool, spec *corev1.Container, finishes bool) bool {
	c := s.state.containers[spec.Name]
	switch {
	case turn || c.log != nil:
		s.run(ctx, c, spec, finishes)
	case len(s.pod.Spec.InitContainers) > 0:
		c.state = waiting("PodInitializing", "")
	}
	return turn
}

func isSidecar(spec *corev1.Container) bool {
	return spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func (s *step) status(initialized bool) corev1.PodStatus {
	status := *s.pod.Status.DeepCopy()
	started := seconds(s.state.admitted)
	status.StartTime = &started
	status.HostIP, status.HostIPs = s.state.hostIP, []corev1.HostIP{{IP: s.state.hostIP}}
	if s.state.mounted {
		status.PodIP, status.PodIPs = s.state.ip, []corev1.PodIP{{IP: s.state.ip}}
	}
	status.Phase = s.phase()
	if status.Phase == corev1.PodSucceeded || status.Phase == corev1.PodFailed {
		for _, c := range s.state.containers {
			if c.state.Running != nil {
				c.exit(0, "Completed")
			}
		}
	}
	status.InitContainerStatuses = s.containerStatuses(s.pod.Spec.InitContainers)
	status.ContainerStatuses = s.containerStatuses(s.pod.Spec.Containers)

	var unready []string
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		if !c.Ready {
			unready = append(unready, c.Name)
		}
	}
	reason, message := "ContainersNotReady", fmt.Sprintf("containers with unready status: %v", unready)
	if status.Phase == corev1.PodSucceeded {
		reason, message = "PodCompleted", ""
	}
	setCondition(&status, corev1.PodInitialized, initialized, "ContainersNotInitialized", "")
	setCondition(&status, corev1.ContainersReady, len(unready) == 0, reason, message)
	setCondition(&status, corev1.PodReady, len(unready) == 0, reason, message)
	return status
}

func (s *step) phase() corev1.PodPhase {
	for _, spec := range s.pod.Spec.InitContainers {
		if exit := s.state.containers[spec.Name].state.Terminated; exit != nil && exit.ExitCode != 0 {
			return corev1.PodFailed
		}
	}
	running, failed := false, false
	for _, spec := range s.pod.Spec.Containers {
		c := s.state.containers[spec.Name]
		switch {
		case c.log == nil:
			return corev1.PodPending
		case c.state.Terminated == nil:
			running = true
		case c.state.Terminated.ExitCode != 0:
			failed = true
		}
	}

	switch {
	case running:
		return corev1.PodRunning
	case failed:
		return corev1.PodFailed
	default:
		return corev1.PodSucceeded
	}
}

func (s *step) containerStatuses(specs []corev1.Container) []corev1.ContainerStatus {
	var statuses []corev1.ContainerStatus
	for _, spec := range specs {
		c := s.state.containers[spec.Name]
		running := c.state.Running != nil
		status := corev1.ContainerStatus{
			Name: spec.Name, Image: spec.Image, State: c.state, LastTerminationState: c.last,
			Ready: c.ready, Started: &running, RestartCount: c.restarts,
		}
		if c.log != nil {
			status.ContainerID = fmt.Sprintf("simulated://%s-%s-%d", s.pod.UID, spec.Name, c.restarts)
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// setCondition gives the reason and message only to a condition that does not hold.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reason, message string) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: seconds(time.Now())}
	if !holds {
		next.Status, next.Reason, next.Message = corev1.ConditionFalse, reason, message
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, next)
		return
	}
	if status.Conditions[i].Status == next.Status {
		next.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = next
}

// seconds matches the API's precision, so that an unchanged status compares equal.
func seconds(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func (s *step) again(after time.Duration) { s.queue.AddAfter(cache.MetaObjectToName(s.pod), after) }

func eventKey(container, message string) string { return container + "/" + message }

// event reports something once per pod. An empty container means the pod as a whole.
func (s *step) event(ctx context.Context, container, eventType, reason, message string) {
	if s.state.events[eventKey(container, message)] == nil {
		s.repeat(ctx, container, eventType, reason, message)
	}
}

// repeat reports something each time. As with a kubelet, a repeat raises the count of the first Event.
func (s *step) repeat(ctx context.Context, container, eventType, reason, message string) {
	key := eventKey(container, message)
	if first := s.state.events[key]; first != nil {
		s.cluster.RepeatEvent(ctx, first)
		return
	}

	about := corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: s.pod.Namespace, Name: s.pod.Name, UID: s.pod.UID}
	if container != "" {
		about.FieldPath = "spec.containers{" + container + "}"
	}
	s.state.events[key] = s.cluster.Event(ctx, about, "kubelet", eventType, reason, message)
}
