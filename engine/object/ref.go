package object

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// RefOf names o.
func RefOf(o Object) Ref {
	return Ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
}

// Namespace names a namespace.
func Namespace(name string) Ref { return Ref{APIVersion: "v1", Kind: "Namespace", Name: name} }

// Secret names a Secret.
func Secret(namespace, name string) Ref { return Ref{"v1", "Secret", namespace, name} }

// ConfigMap names a ConfigMap.
func ConfigMap(namespace, name string) Ref { return Ref{"v1", "ConfigMap", namespace, name} }

// Service names a Service.
func Service(namespace, name string) Ref { return Ref{"v1", "Service", namespace, name} }

// Pod names a pod.
func Pod(namespace, name string) Ref { return Ref{"v1", "Pod", namespace, name} }

// CRD names a CustomResourceDefinition.
func CRD(name string) Ref {
	return Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: KindCRD, Name: name}
}

// KindCRD is the kind of a CustomResourceDefinition.
const KindCRD = "CustomResourceDefinition"

// GVK is the object's type.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// Key identifies the object whichever API version it is read through.
func (r Ref) Key() string { return r.GVK().Group + "/" + r.Kind + "/" + r.Namespace + "/" + r.Name }

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Union returns a new list of refs, with those of more that it lacks.
func Union(refs []Ref, more ...Ref) []Ref {
	refs = slices.Clone(refs)
	for _, ref := range more {
		if !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}
