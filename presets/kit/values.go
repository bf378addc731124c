package kit

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/problem"
	"meshup/engine/values"
)

// UserValue returns what the user's own layers set at a dotted key of a component's values, and where.
func UserValue(c component.Component, key string) (value any, at problem.Position, set bool) {
	path := strings.Split(key, ".")
	merged, _ := values.Merge(c.Release.Values, nil, true) // the plan reports a layer that does not merge
	layer, found := merged.SetBy(path)
	if !found || layer.Doc == nil {
		return nil, problem.Position{}, false
	}
	value, _, _ = unstructured.NestedFieldNoCopy(merged.Values, path...)
	return value, layer.At(path), true
}

// Omit is the patch that keeps one object out of a component's release.
func Omit(c component.Component, ref object.Ref) patch.Patch {
	return patch.Patch{
		At: c.At, Target: &patch.Target{Kind: ref.Kind, Name: ref.Name},
		Text: fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q}, $patch: delete}", ref.APIVersion, ref.Kind, ref.Name),
	}
}

// ReplaceSecret writes a Secret outside Helm, in place of the one of that name
// that the chart renders, so that its keys stay out of the release's history.
func ReplaceSecret(c *component.Component, secret object.Object) {
	c.Objects = append(c.Objects, secret)
	c.Transform.Patches = slices.Insert(c.Transform.Patches, 0, Omit(*c, object.RefOf(secret)))
}
