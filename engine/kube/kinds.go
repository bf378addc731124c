package kube

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"meshup/engine/object"
)

// Kind says where the API serves a kind.
type Kind struct {
	Resource   schema.GroupVersionResource
	Namespaced bool
}

// Kinds maps kinds to resources. It learns from CRDs directly, so discovery
// need not be repeated after each one lands.
type Kinds struct {
	mu    sync.RWMutex
	known map[schema.GroupVersionKind]Kind
}

var clusterScoped = []string{
	"Namespace", "Node", "PersistentVolume", "ClusterRole", "ClusterRoleBinding", "PriorityClass", "StorageClass",
	"IngressClass", "RuntimeClass", "CSIDriver", "FlowSchema", "PriorityLevelConfiguration", object.KindCRD, "APIService",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
}

// BuiltInKinds are the stable kinds that every cluster has, for rendering
// without one. They carry no resource names.
func BuiltInKinds() *Kinds {
	k := &Kinds{known: map[schema.GroupVersionKind]Kind{}}
	all := append(slices.Collect(maps.Keys(scheme.Scheme.AllKnownTypes())),
		object.CRD("").GVK(), schema.FromAPIVersionAndKind("apiregistration.k8s.io/v1", "APIService"))
	for _, gvk := range all {
		if gvk.Version == "v1" || gvk.Version == "v2" {
			k.known[gvk] = Kind{Namespaced: !slices.Contains(clusterScoped, gvk.Kind)}
		}
	}
	return k
}

// Lookup finds a kind.
func (k *Kinds) Lookup(gvk schema.GroupVersionKind) (Kind, bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	kind, ok := k.known[gvk]
	return kind, ok
}

// AnyVersion finds a kind at the given version or, failing that, at the newest
// one served: an old release may name a version that the cluster has dropped.
func (k *Kinds) AnyVersion(gvk schema.GroupVersionKind) (Kind, bool) {
	if kind, ok := k.Lookup(gvk); ok {
		return kind, true
	}
	k.mu.RLock()
	defer k.mu.RUnlock()
	var best Kind
	found := false
	for other, kind := range k.known {
		if other.GroupKind() == gvk.GroupKind() && (!found || byVersion(kind, best) > 0) {
			best, found = kind, true
		}
	}
	return best, found
}

// SettleNamespace gives o the namespace that it will really have when it is installed in the given one. An unknown kind is taken to have one.
func (k *Kinds) SettleNamespace(o object.Object, namespace string) {
	if kind, known := k.AnyVersion(o.GroupVersionKind()); known && !kind.Namespaced {
		o.SetNamespace("")
	} else if o.GetNamespace() == "" {
		o.SetNamespace(namespace)
	}
}

// Clone returns a copy that can learn on its own.
func (k *Kinds) Clone() *Kinds {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return &Kinds{known: maps.Clone(k.known)}
}

// Learn adds the kinds that the CRDs among objects define.
func (k *Kinds) Learn(objects ...object.Object) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, o := range objects {
		if o.GetKind() == object.KindCRD {
			maps.Copy(k.known, kindsOf(o))
		}
	}
}

// kindsOf returns the kind that a CRD defines, in each version that it serves.
func kindsOf(crd object.Object) map[schema.GroupVersionKind]Kind {
	kinds := map[schema.GroupVersionKind]Kind{}
	spec := object.Map(crd.Object, "spec")
	for _, v := range object.Maps(spec, "versions") {
		if v["served"] == true {
			gv := schema.GroupVersion{Group: object.Text(spec, "group"), Version: object.Text(v, "name")}
			kinds[gv.WithKind(object.Text(spec, "names", "kind"))] = Kind{
				Resource: gv.WithResource(object.Text(spec, "names", "plural")), Namespaced: spec["scope"] == "Namespaced",
			}
		}
	}
	return kinds
}

func byVersion(a, b Kind) int {
	return version.CompareKubeAwareVersionStrings(a.Resource.Version, b.Resource.Version)
}

// APIVersions lists the kinds as a chart's .Capabilities.APIVersions does.
func (k *Kinds) APIVersions() []string {
	k.mu.RLock()
	defer k.mu.RUnlock()
	var all []string
	for gvk := range k.known {
		all = append(all, gvk.GroupVersion().String(), gvk.GroupVersion().String()+"/"+gvk.Kind)
	}
	slices.Sort(all)
	return slices.Compact(all)
}
