package health

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/problem"
)

const (
	evidenceLines     = 10
	evidenceLineBytes = 400
	evidenceTimeout   = 3 * time.Second
)

// Explain completes a diagnosis with the container's last lines, where they are
// its evidence. It works even when ctx has just run out.
func (w Waiter) Explain(ctx context.Context, trouble Trouble) problem.Problem {
	p, container := trouble.Problem, trouble.Logs
	if container == nil {
		return p
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evidenceTimeout)
	defer cancel()
	options := &corev1.PodLogOptions{
		Container: container.Name, Previous: container.Previous, TailLines: new(int64(evidenceLines)), LimitBytes: new(int64(4 << 20)),
	}
	tail, err := w.Cluster.Typed.CoreV1().Pods(container.Namespace).GetLogs(container.Pod, options).DoRaw(ctx)

	p.Evidence = slices.Clone(p.Evidence)
	if err != nil {
		p.Evidence = append(p.Evidence, "its log cannot be read: "+err.Error())
		return p
	}
	for line := range strings.Lines(string(tail)) {
		p.Evidence = append(p.Evidence, shorten(strings.TrimRight(line, "\r\n")))
	}
	return p
}

// shorten cuts between words, so that no secret is left half there and so unmasked.
func shorten(line string) string {
	if len(line) <= evidenceLineBytes {
		return line
	}
	lastSpace := strings.LastIndexByte(line[:evidenceLineBytes], ' ')
	return line[:max(0, lastSpace)] + " …"
}
