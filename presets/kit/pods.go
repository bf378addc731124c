package kit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Container finds a pod's container by name, or is nil. A native sidecar is among the init containers.
func Container(pod *corev1.PodSpec, name string) *corev1.Container {
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		if at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name }); at >= 0 {
			return &containers[at]
		}
	}
	return nil
}
