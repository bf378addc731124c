package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"meshup/engine/object"
)

// Join adds to into the fields, and the items of lists that merge, that only
// from has. The result serves as Compare's previous when either may have been written.
func Join(into, from object.Object) { join(into.Object, from.Object, mergeRules(into)) }

func join(into, from map[string]any, rules strategicpatch.LookupPatchMeta) {
	for key, value := range from {
		switch present := into[key].(type) {
		case nil:
			into[key] = value
		case map[string]any:
			var inner strategicpatch.LookupPatchMeta
			if rules != nil {
				inner, _, _ = rules.LookupPatchMetadataForStruct(key)
			}
			join(present, object.Map(from, key), inner)
		case []any:
			if items, ok := value.([]any); ok && rules != nil {
				into[key] = joinList(key, present, items, rules)
			}
		}
	}
}

func joinList(key string, into, from []any, rules strategicpatch.LookupPatchMeta) []any {
	inner, meta, _ := rules.LookupPatchMetadataForSlice(key)
	if !slices.Contains(meta.GetPatchStrategies(), "merge") {
		return into
	}
	unmatched := slices.Clone(into)
	for _, item := range from {
		switch twin := take(&unmatched, item, meta.GetPatchMergeKey()).(type) {
		case nil:
			into = append(into, item)
		case map[string]any:
			fields, _ := item.(map[string]any)
			join(twin, fields, inner)
		}
	}
	return into
}
