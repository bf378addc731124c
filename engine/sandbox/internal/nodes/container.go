package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/sandbox/internal/fault"
)

const (
	reasonCreating = "ContainerCreating"

	// A kubelet's back-offs are ten seconds and more. These are short, so that tests need not wait.
	firstBackOff = 250 * time.Millisecond
	maxBackOff   = 8 * time.Second

	// probePeriod is a probe's default.
	probePeriod = 10 * time.Second
	slowStart   = 500 * time.Millisecond
)

type container struct {
	state, last corev1.ContainerState
	ready       bool
	restarts    int32
	// log is nil until the container has first started.
	log, previousLog *Log
	restartAt        time.Time
	// failedPulls have been made so far, the last at pulledAt.
	failedPulls int
	pulledAt    time.Time
	// warmAt is when a slow start ends, and probedAt when a failing probe was last reported.
	warmAt, probedAt time.Time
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
	if c.state.Terminated != nil {
		return
	}
	startedBefore := c.log != nil
	canStart := startedBefore || s.pull(ctx, c, spec) && s.configure(ctx, c, spec)
	if !canStart {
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
		if s.cluster.Faults.OnContainer(s.pod, spec.Name, fault.SlowStart) != nil {
			c.warmAt = time.Now().Add(slowStart)
			s.event(ctx, spec.Name, corev1.EventTypeWarning, "Unhealthy", "Startup probe failed: connect: connection refused")
		}
	}

	if crash != nil {
		s.crash(ctx, c, spec, crash)
		return
	}
	stuck := s.cluster.Faults.OnContainer(s.pod, spec.Name, fault.NeverReady)
	cold := time.Until(c.warmAt)
	c.ready = stuck == nil && cold <= 0
	switch {
	case cold > 0:
		s.again(cold)
	case stuck != nil:
		s.failProbe(ctx, c, spec, cmp.Or(stuck.Message, "HTTP probe failed with statuscode: 503"))
	case finishes:
		s.finish(ctx, c, spec)
	}
}

func (s *step) failProbe(ctx context.Context, c *container, spec *corev1.Container, message string) {
	if time.Since(c.probedAt) >= probePeriod {
		c.probedAt = time.Now()
		s.repeat(ctx, spec.Name, corev1.EventTypeWarning, "Unhealthy", "Readiness probe failed: "+message)
	}
	s.again(time.Until(c.probedAt.Add(probePeriod)))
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
	backOff := backOffAfter(int(c.restarts))
	pod := fmt.Sprintf("%s_%s(%s)", s.pod.Name, s.pod.Namespace, s.pod.UID)
	c.last, c.previousLog, c.restartAt = c.state, c.log, time.Now().Add(backOff)
	c.state = waiting("CrashLoopBackOff", fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", backOff, spec.Name, pod))
	s.event(ctx, spec.Name, corev1.EventTypeWarning, "BackOff", fmt.Sprintf("Back-off restarting failed container %s in pod %s", spec.Name, pod))
	s.again(backOff)
}

// backOffAfter doubles with each earlier failure, as a kubelet's does.
func backOffAfter(earlier int) time.Duration { return min(firstBackOff<<min(earlier, 10), maxBackOff) }
