package nodes

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/fault"
)

// pull reports whether the image could be had, and otherwise leaves the container waiting for it.
// As with a kubelet, each try that fails shows as ErrImagePull, and the time until the next as ImagePullBackOff.
func (s *step) pull(ctx context.Context, c *container, spec *corev1.Container) bool {
	failure := s.pullFailure(c, spec)
	if failure == "" && s.cluster.Faults.OnContainer(s.pod, spec.Name, fault.SlowPull) == nil {
		if s.state.events[eventKey(spec.Name, pulling(spec))] != nil {
			s.event(ctx, spec.Name, corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Successfully pulled image %q", spec.Image))
		}
		return true
	}
	if failure == "" {
		s.event(ctx, spec.Name, corev1.EventTypeNormal, "Pulling", pulling(spec))
		return false
	}

	if c.failedPulls == 0 || time.Since(c.pulledAt) >= backOffAfter(c.failedPulls) {
		c.failedPulls, c.pulledAt = c.failedPulls+1, time.Now()
		s.repeat(ctx, spec.Name, corev1.EventTypeNormal, "Pulling", pulling(spec))
		s.repeat(ctx, spec.Name, corev1.EventTypeWarning, "Failed", fmt.Sprintf("Failed to pull image %q: %s", spec.Image, failure))
		s.repeat(ctx, spec.Name, corev1.EventTypeWarning, "Failed", "Error: ErrImagePull")
	}
	if shown := time.Until(c.pulledAt.Add(firstBackOff)); shown > 0 {
		c.state = waiting("ErrImagePull", failure)
		s.again(shown)
		return false
	}

	backOff := fmt.Sprintf("Back-off pulling image %q", spec.Image)
	c.state = waiting("ImagePullBackOff", backOff+": ErrImagePull: "+failure)
	s.event(ctx, spec.Name, corev1.EventTypeNormal, "BackOff", backOff)
	s.event(ctx, spec.Name, corev1.EventTypeWarning, "Failed", "Error: ImagePullBackOff")
	s.again(time.Until(c.pulledAt.Add(backOffAfter(c.failedPulls))))
	return false
}

func pulling(spec *corev1.Container) string { return fmt.Sprintf("Pulling image %q", spec.Image) }

// pullFailure returns the container runtime's error, or "".
func (s *step) pullFailure(c *container, spec *corev1.Container) string {
	f := s.cluster.Faults.OnContainer(s.pod, spec.Name, fault.ImagePull)
	isRetryDue := time.Since(c.pulledAt) >= backOffAfter(c.failedPulls)
	if f != nil && f.Tries > 0 && c.failedPulls >= f.Tries && isRetryDue {
		f = nil
	}

	reference, image := spec.Image, cluster.ParseImage(spec.Image)
	code, cause := "rpc error: code = NotFound desc = ", reference+": not found"
	switch {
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
