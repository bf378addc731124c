// Package census finds, for either mesh, which proxy every pod runs and which it should.
package census

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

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

// Census is the data plane at one moment.
type Census struct {
	// Namespaces are those that follow the mesh or hold a proxy, by name.
	Namespaces []Namespace
	// Stale are the workloads and lone pods whose proxy is not the one that a new pod would get.
	Stale []restart.Workload
	// Meshed are the Deployments, StatefulSets and DaemonSets whose pods have a proxy, or should.
	Meshed []object.Ref
	// Gateway names the proxy that gateways run; the lowest name, if they differ.
	Gateway string
}

// Namespace is one namespace's share of the mesh.
type Namespace struct {
	Name string `json:"name"`
	// Follows is what its labels ask for, such as a tag.
	Follows string `json:"follows,omitempty"`
	// Proxies counts its pods by the proxy that they run.
	Proxies map[string]int `json:"proxies,omitempty"`
	// Stale counts its pods that run another proxy than they should, or none.
	Stale int `json:"stale,omitempty"`
}

// owner is whatever makes a group of pods, or a lone pod.
type owner struct {
	restart.Workload
	template    *metav1.ObjectMeta
	hostNetwork bool
	stale       map[string]bool
	anyReady    bool
	running     string // in one of its pods
}

// Take counts the pods.
func Take(live *spec.Live, proxies spec.Proxies) *Census {
	namespaces, shares := plannedNamespaces(live), map[string]*Namespace{}
	for name, namespace := range namespaces {
		shares[name] = &Namespace{Name: name, Follows: proxies.Follows(namespace), Proxies: map[string]int{}}
	}
	owners := workloads(live)
	for _, o := range owners {
		if namespace := namespaces[o.Namespace]; namespace != nil {
			o.To, o.Gateway = proxies.Wanted(namespace, o.template, o.hostNetwork), proxies.Gateway(o.template)
		}
	}
	sets := map[types.UID]types.UID{}
	for _, set := range spec.Watched[*appsv1.ReplicaSet](live, watch.ReplicaSets, "") {
		if controller := metav1.GetControllerOfNoCopy(set); controller != nil {
			sets[set.UID] = controller.UID
		}
	}
	for _, pod := range spec.Watched[*corev1.Pod](live, watch.Pods, "") {
		share := shares[pod.Namespace]
		if share == nil || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		uid := pod.UID
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
			uid = cmp.Or(sets[controller.UID], controller.UID)
		}
		if owners[uid] == nil {
			owners[uid] = loner(pod)
			owners[uid].To = proxies.Wanted(namespaces[pod.Namespace], &pod.ObjectMeta, pod.Spec.HostNetwork)
		}
		o, running := owners[uid], proxies.Running(pod)
		o.Pods, o.anyReady = o.Pods+1, o.anyReady || health.PodReady(pod)
		if running != "" {
			o.running = running
			share.Proxies[running]++
		}
		if running != o.To {
			if o.stale == nil {
				o.stale = map[string]bool{}
			}
			o.stale[running] = true
			share.Stale++
		}
	}
	return assemble(live, shares, owners)
}

func assemble(live *spec.Live, shares map[string]*Namespace, owners map[types.UID]*owner) *Census {
	census := &Census{}
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		if share := shares[name]; share.Follows != "" || len(share.Proxies)+share.Stale > 0 {
			census.Namespaces = append(census.Namespaces, *share)
		}
	}
	for _, o := range owners {
		if o.Gateway && o.running != "" && (census.Gateway == "" || o.running < census.Gateway) {
			census.Gateway = o.running
		}
		if o.template != nil && (o.running != "" || o.To != "") {
			census.Meshed = append(census.Meshed, o.Ref)
		}
		o.Underway = o.restartedByStep(live)
		if len(o.stale) > 0 || o.Underway {
			o.From = strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(o.stale)), func(proxy string) bool { return proxy == "" }), ", ")
			if len(o.stale) == 0 {
				o.From = o.To
			}
			o.Down = o.template != nil && !o.anyReady && o.status(live).Trouble != nil
			census.Stale = append(census.Stale, o.Workload)
		}
	}
	slices.SortFunc(census.Stale, func(a, b restart.Workload) int { return strings.Compare(a.Row(), b.Row()) })
	slices.SortFunc(census.Meshed, func(a, b object.Ref) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Kind, b.Kind))
	})
	return census
}

