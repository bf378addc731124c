package monitor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/event"
	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/engine/watch"
)

const tailLines = 500

// Pod is one row of a list of pods.
type Pod struct {
	Ref    object.Ref
	Health Health
	// Status is as kubectl shows it, such as Running or CrashLoopBackOff.
	Status string
	// Proxy names the proxy that it runs, or is "".
	Proxy, Node string
	Created     time.Time
	Containers  []Container
}

// Container is one of a pod's containers, init containers first.
type Container struct {
	Name, Image string
	Ready       bool
	Restarts    int
	// Crashed is true when it has a previous run, whose log can be read.
	Crashed bool
}

// Pods lists the pods that objects own; for a Namespace, all of its pods. It
// reads only the watches, so call it again with each new picture.
func (m *Monitor) Pods(refs ...object.Ref) (pods []Pod) {
	proxies := m.proxies()
	for _, pod := range health.FamilyOf(m.hub, m.expand(refs)).Pods {
		row := Pod{
			Ref:    object.Pod(pod.Namespace, pod.Name),
			Health: m.podHealth(pod), Status: string(pod.Status.Phase), Node: pod.Spec.NodeName, Created: pod.CreationTimestamp.Time,
		}
		if proxies != nil {
			row.Proxy = text.Line(proxies.Running(pod).Name())
		}
		for _, status := range health.ContainersOf(pod) {
			row.Containers = append(row.Containers, Container{
				status.Name, text.Line(status.Image), status.Ready, int(status.RestartCount), status.LastTerminationState.Terminated != nil,
			})
			if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "PodInitializing" {
				row.Status = text.Line(cmp.Or(waiting.Reason, row.Status))
			}
		}
		if pod.DeletionTimestamp != nil {
			row.Status = "Terminating"
		}
		pods = append(pods, row)
	}
	return pods
}

func (m *Monitor) podHealth(pod *corev1.Pod) Health {
	switch {
	case pod.DeletionTimestamp != nil:
		return Rolling
	case health.PodReady(pod), pod.Status.Phase == corev1.PodSucceeded:
		return Healthy
	case health.Check(m.hub, health.Subject{Ref: object.Pod(pod.Namespace, pod.Name)}).Trouble != nil:
		return Unhealthy
	}
	return Rolling
}

// expand replaces a Namespace with its pods.
func (m *Monitor) expand(refs []object.Ref) (expanded []object.Ref) {
	for _, ref := range refs {
		if ref.Kind != "Namespace" {
			expanded = append(expanded, ref)
			continue
		}
		pods, _ := watch.List[*corev1.Pod](m.hub, watch.Pods, ref.Name)
		for _, pod := range pods {
			expanded = append(expanded, object.Pod(pod.Namespace, pod.Name))
		}
	}
	return expanded
}

// Follow sends the logs and Kubernetes events of objects, and of all that they own, to emit, from
// several goroutines. A container's name keeps it to that log. It returns when ctx has ended.
func (m *Monitor) Follow(ctx context.Context, refs []object.Ref, container string, emit event.Sink) {
	follower := m.reader().Follow(ctx, m.hub, time.Time{}, func(e event.Event) {
		if container == "" || e.Type != event.Log || strings.HasSuffix(e.Source, " "+container) {
			emit(e)
		}
	})
	defer follower.Stop()
	added := map[object.Ref]bool{}
	_ = m.hub.Until(ctx, func() (bool, time.Duration, error) { // ends only with the context
		// A namespace's pods come and go.
		if fresh := slices.DeleteFunc(m.expand(refs), func(ref object.Ref) bool { return added[ref] }); len(fresh) > 0 {
			for _, ref := range fresh {
				added[ref] = true
			}
			follower.Add(fresh...)
		}
		return false, 0, nil
	})
}

// PreviousLog sends the end of a container's previous run to emit.
func (m *Monitor) PreviousLog(ctx context.Context, pod object.Ref, container string, emit event.Sink) error {
	err := m.reader().Stream(ctx, health.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: container, Previous: true}, tailLines, func(line string) {
		emit(event.Event{Type: event.Log, Time: time.Now(), Source: pod.Name + " " + container, Message: line})
	})
	if err == nil || ctx.Err() != nil {
		return nil
	}
	return problem.From(err).Map(text.Clean)
}
