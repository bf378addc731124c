package health

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
)

const (
	// A container may crash this often while something that it needs is starting.
	crashesForgiven = 2
	// missingGrace lets a controller make a Secret that a pod is already waiting for.
	missingGrace = 15 * time.Second
	// A healthy program may fail its probes for this long while it starts.
	warmUp = 20 * time.Second
)

// PodReady reports whether a pod is serving.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// PodEnded reports whether a pod has stopped for good.
func PodEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func podName(pod *corev1.Pod) string { return "Pod " + pod.Namespace + "/" + pod.Name }

// ContainersOf returns the statuses of all of a pod's containers, init containers first.
func ContainersOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func (c *checker) barePod(pod *corev1.Pod) Status {
	switch {
	case pod.Status.Phase == corev1.PodSucceeded:
		return ready("complete")
	case pod.Status.Phase == corev1.PodFailed:
		return troubled("failed", Trouble{Hopeless: true, Logs: failedContainer(pod), Problem: problem.Problem{
			Cause: strings.TrimSpace("failed " + pod.Status.Message), Next: "fix what its log says, then apply again",
		}})
	case PodReady(pod) && pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		return ready("ready")
	}
	return c.judgePods(Status{Message: strings.ToLower(string(pod.Status.Phase))}, []*corev1.Pod{pod})
}

func lastExit(status corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
}

// logOfLastExit names the run of a container that ended last.
func logOfLastExit(pod *corev1.Pod, status corev1.ContainerStatus) *Container {
	return &Container{Namespace: pod.Namespace, Pod: pod.Name, Name: status.Name, Previous: status.State.Terminated == nil}
}

func failedContainer(pod *corev1.Pod) *Container {
	for _, status := range ContainersOf(pod) {
		if exit := lastExit(status); exit != nil && exit.ExitCode != 0 {
			return logOfLastExit(pod, status)
		}
	}
	return nil
}

// worstPod returns the trouble of the pod that is least likely to recover.
func (c *checker) worstPod(pods []*corev1.Pod) (worst *Trouble) {
	for _, pod := range pods {
		if PodReady(pod) || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		if trouble := c.pod(pod); trouble.gravity() > worst.gravity() {
			trouble.Object = podName(pod)
			worst = trouble
		}
	}
	return worst
}

func (t *Trouble) gravity() int {
	switch {
	case t == nil:
		return 0
	case t.Early:
		return 1
	case !t.Hopeless:
		return 2
	}
	return 3
}

func (c *checker) pod(pod *corev1.Pod) *Trouble {
	if trouble := cmp.Or(c.unschedulable(pod), c.stranded(pod)); trouble != nil {
		return trouble
	}
	for _, status := range ContainersOf(pod) {
		if trouble := c.container(pod, status); trouble != nil {
			return trouble
		}
	}
	return cmp.Or(c.cannotStart(pod), c.failsProbe(pod))
}

// unschedulable is never hopeless: an autoscaler may be adding nodes.
func (c *checker) unschedulable(pod *corev1.Pod) *Trouble {
	i := slices.IndexFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable
	})
	if i < 0 {
		return nil
	}
	message := pod.Status.Conditions[i].Message
	if strings.Contains(strings.ToLower(message), "persistentvolumeclaim") {
		return &Trouble{Problem: problem.Problem{Cause: "cannot be scheduled: its claim is not bound", Evidence: []string{message}, Next: claimAdvice}}
	}

	// The scheduler writes "0/3 nodes are available: REASONS. preemption: ...".
	_, reasons, _ := strings.Cut(message, ": ")
	reasons, _, _ = strings.Cut(reasons, ". ")
	answer := c.autoscalersAnswer(pod)
	return &Trouble{Early: answer != "" && answer != noNodeComing, Problem: problem.Problem{
		Cause: "cannot be scheduled: " + cmp.Or(reasons, message), Evidence: []string{message},
		Next: "add nodes, or change its requests, nodeSelector, tolerations or replicas",
	}}
}

const noNodeComing = "NotTriggerScaleUp"

