package flux

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	imageref "github.com/distribution/reference"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/kustomize/api/types"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/plan"
	"meshup/engine/values"
)

// postRenderers does for Flux what meshup does to a chart's objects: first the stack's settings, then the patches.
func (e *exporter) postRenderers(step *plan.Step) (renderers []postRenderer) {
	rendered, ok := e.renderAsFlux(step)
	if !ok {
		return nil
	}

	stack := patch.Overlay{Images: movedImages(rendered, step.Transform.ImageRegistry)}
	for _, p := range additions(rendered, step.Transform) {
		stack.Add(p, step.Release.Namespace)
	}
	var patches patch.Overlay
	for _, p := range step.Transform.Patches {
		e.checkPatch(step, p)
		patches.Add(p, step.Release.Namespace)
	}

	for _, overlay := range []patch.Overlay{stack, patches} {
		if len(overlay.Patches)+len(overlay.Images) > 0 {
			renderers = append(renderers, postRenderer{Kustomize: overlay})
		}
	}
	e.verify(step, rendered, renderers)
	return renderers
}

// movedImages renames images and leaves their tags alone, so that a later version of the chart brings its own.
func movedImages(objects []object.Object, registry string) (images []types.Image) {
	moved := map[string]string{}
	for _, o := range objects {
		for _, container := range object.Containers(o) {
			parsed, _ := imageref.Parse(object.Text(container, "image")) // meshup does not move what it cannot read either
			if named, isNamed := parsed.(imageref.Named); isNamed && named.Name() != "auto" {
				moved[named.Name()] = patch.Image(named.Name(), registry)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(moved)) {
		if moved[name] != name {
			images = append(images, types.Image{Name: name, NewName: moved[name]})
		}
	}
	return images
}

// addition is one field that meshup sets, with the objects that get it.
type addition struct {
	values.Leaf
	objects []object.Object
}

// additions writes the stack's labels and placement as patches. Each has the widest target that is true to what meshup does,
// so that it also reaches hooks with random names, and the objects of a later version.
func additions(objects []object.Object, transform patch.Transform) (patches []patch.Patch) {
	byField := map[string]*addition{}
	for _, o := range objects {
		for _, leaf := range values.Leaves(addedTo(o, transform)) {
			key := object.YAML([]any{strings.Join(leaf.Path, " "), leaf.Value})
			if byField[key] == nil {
				byField[key] = &addition{Leaf: leaf}
			}
			byField[key].objects = append(byField[key].objects, o)
		}
	}

	byTarget := map[patch.Target]map[string]any{}
	for _, added := range byField {
		for _, target := range targetsFor(added.objects, objects) {
			if byTarget[target] == nil {
				byTarget[target] = map[string]any{}
			}
			added.Put(byTarget[target])
		}
	}

	byName := func(a, b patch.Target) int { return strings.Compare(a.Kind+" "+a.Name, b.Kind+" "+b.Name) }
	for _, target := range slices.SortedFunc(maps.Keys(byTarget), byName) {
		patches = append(patches, patch.Patch{Target: &target, Text: object.YAML(object.Plain(byTarget[target]))})
	}
	return patches
}

// addedTo returns, as a merge patch, what meshup adds to an object before any patch. Images are not part of it.
func addedTo(o object.Object, transform patch.Transform) (added map[string]any) {
	before := o
	if object.PodTemplate(o) == nil { // only its metadata can change, and a CRD's schema is large
		before = object.New(object.RefOf(o), map[string]any{"metadata": o.Object["metadata"]})
	}
	after := before.DeepCopy()
	transform.Patches, transform.ImageRegistry = nil, ""
	_, _ = transform.Apply([]object.Object{after}) // only a patch can fail
	if plan.HoldsData(object.RefOf(o)) && !helm.IsHook(o) {
		object.Annotate(after, helm.PolicyAnnotation, helm.PolicyKeep)
	}

	// Decoded JSON always encodes, and two objects always have a difference.
	from, _ := json.Marshal(before.Object)
	to, _ := json.Marshal(after.Object)
	difference, _ := jsonpatch.CreateMergePatch(from, to)
	_ = json.Unmarshal(difference, &added)
	return added
}

// targetsFor selects some of all objects: the lot, whole kinds, or else by name.
func targetsFor(some, all []object.Object) (targets []patch.Target) {
	if len(some) == len(all) {
		return []patch.Target{{Name: ".*"}}
	}
	names := map[string][]string{}
	for _, o := range some {
		names[o.GetKind()] = append(names[o.GetKind()], regexp.QuoteMeta(o.GetName()))
	}
	for kind, chosen := range names {
		target := patch.Target{Kind: kind}
		if slices.ContainsFunc(all, func(o object.Object) bool { return o.GetKind() == kind && !slices.Contains(some, o) }) {
			target.Name = strings.Join(chosen, "|")
		}
		targets = append(targets, target)
	}
	return targets
}
