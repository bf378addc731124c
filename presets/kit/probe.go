package kit

import (
	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/record"
)

// InjectionProbe passes once a pod with these marks gets a proxy. The pod is never stored, so its image is never pulled.
func InjectionProbe(waiting string, labels, annotations map[string]string) component.Probe {
	pod := object.New(object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: record.Namespace, Name: "meshup-probe"}, map[string]any{
		"spec": map[string]any{
			"containers": []any{map[string]string{"name": "probe", "image": "registry.k8s.io/pause:3.10"}},
			// An injector passes over a pod that would have no identity.
			"automountServiceAccountToken": true,
		},
	})
	pod.SetLabels(labels)
	pod.SetAnnotations(annotations)
	return component.Probe{Waiting: waiting, Object: pod, Accept: func(result object.Object) bool { return len(object.Containers(result)) > 1 }}
}
