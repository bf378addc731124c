package cluster

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// IsReady reports whether a pod would be given traffic.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func labelKey(namespace, name, value string) string { return namespace + "/" + name + "=" + value }

func readyLabels(pod *corev1.Pod) []string {
	if !IsReady(pod) {
		return nil
	}
	keys := make([]string, 0, len(pod.Labels))
	for name, value := range pod.Labels {
		keys = append(keys, labelKey(pod.Namespace, name, value))
	}
	return keys
}

// Backend returns a ready pod that the Service selects, or nil.
func (c *Cluster) Backend(service *corev1.Service) *corev1.Pod {
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	for name, value := range service.Spec.Selector {
		for _, pod := range c.readyWith(labelKey(service.Namespace, name, value)) {
			if selector.Matches(labels.Set(pod.Labels)) {
				return pod
			}
		}
		break // a backend has every label, so any one of them finds it
	}
	return nil
}

// Program is the pods that run one piece of software.
type Program struct {
	pods    *Cache[*corev1.Pod]
	matches func(*corev1.Pod) bool
	lookup  func(string) []*corev1.Pod
}

// Program tracks the pods that match, under a name of their own.
func (c *Cluster) Program(name string, matches func(*corev1.Pod) bool) *Program {
	return &Program{pods: c.Pods, matches: matches, lookup: c.Pods.Index(name, func(pod *corev1.Pod) []string {
		if matches(pod) && IsReady(pod) {
			return []string{"ready"}
		}
		return nil
	})}
}

// ProgramByImage tracks the pods that run an image of this name, from any registry.
func (c *Cluster) ProgramByImage(name string) *Program {
	return c.Program(name, func(pod *corev1.Pod) bool { return Running(pod, name) != nil })
}

// Ready returns the program's ready pods.
func (p *Program) Ready() []*corev1.Pod { return p.lookup("ready") }

// Newest returns the ready pod that was created last, or nil.
func (p *Program) Newest() *corev1.Pod {
	pods := p.Ready()
	if len(pods) == 0 {
		return nil
	}
	return slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
}

// Up reports whether any pod is ready.
func (p *Program) Up() bool { return len(p.Ready()) > 0 }

// Notify makes the program a Source.
func (p *Program) Notify(wake func()) {
	p.pods.OnChange(func(pod *corev1.Pod) {
		if p.matches(pod) {
			wake()
		}
	})
}

// Running returns the pod's container whose image has this name, or nil.
func Running(pod *corev1.Pod, imageName string) *corev1.Container {
	for i := range pod.Spec.Containers {
		if ParseImage(pod.Spec.Containers[i].Image).Name == imageName {
			return &pod.Spec.Containers[i]
		}
	}
	return nil
}

// Image is a reference of the form hub/name:tag.
type Image struct{ Hub, Name, Tag string }

// ParseImage splits a reference, dropping any digest.
func ParseImage(reference string) Image {
	reference, _, _ = strings.Cut(reference, "@")
	hub, rest := path.Split(reference)
	name, tag, _ := strings.Cut(rest, ":")
	return Image{Hub: strings.TrimSuffix(hub, "/"), Name: name, Tag: tag}
}