// autoscalersAnswer is the reason of the last event from the Cluster Autoscaler or Karpenter about a pod, or "".
func (c *checker) autoscalersAnswer(pod *corev1.Pod) string {
	if last := c.lastEvent(pod, "TriggeredScaleUp", "Nominated", noNodeComing); last != nil {
		return last.Reason
	}
	return ""
}

func (c *checker) cannotStart(pod *corev1.Pod) *Trouble {
	running := slices.ContainsFunc(ContainersOf(pod), func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
	last := c.lastEvent(pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox")
	if last == nil || running {
		return nil
	}
	return cmp.Or(missing(pod.Namespace, last.Message), &Trouble{Problem: problem.Problem{
		Cause: "cannot start: " + last.Reason, Evidence: []string{last.Message},
		Next: "check the volume or the node's network plugin that the event names",
	}})
}

func (c *checker) failsProbe(pod *corev1.Pod) *Trouble {
	const reason = "Unhealthy"
	last := c.lastEvent(pod, reason)
	if last == nil {
		return nil
	}
	return &Trouble{
		Early:   span(append(c.events(pod, reason), last)) < warmUp,
		Logs:    &Container{Namespace: pod.Namespace, Pod: pod.Name, Name: pod.Spec.Containers[0].Name},
		Problem: problem.Problem{Cause: "runs but fails its probe", Evidence: []string{last.Message}, Next: "its log should say what it is waiting for"},
	}
}

func (c *checker) container(pod *corev1.Pod, status corev1.ContainerStatus) *Trouble {
	wait := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	switch wait.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable":
		return c.pullFailure(pod, status)
	case "CreateContainerConfigError", "CreateContainerError":
		return cmp.Or(missing(pod.Namespace, wait.Message), &Trouble{Hopeless: true, Grace: missingGrace, Problem: problem.Problem{
			Cause: "container " + status.Name + " cannot be created", Evidence: []string{wait.Message},
			Next: "correct the value that the message names",
		}})
	}

	exit := cmp.Or(lastExit(status), &corev1.ContainerStateTerminated{})
	crashed := exit.ExitCode != 0 || wait.Reason == "CrashLoopBackOff"
	if !crashed || status.Ready {
		return nil
	}
	return crash(pod, status, exit)
}

func crash(pod *corev1.Pod, status corev1.ContainerStatus, exit *corev1.ContainerStateTerminated) *Trouble {
	restarts := text.Count(int(status.RestartCount), "restart")
	isDown := status.State.Running == nil // one that is running again may yet come up
	if exit.Reason == "OOMKilled" {
		return &Trouble{Hopeless: isDown && status.RestartCount > 0, Logs: logOfLastExit(pod, status), Problem: problem.Problem{
			Cause: fmt.Sprintf("container %s ran out of memory (OOMKilled, %s)", status.Name, restarts), Next: "raise its memory limit",
		}}
	}
	return &Trouble{
		Hopeless: isDown && status.RestartCount > crashesForgiven, Secondary: true, Logs: logOfLastExit(pod, status),
		Problem: problem.Problem{
			Cause: fmt.Sprintf("container %s keeps crashing (exit code %d, %s)", status.Name, exit.ExitCode, restarts),
			Next:  "fix what its last lines say; they often name a bad value",
		},
	}
}

var missingObject = regexp.MustCompile(`(?i)(secret|configmap)s? "([^"]+)" not found`)

// missing reads a kubelet's message for the Secret or ConfigMap that it lacks. It returns nil for any other message.
func missing(namespace, message string) *Trouble {
	match := missingObject.FindStringSubmatch(message)
	if match == nil {
		return nil
	}
	ref := object.ConfigMap(namespace, match[2])
	if strings.EqualFold(match[1], "secret") {
		ref = object.Secret(namespace, match[2])
	}
	return &Trouble{Hopeless: true, Grace: missingGrace, Secondary: true, Missing: &ref, Problem: problem.Problem{
		Cause: fmt.Sprintf("needs %s, which does not exist", ref), Evidence: []string{message},
		Next: "create it, or correct the value that names it",
	}}
}