// restartedByStep finds a workload that the step under way restarted and that is
// not ready. Its old pods may all be gone, yet it must gate the batches after it.
func (o *owner) restartedByStep(live *spec.Live) bool {
	if o.template == nil || live.Inventory.Step == nil {
		return false
	}
	at, err := time.Parse(time.RFC3339Nano, o.template.Annotations[restart.AtAnnotation])
	if err != nil || at.Before(live.Inventory.Step.Started) {
		return false
	}
	return !o.status(live).Ready
}

func (o *owner) status(live *spec.Live) health.Status {
	status := health.Check(live.Hub, health.Subject{Ref: o.Ref})
	live.Behind = live.Behind || status.Unknown
	return status
}

// plannedNamespaces returns the namespaces with the labels that they are about to have.
func plannedNamespaces(live *spec.Live) map[string]*corev1.Namespace {
	namespaces := map[string]*corev1.Namespace{}
	for _, namespace := range spec.Watched[*corev1.Namespace](live, watch.Namespaces, "") {
		namespaces[namespace.Name] = namespace
	}
	for _, o := range live.Planned {
		if o.GetKind() == "Namespace" {
			namespaces[o.GetName()] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.GetName(), Labels: o.GetLabels(), Annotations: o.GetAnnotations()}}
		}
	}
	return namespaces
}

func workloads(live *spec.Live) map[types.UID]*owner {
	owners := map[types.UID]*owner{}
	add := func(kind string, meta *metav1.ObjectMeta, template *corev1.PodTemplateSpec, unsafe bool, why string) {
		o := &owner{template: &template.ObjectMeta, hostNetwork: template.Spec.HostNetwork}
		if o.Ref = (object.Ref{APIVersion: "apps/v1", Kind: kind, Namespace: meta.Namespace, Name: meta.Name}); unsafe {
			o.Skip = why
		}
		owners[meta.UID] = o
	}
	const onDelete = "its update strategy is OnDelete: delete its pods when it suits"
	for _, d := range spec.Watched[*appsv1.Deployment](live, watch.Deployments, "") {
		add("Deployment", &d.ObjectMeta, &d.Spec.Template, d.Spec.Paused, "it is paused: resume it, then run `meshup restart`")
	}
	for _, s := range spec.Watched[*appsv1.StatefulSet](live, watch.StatefulSets, "") {
		strategy := s.Spec.UpdateStrategy
		add("StatefulSet", &s.ObjectMeta, &s.Spec.Template, strategy.Type == appsv1.OnDeleteStatefulSetStrategyType, onDelete)
		if strategy.RollingUpdate != nil && ptr.Deref(strategy.RollingUpdate.Partition, 0) > 0 {
			owners[s.UID].Skip = "its rollout is held at a partition: finish that first"
		}
	}
	for _, d := range spec.Watched[*appsv1.DaemonSet](live, watch.DaemonSets, "") {
		add("DaemonSet", &d.ObjectMeta, &d.Spec.Template, d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType, onDelete)
	}
	return owners
}

// loner stands for a pod that no restartable workload owns.
func loner(pod *corev1.Pod) *owner {
	o := &owner{}
	o.Ref, o.Skip = object.Ref{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}, "it is a bare pod, which nothing would make again"
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		o.APIVersion, o.Kind, o.Name = controller.APIVersion, controller.Kind, controller.Name
		o.Skip = cmp.Or(map[string]string{
			"Job":        "it is a running Job: the next one gets the new proxy",
			"GameServer": "it is a game server, which may have players",
		}[controller.Kind], "its controller is one that meshup cannot roll")
	}
	return o
}
