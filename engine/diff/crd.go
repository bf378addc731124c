package diff

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/object"
)

// unchangedCRD is a quick Compare for a CRD that needs no write, and returns nil for anything else.
// Putting whole CRDs in normal form would be most of a plan's work, so it takes only the fields that do not match as they are written.
func unchangedCRD(previous, wanted, live object.Object, notDrift []Field) *Comparison {
	rerendered := previous != nil && previous != wanted
	if wanted.GetKind() != object.KindCRD || rerendered {
		return nil
	}

	fields, _ := unmatched(wanted.Object, live.Object)
	rest := &unstructured.Unstructured{Object: fields.(map[string]any)}
	rest.SetGroupVersionKind(wanted.GroupVersionKind())
	if previous != nil {
		previous = rest
	}

	c, err := compare(previous, rest, live, notDrift)
	if err != nil || c.Changed() {
		return nil
	}
	return c
}

// unmatched returns wanted without the fields that live has too, and whether live has them all. A list keeps its length.
func unmatched(wanted, live any) (rest any, matches bool) {
	switch wanted := wanted.(type) {
	case map[string]any:
		liveFields, matches := live.(map[string]any)
		fields := map[string]any{}
		for key, value := range wanted {
			if rest, same := unmatched(value, liveFields[key]); !same {
				fields[key], matches = rest, false
			}
		}
		return fields, matches
	case []any:
		liveItems, isList := live.([]any)
		matches := isList && len(liveItems) == len(wanted)
		items := make([]any, len(wanted))
		for i, item := range wanted {
			rest, same := unmatched(item, itemAt(liveItems, i))
			items[i], matches = rest, matches && same
		}
		return items, matches
	}
	return wanted, wanted == live
}
