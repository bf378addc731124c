// Package diff compares what is rendered with what is live, and makes the patch
// between them. Only fields that are rendered now, or were before, count.
package diff

import (
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"meshup/engine/object"
)

// Comparison is one object as it is and as it should be.
type Comparison struct {
	// Before is the live object, cut down to the fields that count. After is the rendered one.
	Before, After map[string]any

	changed  bool
	previous map[string]any
	live     object.Object
	rules    strategicpatch.LookupPatchMeta
}

// Compare sets wanted against live. previous is the object as it was last
// rendered, or nil: the fields that only it has are to be removed.
func Compare(previous, wanted, live object.Object, notDrift []Field) (*Comparison, error) {
	if c := unchangedCRD(previous, wanted, live, notDrift); c != nil {
		return c, nil
	}
	return compare(previous, wanted, live, notDrift)
}

func compare(previous, wanted, live object.Object, notDrift []Field) (*Comparison, error) {
	after, err := normal(wanted)
	if err != nil {
		return nil, err
	}
	c := &Comparison{After: after, previous: map[string]any{}, live: live, rules: mergeRules(wanted)}
	if previous == wanted {
		c.previous = withoutNulls(after).(map[string]any)
	} else if previous != nil {
		// A revision that the server refused may be invalid, and then it set no fields.
		if fields, err := normal(previous); err == nil {
			c.previous, c.previous["apiVersion"] = fields, after["apiVersion"]
		}
	}

	for _, field := range slices.Concat(notDrift, leftToControllers(live)) {
		if field.Kind == wanted.GetKind() {
			field.leave(field.Path, c.previous, c.After, live.Object)
		}
	}
	c.revive()
	c.Before = c.Project(live)
	c.changed = !reflect.DeepEqual(c.Before, c.After)
	return c, nil
}

// Changed reports whether the object needs a write.
func (c *Comparison) Changed() bool { return c.changed }

// Rerendered reports whether the rendered object differs from the previous one.
// A change without that is drift.
func (c *Comparison) Rerendered() bool { return !reflect.DeepEqual(c.previous, c.After) }

// Project cuts an object down to the fields that count.
func (c *Comparison) Project(o object.Object) map[string]any {
	return project(o.Object, c.After, c.previous, c.rules).(map[string]any)
}

// Patch is Helm's three-way patch, here for custom resources too.
func (c *Comparison) Patch() (types.PatchType, []byte, error) {
	previous, _ := json.Marshal(c.previous)
	wanted, _ := json.Marshal(c.After)
	live, _ := json.Marshal(c.live.Object)
	if c.rules == nil {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(previous, wanted, live)
		return types.MergePatchType, patch, err
	}
	patch, err := strategicpatch.CreateThreeWayMergePatch(previous, wanted, live, c.rules, true)
	return types.StrategicMergePatchType, patch, err
}

func project(live, wanted, previous any, rules strategicpatch.LookupPatchMeta) any {
	liveFields, liveIsMap := live.(map[string]any)
	wantedFields, wantedIsMap := wanted.(map[string]any)
	previousFields, previousIsMap := previous.(map[string]any)
	if !liveIsMap || !wantedIsMap && !previousIsMap {
		return live
	}

	out := make(map[string]any, len(wantedFields))
	visit := func(key string) {
		switch value := liveFields[key].(type) {
		case nil:
			if blank(wantedFields[key]) {
				out[key] = wantedFields[key]
			}
		case []any:
			out[key] = projectList(key, value, wantedFields[key], previousFields[key], rules)
		case map[string]any:
			var inner strategicpatch.LookupPatchMeta
			if rules != nil {
				inner, _, _ = rules.LookupPatchMetadataForStruct(key)
			}
			projected := project(value, wantedFields[key], previousFields[key], inner).(map[string]any)
			if len(projected) > 0 || wantedFields[key] != nil || len(value) == 0 {
				out[key] = projected
			}
		default:
			out[key] = value
		}
	}
	for key := range wantedFields {
		visit(key)
	}

	for key := range previousFields {
		if _, seen := wantedFields[key]; !seen {
			visit(key)
		}
	}
	return out
}

// blank values are stored by leaving them out.
func blank(value any) bool {
	fields, isMap := value.(map[string]any)
	return value == false || isMap && len(fields) == 0
}

func projectList(key string, live []any, wanted, previous any, rules strategicpatch.LookupPatchMeta) []any {
	wantedItems, _ := wanted.([]any)
	previousItems, _ := previous.([]any)
	var inner strategicpatch.LookupPatchMeta
	var meta strategicpatch.PatchMeta
	if rules != nil {
		inner, meta, _ = rules.LookupPatchMetadataForSlice(key)
	}

	out := make([]any, 0, len(live))
	if !slices.Contains(meta.GetPatchStrategies(), "merge") {
		for i, item := range live {
			out = append(out, project(item, itemAt(wantedItems, i), itemAt(previousItems, i), inner))
		}
		return out
	}

	// In a list that merges, the items that others added are theirs.
	live, previousItems = slices.Clone(live), slices.Clone(previousItems)
	for _, item := range wantedItems {
		before := take(&previousItems, item, meta.GetPatchMergeKey())
		if found := take(&live, item, meta.GetPatchMergeKey()); found != nil {
			out = append(out, project(found, item, before, inner))
		}
	}

	for _, item := range previousItems {
		if found := take(&live, item, meta.GetPatchMergeKey()); found != nil {
			out = append(out, project(found, nil, item, inner))
		}
	}
	return out
}

func itemAt(items []any, i int) any {
	if i < len(items) {
		return items[i]
	}
	return nil
}

// take removes from items, and returns, the first that has the same merge key as like.
func take(items *[]any, like any, mergeKey string) any {
	identity := func(item any) any {
		if fields, ok := item.(map[string]any); ok {
			return fields[mergeKey]
		}
		return item
	}
	for i, item := range *items {
		if reflect.DeepEqual(identity(item), identity(like)) {
			*items = slices.Delete(*items, i, i+1)
			return item
		}
	}
	return nil
}
