package watch

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/object"
)

// trim drops what nothing in meshup reads, which is most of a pod and nearly all of a CRD.
// A workload keeps its template, which a restart tries as a dry run.
func trim(item any) {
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
		trimPodStatus(&o.Status)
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

// trimContainers leaves its argument as it is, since pods may share it.
func trimContainers(containers []corev1.Container) []corev1.Container {
	trimmed := slices.Clone(containers)
	for i, c := range containers {
		// Of the environment, only certificates are read: they say whom a proxy trusts.
		var env []corev1.EnvVar
		for _, variable := range c.Env {
			if strings.Contains(variable.Value, "BEGIN CERTIFICATE") {
				env = append(env, variable)
			}
		}
		trimmed[i] = corev1.Container{Name: c.Name, Image: c.Image, RestartPolicy: c.RestartPolicy, Ports: c.Ports, Env: env}
	}
	return trimmed
}

// trimPodStatus keeps, of the conditions that hold, only Ready.
func trimPodStatus(status *corev1.PodStatus) {
	var conditions []corev1.PodCondition
	for _, condition := range status.Conditions {
		if condition.Type == corev1.PodReady || condition.Status != corev1.ConditionTrue {
			conditions = append(conditions, condition)
		}
	}
	status.Conditions = conditions
	status.HostIPs = nil
	status.PodIPs = nil
	trimStatuses(status.InitContainerStatuses)
	trimStatuses(status.ContainerStatuses)
}

func trimStatuses(statuses []corev1.ContainerStatus) {
	for i := range statuses {
		s := &statuses[i]
		s.ImageID = ""
		s.ContainerID = ""
		s.VolumeMounts = nil
		s.Resources = nil
		s.AllocatedResources = nil
		s.User = nil
	}
}

// share has a trimmed pod use another's copy of whatever they have in common. A workload's replicas have much.
func share(pod, other *corev1.Pod) {
	if maps.Equal(pod.Labels, other.Labels) {
		pod.Labels = other.Labels
	}
	if maps.Equal(pod.Annotations, other.Annotations) {
		pod.Annotations = other.Annotations
	}
	if reflect.DeepEqual(pod.OwnerReferences, other.OwnerReferences) {
		pod.OwnerReferences = other.OwnerReferences
	}
	if reflect.DeepEqual(pod.Spec.Containers, other.Spec.Containers) {
		pod.Spec.Containers = other.Spec.Containers
	}
	if reflect.DeepEqual(pod.Spec.InitContainers, other.Spec.InitContainers) {
		pod.Spec.InitContainers = other.Spec.InitContainers
	}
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
