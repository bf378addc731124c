package health

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/watch"
)

const (
	// A container may crash this often while something that it needs is starting.
	crashesForgiven = 2
	// missingGrace lets a controller make a Secret that a pod is already waiting for.
	missingGrace = 15 * time.Second
)

var (
	passingPullError = regexp.MustCompile(`(?i)timeout|timed out|deadline exceeded|too ?many ?requests|\b(429|50\d) [A-Z]|connection (refused|reset)|\bEOF\b|temporar|QPS exceeded|context canceled`)
	absentImage      = regexp.MustCompile(`(?i)not ?found|manifest unknown|does not exist`)
	deniedImage      = regexp.MustCompile(`(?i)denied|unauthorized|forbidden|authentication required`)
	missingObject    = regexp.MustCompile(`(?i)(secret|configmap)s? "([^"]+)" not found`)
)

// PodReady reports whether a pod is serving.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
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

func failedContainer(pod *corev1.Pod) *Container {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended != nil && ended.ExitCode != 0 {
			return &Container{pod.Namespace, pod.Name, status.Name, status.State.Terminated == nil}
		}
	}
	return nil
}

// worstPod returns the trouble of the pod that is least likely to recover.
func (c *checker) worstPod(pods []*corev1.Pod) *Trouble {
	var worst *Trouble
	for _, pod := range pods {
		if PodReady(pod) || pod.Status.Phase == corev1.PodSucceeded {
			continue
		}
		if trouble := c.pod(pod); trouble != nil && (worst == nil || trouble.Hopeless && !worst.Hopeless) {
			worst, trouble.Object = trouble, "Pod "+pod.Namespace+"/"+pod.Name
		}
	}
	return worst
}

func (c *checker) pod(pod *corev1.Pod) *Trouble {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			return unschedulable(condition.Message)
		}
	}
	running := false
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if trouble := c.container(pod, status); trouble != nil {
			return trouble
		}
		running = running || status.State.Running != nil
	}
	if last := c.lastEvent(pod, "FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"); last != nil && !running {
		return cmp.Or(missing(pod.Namespace, last.Message), &Trouble{Problem: problem.Problem{
			Cause: "cannot start: " + last.Reason, Evidence: []string{last.Message}, Next: "check the volume or the node's network plugin that the event names",
		}})
	}
	if last := c.lastEvent(pod, "Unhealthy"); last != nil {
		return &Trouble{Logs: &Container{Namespace: pod.Namespace, Pod: pod.Name, Name: pod.Spec.Containers[0].Name}, Problem: problem.Problem{
			Cause: "runs but fails its probe", Evidence: []string{last.Message}, Next: "its log should say what it is waiting for",
		}}
	}
	return nil
}

// unschedulable is never hopeless: an autoscaler may be adding nodes.
func unschedulable(message string) *Trouble {
	if strings.Contains(message, "PersistentVolumeClaim") || strings.Contains(message, "persistentvolumeclaim") {
		return &Trouble{Problem: problem.Problem{
			Cause: "cannot be scheduled: its claim is not bound", Evidence: []string{message}, Next: claimAdvice,
		}}
	}
	_, reasons, _ := strings.Cut(message, ": ")
	reasons, _, _ = strings.Cut(reasons, ". ")
	return &Trouble{Problem: problem.Problem{
		Cause: "cannot be scheduled: " + cmp.Or(reasons, message), Evidence: []string{message},
		Next: "add nodes, or change its requests, nodeSelector, tolerations or replicas",
	}}
}

func (c *checker) container(pod *corev1.Pod, status corev1.ContainerStatus) *Trouble {
	if wait := status.State.Waiting; wait != nil {
		switch wait.Reason {
		case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
			return c.pullFailure(pod, status)
		case "CreateContainerConfigError", "CreateContainerError":
			return cmp.Or(missing(pod.Namespace, wait.Message), &Trouble{Hopeless: true, Grace: missingGrace, Problem: problem.Problem{
				Cause: "container " + status.Name + " cannot be created", Evidence: []string{wait.Message}, Next: "correct the value that the message names",
			}})
		}
	}
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	backingOff := status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
	if ended == nil && backingOff {
		ended = &corev1.ContainerStateTerminated{}
	}
	if ended == nil || status.Ready || ended.ExitCode == 0 && !backingOff {
		return nil
	}
	restarts := text.Count(int(status.RestartCount), "restart")
	trouble := &Trouble{
		// One that is running again may yet come up.
		Hopeless:  status.RestartCount > crashesForgiven && status.State.Running == nil,
		Secondary: ended.Reason != "OOMKilled",
		Logs:      &Container{pod.Namespace, pod.Name, status.Name, status.State.Terminated == nil},
		Problem: problem.Problem{
			Cause: fmt.Sprintf("container %s keeps crashing (exit code %d, %s)", status.Name, ended.ExitCode, restarts),
			Next:  "fix what its last lines say; they often name a bad value",
		},
	}
	if ended.Reason == "OOMKilled" {
		trouble.Hopeless = status.RestartCount > 0 && status.State.Running == nil
		trouble.Cause = fmt.Sprintf("container %s ran out of memory (OOMKilled, %s)", status.Name, restarts)
		trouble.Next = "raise its memory limit"
	}
	return trouble
}

func (c *checker) pullFailure(pod *corev1.Pod, status corev1.ContainerStatus) *Trouble {
	detail := status.State.Waiting.Message
	// An older kubelet's back-off message leaves out the registry's answer; the event has it.
	for _, e := range c.events(pod) {
		if strings.HasPrefix(e.Message, "Failed to pull image") && strings.Contains(e.Message, status.Image) && len(e.Message) > len(detail) {
			detail = e.Message
		}
	}
	t := &Trouble{Hopeless: true, Problem: problem.Problem{Cause: "cannot pull " + status.Image, Evidence: []string{detail}}}
	switch {
	case status.Image == "auto" || strings.HasSuffix(status.Image, "/auto:latest") || status.Image == "auto:latest":
		t.Cause = `is on the image "auto": no injector replaced it when the pod was created`
		t.Next = "make sure that the tag or revision in its label exists and is ready, then delete the pod"
	case passingPullError.MatchString(detail):
		t.Hopeless, t.Cause = false, t.Cause+" yet (the registry is slow or busy)"
		t.Next = "check that the nodes can reach the registry, or use one that they can"
	case deniedImage.MatchString(detail):
		t.Cause, t.Next = t.Cause+" (access denied)", "check the image's name, or add a pull secret under imagePullSecrets"
	case absentImage.MatchString(detail):
		t.Cause, t.Next = t.Cause+" (not found)", "correct the image or its tag, or copy it to that registry"
	default:
		t.Grace, t.Next = 10*time.Second, "check the image's name, and that the nodes can reach its registry"
	}
	return t
}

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

func (c *checker) events(about metav1.Object) []*corev1.Event {
	return slices.DeleteFunc(list[*corev1.Event](c, watch.Events, about.GetNamespace()), func(e *corev1.Event) bool {
		return e.InvolvedObject.UID != about.GetUID()
	})
}

func (c *checker) lastEvent(about metav1.Object, reasons ...string) *corev1.Event {
	var last *corev1.Event
	for _, e := range c.events(about) {
		if slices.Contains(reasons, e.Reason) && (last == nil || EventTime(e).After(EventTime(last))) {
			last = e
		}
	}
	return last
}

// EventTime is when a Kubernetes event last happened, whichever API wrote it.
func EventTime(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}
