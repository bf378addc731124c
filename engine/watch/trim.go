package watch

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/object"
)

// trim drops what nothing in meshup reads, which is most of a pod and nearly all of a CRD.
func trim(item any) any {
	if meta, ok := item.(metav1.Object); ok {
		meta.SetManagedFields(append(dataWrites(item), scalings(meta)...))
		if annotations := meta.GetAnnotations(); annotations[corev1.LastAppliedConfigAnnotation] != "" {
			delete(annotations, corev1.LastAppliedConfigAnnotation)
			meta.SetAnnotations(annotations)
		}
	}
	switch o := item.(type) {
	case *corev1.Pod:
		trimPod(&o.Spec)
	case *appsv1.Deployment:
		trimPod(&o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		trimPod(&o.Spec.Template.Spec)
	case *appsv1.DaemonSet:
		trimPod(&o.Spec.Template.Spec)
	case *batchv1.Job:
		trimPod(&o.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		o.Spec.Template = corev1.PodTemplateSpec{}
	case *corev1.Node:
		o.Annotations, o.Status = nil, corev1.NodeStatus{Conditions: o.Status.Conditions}
	case *metav1.PartialObjectMetadata:
		o.Annotations, o.Labels = nil, nil
	case object.Object:
		if o.GetKind() == object.KindCRD {
			delete(o.Object, "spec")
		}
	}
	return item
}

// scalings keeps, of a workload's field managers, the name of the one that scaled it.
func scalings(meta metav1.Object) (entries []metav1.ManagedFieldsEntry) {
	for _, entry := range meta.GetManagedFields() {
		if entry.Subresource == "scale" {
			entries = append(entries, metav1.ManagedFieldsEntry{Manager: entry.Manager, Subresource: entry.Subresource})
		}
	}
	return entries
}

func trimPod(spec *corev1.PodSpec) {
	// Until a DaemonSet's pod is scheduled, only its affinity says which node it is for.
	var affinity *corev1.Affinity
	if spec.NodeName == "" && spec.Affinity != nil {
		affinity = &corev1.Affinity{NodeAffinity: spec.Affinity.NodeAffinity}
	}
	*spec = corev1.PodSpec{
		InitContainers: trimContainers(spec.InitContainers), Containers: trimContainers(spec.Containers),
		NodeName: spec.NodeName, HostNetwork: spec.HostNetwork, RestartPolicy: spec.RestartPolicy, Affinity: affinity,
	}
}

func trimContainers(containers []corev1.Container) []corev1.Container {
	for i, c := range containers {
		// Of the environment, only certificates are read: they say whom a proxy trusts.
		env := slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool { return !strings.Contains(v.Value, "BEGIN CERTIFICATE") })
		containers[i] = corev1.Container{Name: c.Name, Image: c.Image, RestartPolicy: c.RestartPolicy, Ports: c.Ports, Env: append([]corev1.EnvVar(nil), env...)}
	}
	return containers
}

// dataWrites keeps, of a ConfigMap's field managers, when each last wrote its data. Nothing else dates a change.
func dataWrites(item any) (writes []metav1.ManagedFieldsEntry) {
	configMap, ok := item.(*corev1.ConfigMap)
	if !ok {
		return nil
	}
	for _, entry := range configMap.ManagedFields {
		trimmed := entry.FieldsV1 == nil
		if trimmed || strings.Contains(entry.FieldsV1.GetRawString(), `"f:data"`) {
			writes = append(writes, metav1.ManagedFieldsEntry{Time: entry.Time})
		}
	}
	return writes
}
