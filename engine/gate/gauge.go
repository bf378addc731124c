package gate

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/health"
	"meshup/engine/traffic"
)

// Gauge reads one workload's traffic as it is, and judges nothing. It is for one goroutine at a time.
type Gauge struct {
	watched *watched
	flow    traffic.Flow
}

// Gauge returns one that keeps its port forwards until it is closed.
func (g *Gate) Gauge(pods Pods) *Gauge { return &Gauge{watched: g.watch(pods)} }

// Read returns the traffic by the second since the last Read. It is nil at first.
func (g *Gauge) Read(ctx context.Context) (traffic.Reading, error) {
	poll, err := g.watched.poll(ctx)
	serving := slices.DeleteFunc(g.watched.pods(), func(pod *corev1.Pod) bool { return !health.PodReady(pod) || pod.DeletionTimestamp != nil })
	perSecond, _ := g.flow.Next(time.Now(), poll, len(serving))
	return perSecond, err
}

// Close ends its port forwards.
func (g *Gauge) Close() { g.watched.close() }
