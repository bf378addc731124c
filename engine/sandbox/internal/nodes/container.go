package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/fault"
)

const (
	reasonCreating = "ContainerCreating"

	// A kubelet's back-offs are ten seconds and more. These are short, so that tests need not wait.
	firstBackOff = 250 * time.Millisecond
	maxBackOff   = 8 * time.Second
)

type container struct {
	state, last corev1.ContainerState
	ready       bool
	restarts    int32
	// log is nil until the container has first started.
	log, previousLog *Log
	firstPull        time.Time
	restartAt        time.Time
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// unblocks reports whether this init container lets the next one start.
func (c *container) unblocks(spec *corev1.Container) bool {
	if isSidecar(spec) {
		return c.log != nil
	}
	return c.state.Terminated != nil && c.state.Terminated.ExitCode == 0
}

func (c *container) start(spec *corev1.Container) {
	if c.log != nil {
		c.restarts++
	}
	c.log = newLog(spec)
	c.state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: seconds(time.Now())}}
}

func (c *container) exit(code int32, reason string) {
	c.state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, StartedAt: c.state.Running.StartedAt, FinishedAt: seconds(time.Now()),
	}}
	c.ready = false
	c.log.close()
}

// run moves one container on. One that finishes exits as soon as its work is done.
func (s *step) run(ctx context.Context, c *container, spec *corev1.Container, finishes bool) {
	if c.state.Terminated != nil || c.log == nil && (!s.pull(ctx, c, spec) || !s.configure(ctx, c, spec)) {
		return
	}
	crashes := []fault.Kind{fault.CrashLoop, fault.OOMKill}
	if finishes {
		crashes = append(crashes, fault.FailJob)
	}
	crash := s.cluster.Faults.OnContainer(s.pod, spec.Name, crashes...)
	if c.state.Running == nil {
		if wait := time.Until(c.restartAt); crash != nil && wait > 0 {
			s.again(wait)
			return
		}
		c.start(spec)
	}
	if crash != nil {
		s.crash(ctx, c, spec, crash)
		return
	}
	stuck := s.cluster.Faults.OnContainer(s.pod, spec.Name, fault.NeverReady)
	c.ready = stuck == nil
	switch {
	case stuck != nil:
		s.event(ctx, spec.Name, corev1.EventTypeWarning, "Unhealthy",
			"Readiness probe failed: "+cmp.Or(stuck.Message, "HTTP probe failed with statuscode: 503"))
	case finishes:
		s.finish(ctx, c, spec)
	}
}

func (s *step) finish(ctx context.Context, c *container, spec *corev1.Container) {
	isMain := spec.Name == s.pod.Spec.Containers[0].Name
	if isMain {
		if err := s.work(ctx, s.pod); err != nil {
			c.log.Append("not done yet: " + err.Error())
			s.again(firstBackOff)
			return
		}
	}
	c.log.Append("done")
	c.exit(0, "Completed")
	// A finished init container counts as ready, and a finished main one does not.
	c.ready = slices.ContainsFunc(s.pod.Spec.InitContainers, func(init corev1.Container) bool { return init.Name == spec.Name })
}

func (s *step) crash(ctx context.Context, c *container, spec *corev1.Container, f *fault.Fault) {
	if f.Kind == fault.OOMKill {
		c.log.Append(f.Message)
		c.exit(137, "OOMKilled")
	} else {
		c.log.Append(cmp.Or(f.Message, "fatal: the sandbox failed this container on purpose"))
		c.exit(1, "Error")
	}
	if s.pod.Spec.RestartPolicy == corev1.RestartPolicyNever && !isSidecar(spec) {
		return
	}
	backOff := min(firstBackOff<<min(c.restarts, 10), maxBackOff)
	pod := fmt.Sprintf("%s_%s(%s)", s.pod.Name, s.pod.Namespace, s.pod.UID)
	c.last, c.previousLog, c.restartAt = c.state, c.log, time.Now().Add(backOff)
	c.state = waiting("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", backOff, spec.Name, pod))
	s.event(ctx, spec.Name, corev1.EventTypeWarning, "BackOff", fmt.Sprintf("Back-off restarting failed container %s in pod %s", spec.Name, pod))
	s.again(backOff)
}

// pull reports whether the image could be had, and otherwise leaves the container waiting for it.
func (s *step) pull(ctx context.Context, c *container, spec *corev1.Container) bool {
	failure := s.pullFailure(spec)
	if failure == "" && s.cluster.Faults.OnContainer(s.pod, spec.Name, fault.SlowPull) == nil {
		return true
	}
	s.event(ctx, spec.Name, corev1.EventTypeNormal, "Pulling", fmt.Sprintf("Pulling image %q", spec.Image))
	if failure == "" {
		return false
	}
	if c.firstPull.IsZero() {
		c.firstPull = time.Now()
	}
	s.event(ctx, spec.Name, corev1.EventTypeWarning, "Failed", fmt.Sprintf("Failed to pull image %q: %s", spec.Image, failure))
	s.event(ctx, spec.Name, corev1.EventTypeWarning, "Failed", "Error: ErrImagePull")
	if wait := time.Until(c.firstPull.Add(2 * firstBackOff)); wait > 0 {
		c.state = waiting("ErrImagePull", failure)
		s.again(wait)
		return false
	}
	backOff := fmt.Sprintf("Back-off pulling image %q", spec.Image)
	c.state = waiting("ImagePullBackOff", backOff+": ErrImagePull: "+failure)
	s.event(ctx, spec.Name, corev1.EventTypeNormal, "BackOff", backOff)
	s.event(ctx, spec.Name, corev1.EventTypeWarning, "Failed", "Error: ImagePullBackOff")
	return false
}

// pullFailure returns the container runtime's error, or "".
func (s *step) pullFailure(spec *corev1.Container) string {
	reference, image := spec.Image, cluster.ParseImage(spec.Image)
	code, cause := "rpc error: code = NotFound desc = ", reference+": not found"
	switch f := s.cluster.Faults.OnContainer(s.pod, spec.Name, fault.ImagePull); {
	case f != nil && f.Message != "":
		code, cause = "", f.Message
	case reference == "auto":
		reference = "docker.io/library/auto:latest"
		code, cause = "", "pull access denied, repository does not exist or may require authorization"
	case f == nil && image.Tag != "missing" && image.Tag != "2.99":
		return ""
	}
	return fmt.Sprintf("%sfailed to pull and unpack image %[2]q: failed to resolve reference %[2]q: %s", code, reference, cause)
}
