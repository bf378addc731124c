// Package fakecluster is a cluster in memory, for tests of what a preset decides from the objects that it reads.
package fakecluster

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic/fake"

	"meshup/engine/kube"
	"meshup/engine/object"
)

// With returns a cluster that can be asked to Get and List. Of custom kinds it serves those of its objects.
func With(objects ...object.Object) *kube.Cluster {
	kinds := kube.BuiltInKinds()
	var held []runtime.Object
	for _, o := range objects {
		// Kinds learns a resource's name only from a server or from a CRD.
		resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		definition := map[string]any{
			"group": resource.Group, "names": map[string]any{"kind": o.GetKind(), "plural": resource.Resource},
			"versions": []any{map[string]any{"name": resource.Version, "served": true}},
		}
		if o.GetNamespace() != "" {
			definition["scope"] = "Namespaced"
		}
		kinds.Learn(object.New(object.CRD(resource.GroupResource().String()), map[string]any{"spec": definition}))
		held = append(held, o)
	}
	return &kube.Cluster{Kinds: kinds, Dynamic: fake.NewSimpleDynamicClient(runtime.NewScheme(), held...)}
}
