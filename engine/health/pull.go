package health

import (
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/problem"
)

// pullsForgiven lets a name server recover, or a controller copy a pull secret. A kubelet tries again after 10 s, then 20 s.
const pullsForgiven = 2

var (
	busyRegistry = regexp.MustCompile(`(?i)timeout|timed out|deadline exceeded|too ?many ?requests|\b(429|50\d) [A-Z]|` +
		`connection (refused|reset)|\bEOF\b|temporar|QPS exceeded|context canceled|is unavailable`)
	absentImage = regexp.MustCompile(`(?i)not ?found|manifest unknown|does not exist`)
	deniedImage = regexp.MustCompile(`(?i)denied|unauthorized|forbidden|authentication required`)
	autoImage   = regexp.MustCompile(`^auto$|(^|/)auto:latest$`)
)

func (c *checker) pullFailure(pod *corev1.Pod, status corev1.ContainerStatus) *Trouble {
	answer, failures := c.failedPulls(pod, status)
	retried := failures > pullsForgiven
	cannot := func(hopeless bool, why, next string) *Trouble {
		return &Trouble{Hopeless: hopeless, Early: !hopeless && !retried, Problem: problem.Problem{
			Cause: "cannot pull " + status.Image + why, Evidence: []string{answer}, Next: next,
		}}
	}

	reason := status.State.Waiting.Reason
	switch {
	case autoImage.MatchString(status.Image):
		trouble := cannot(true, "", "make sure that the tag or revision in its label exists and is ready, then delete the pod")
		trouble.Cause = `is on the image "auto": no injector replaced it when the pod was created`
		return trouble
	case reason == "InvalidImageName", reason == "ErrImageNeverPull":
		return cannot(true, "", "correct the image's name or its pull policy")
	case busyRegistry.MatchString(answer):
		return cannot(false, " yet (the registry is slow or busy)", "check that the nodes can reach the registry, or use one that they can")
	case deniedImage.MatchString(answer):
		return cannot(retried, " (access denied)", "check the image's name, or add a pull secret under imagePullSecrets")
	case absentImage.MatchString(answer):
		return cannot(true, " (not found)", "correct the image or its tag, or copy it to that registry")
	}
	return cannot(retried, "", "check the image's name, and that the nodes can reach its registry")
}

// failedPulls returns the registry's last answer, and how often the kubelet has asked in vain.
func (c *checker) failedPulls(pod *corev1.Pod, status corev1.ContainerStatus) (answer string, failures int) {
	var last *corev1.Event
	for _, e := range c.events(pod, "Failed") {
		if !strings.HasPrefix(e.Message, "Failed to pull image") || !isAbout(e, status) {
			continue
		}
		failures += occurrences(e)
		if last == nil || EventTime(e).After(EventTime(last)) {
			last = e
		}
	}

	// An older kubelet's back-off message leaves out the registry's answer; the event has it.
	answer = status.State.Waiting.Message
	if last != nil && strings.HasPrefix(answer, "Back-off") && !strings.Contains(answer, "ErrImagePull") {
		answer = last.Message
	}
	return answer, failures
}

func isAbout(e *corev1.Event, container corev1.ContainerStatus) bool {
	return strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+container.Name+"}")
}
