// Package kit holds the parts that several presets build alike.
package kit

import (
	"meshup/engine/object"
	"meshup/engine/values"
	"meshup/presets/spec"
)

// Resource builds an operator's custom resource, with the user's spec over the
// preset's as in Helm values: maps merge, lists replace and null deletes.
func Resource(ref object.Ref, own spec.Values, users map[string]any) object.Object {
	merged := object.Plain(own)
	values.Overlay(merged, users)
	dropNulls(merged)
	return object.New(ref, map[string]any{"spec": merged})
}

func dropNulls(fields map[string]any) {
	for key, value := range fields {
		if nested, ok := value.(map[string]any); ok {
			dropNulls(nested)
		} else if value == nil {
			delete(fields, key)
		}
	}
}
