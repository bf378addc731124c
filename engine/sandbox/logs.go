package sandbox

import (
	"context"
)

// Log appends any bytes to the log of a container that has started, and ends the last line.
func (s *Sandbox) Log(namespace, pod, container, text string) error {
	log, err := s.kubelet.Log(namespace, pod, container, false)
	if err != nil {
		return err
	}
	log.Append(text)
	return nil
}

// Flood makes a container that has started write numbered lines in the background,
// until ctx or the container ends.
func (s *Sandbox) Flood(ctx context.Context, namespace, pod, container string, linesPerSecond int) error {
	log, err := s.kubelet.Log(namespace, pod, container, false)
	if err != nil {
		return err
	}
	go log.Flood(ctx, linesPerSecond)
	return nil
}
