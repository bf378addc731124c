// Package census finds, for either mesh, which proxy every pod runs and which it should.
// The monitor and every command's last look both judge by it.
package census

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/health"
	"meshup/engine/proxy"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

// Census is the data plane at one moment.
type Census struct {
	// Namespaces are those that follow the mesh or hold a proxy, by name.
	Namespaces []Namespace
	// Workloads are those whose pods have a proxy, or should, by name. One that a restart took out of the mesh stays until it has passed.
	Workloads []restart.Workload
}

// Namespace is one namespace's share of the mesh.
type Namespace struct {
	Name string `json:"name"`
	// Follows is what its labels ask for, such as a tag.
	Follows string `json:"follows,omitempty"`
	// Proxies counts its pods by the proxy that they run.
	Proxies proxy.Counts `json:"proxies,omitempty"`
	// Stale counts its pods that run another proxy than they should, or none.
	Stale int `json:"stale,omitempty"`
}

// Take counts the pods.
func Take(live *spec.Live, proxies spec.Proxies) *Census {
	namespaces := plannedNamespaces(live)
	shares := map[string]*Namespace{}
	for name, namespace := range namespaces {
		shares[name] = &Namespace{Name: name, Follows: proxies.Follows(namespace), Proxies: proxy.Counts{}}
	}

	owners := rollableOwners(live)
	for _, o := range owners {
		o.expect(proxies, namespaces[o.Namespace])
	}
	deploymentOf := deploymentsBySet(live)
	for _, pod := range spec.Watched[*corev1.Pod](live, watch.Pods, "") {
		share := shares[pod.Namespace]
		if share == nil || !alive(pod) {
			continue
		}
		uid := pod.UID
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
			uid = cmp.Or(deploymentOf[controller.UID], controller.UID)
		}
		if owners[uid] == nil {
			owners[uid] = unrollableOwner(pod)
			owners[uid].expect(proxies, namespaces[pod.Namespace])
		}
		count(pod, proxies.Running(pod), owners[uid], share)
	}
	return &Census{Namespaces: meshedShares(shares), Workloads: meshedWorkloads(live, owners)}
}

func alive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && !health.PodEnded(pod)
}

func count(pod *corev1.Pod, running proxy.Proxy, o *owner, share *Namespace) {
	o.Pods++
	o.anyReady = o.anyReady || health.PodReady(pod)
	if running.Kind != proxy.None {
		share.Proxies[running]++
	}
	if !running.Satisfies(o.To) {
		o.From, o.Stale = o.From.With(running), true
		share.Stale++
	}
}

func deploymentsBySet(live *spec.Live) map[types.UID]types.UID {
	deployments := map[types.UID]types.UID{}
	for _, set := range spec.Watched[*appsv1.ReplicaSet](live, watch.ReplicaSets, "") {
		if controller := metav1.GetControllerOfNoCopy(set); controller != nil {
			deployments[set.UID] = controller.UID
		}
	}
	return deployments
}

func meshedShares(shares map[string]*Namespace) (meshed []Namespace) {
	for _, name := range slices.Sorted(maps.Keys(shares)) {
		if share := shares[name]; share.Follows != "" || len(share.Proxies) > 0 || share.Stale > 0 {
			meshed = append(meshed, *share)
		}
	}
	return meshed
}

func meshedWorkloads(live *spec.Live, owners map[types.UID]*owner) (meshed []restart.Workload) {
	for _, o := range owners {
		at := slices.IndexFunc(live.Inventory.Unproven, func(u record.Unproven) bool { return u.Ref == o.Ref })
		unproven := at >= 0
		outsideMesh := !o.Stale && o.To.Kind == proxy.None
		if outsideMesh && !unproven {
			continue
		}

		if !o.Stale {
			o.From = proxy.Set{o.To}
		}
		if unproven {
			o.Underway, o.Before = true, live.Inventory.Unproven[at].Before
			o.AwaitsVerdict = !o.Stale
		}
		o.Failure = o.failure(live)
		meshed = append(meshed, o.Workload)
	}
	slices.SortFunc(meshed, func(a, b restart.Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return meshed
}

// plannedNamespaces returns the namespaces with the labels that they are about to have.
func plannedNamespaces(live *spec.Live) map[string]*corev1.Namespace {
	namespaces := map[string]*corev1.Namespace{}
	for _, namespace := range spec.Watched[*corev1.Namespace](live, watch.Namespaces, "") {
		namespaces[namespace.Name] = namespace
	}
	for _, o := range live.Planned {
		if o.GetKind() == "Namespace" {
			meta := metav1.ObjectMeta{Name: o.GetName(), Labels: o.GetLabels(), Annotations: o.GetAnnotations()}
			namespaces[o.GetName()] = &corev1.Namespace{ObjectMeta: meta}
		}
	}
	return namespaces
}
