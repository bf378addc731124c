package census

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"meshup/engine/health"
	"meshup/engine/object"
	"meshup/engine/restart"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

// owner is a workload while its pods are being counted.
type owner struct {
	restart.Workload
	template *corev1.PodTemplateSpec
	// midRollout is true while it has pods of an earlier template.
	midRollout bool
	anyReady   bool
}

// expect works out what the owner's new pods would be. namespace is nil until its watch has caught up.
func (o *owner) expect(proxies spec.Proxies, namespace *corev1.Namespace) {
	if namespace != nil {
		o.To = proxies.Wanted(namespace, o.template)
		o.Traits = proxies.Traits(namespace, o.template)
	}
}

// failure leaves out a workload that serves, and only has a new pod that is slow to start.
func (o *owner) failure(live *spec.Live) string {
	if !o.Rollable() || o.anyReady && !o.midRollout {
		return ""
	}
	status := health.Check(live.Hub, health.UsersWorkload(o.Ref))
	live.Behind = live.Behind || status.Unknown
	if status.Ready || status.Trouble == nil {
		return ""
	}
	return status.Trouble.Cause
}

const onDelete = "its update strategy is OnDelete: delete its pods when it suits"

// rollableOwners lists the Deployments, StatefulSets and DaemonSets.
func rollableOwners(live *spec.Live) map[types.UID]*owner {
	owners := map[types.UID]*owner{}
	add := func(kind string, meta *metav1.ObjectMeta, template *corev1.PodTemplateSpec) *owner {
		ref := object.Ref{APIVersion: "apps/v1", Kind: kind, Namespace: meta.Namespace, Name: meta.Name}
		owners[meta.UID] = &owner{Workload: restart.Workload{Ref: ref}, template: template}
		return owners[meta.UID]
	}
	for _, d := range spec.Watched[*appsv1.Deployment](live, watch.Deployments, "") {
		o := add("Deployment", &d.ObjectMeta, &d.Spec.Template)
		o.Skip = whyNotDeployment(d)
		o.midRollout = d.Status.UpdatedReplicas < d.Status.Replicas
	}

	for _, s := range spec.Watched[*appsv1.StatefulSet](live, watch.StatefulSets, "") {
		o := add("StatefulSet", &s.ObjectMeta, &s.Spec.Template)
		o.Skip = whyNotStatefulSet(s)
		o.midRollout = s.Status.UpdatedReplicas < s.Status.Replicas
	}
	for _, d := range spec.Watched[*appsv1.DaemonSet](live, watch.DaemonSets, "") {
		o := add("DaemonSet", &d.ObjectMeta, &d.Spec.Template)
		o.midRollout = d.Status.UpdatedNumberScheduled < d.Status.CurrentNumberScheduled
		if d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			o.Skip = onDelete
		}
	}
	return owners
}

func whyNotDeployment(d *appsv1.Deployment) string {
	controller := metav1.GetControllerOfNoCopy(d)
	switch {
	case d.Spec.Paused:
		return "it is paused: resume it, then run `meshup restart`"
	case controller != nil && strings.HasPrefix(controller.APIVersion, "serving.knative.dev/"):
		return restart.OwnerUndoesRestarts
	}
	return ""
}

func whyNotStatefulSet(s *appsv1.StatefulSet) string {
	strategy := s.Spec.UpdateStrategy
	switch {
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		return onDelete
	case strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0:
		return "its rollout is held at a partition: finish that first"
	}
	return ""
}

// unrollableOwner stands for a bare pod, or for a controller that meshup cannot roll.
func unrollableOwner(pod *corev1.Pod) *owner {
	o := &owner{template: &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: corev1.PodSpec{HostNetwork: pod.Spec.HostNetwork}}}
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil {
		o.Ref = object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
		o.Skip = "it is a bare pod, which nothing would make again"
		return o
	}

	o.Ref = object.Ref{APIVersion: controller.APIVersion, Kind: controller.Kind, Namespace: pod.Namespace, Name: controller.Name}
	switch controller.Kind {
	case "Job":
		o.Skip = "it is a running Job: the next one gets the new proxy"
	case "GameServer":
		o.Skip = "it is a game server, which may have players"
	default:
		o.Skip = "its controller is one that meshup cannot roll"
	}
	return o
}
