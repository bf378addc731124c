package diff

import (
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"meshup/engine/object"
)

// PodPatch returns the strategic merge patch that gives one workload the pod template of another, or nil if they have the same.
func PodPatch(from, to object.Object) (object.Object, error) {
	var templates [2]map[string]any
	for i, o := range []object.Object{from, to} {
		fields, err := normal(o)
		if err != nil {
			return nil, err
		}
		templates[i] = map[string]any{"spec": map[string]any{"template": object.Map(fields, "spec", "template")}}
	}
	patch, err := strategicpatch.CreateTwoWayMergeMapPatchUsingLookupPatchMeta(templates[0], templates[1], mergeRules(from))
	if err != nil || len(patch) == 0 {
		return nil, err
	}
	return object.New(object.RefOf(from), withoutOrder(object.Plain(patch))), nil
}

// withoutOrder drops the directives that kustomize does not know.
func withoutOrder(patch map[string]any) map[string]any {
	maps.DeleteFunc(patch, func(key string, _ any) bool { return strings.HasPrefix(key, "$") && key != "$patch" })
	for key := range patch {
		for _, nested := range append(object.Maps(patch, key), object.Map(patch, key)) {
			withoutOrder(nested)
		}
	}
	return patch
}
