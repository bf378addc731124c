package plan

import (
	"maps"
	"reflect"
	"slices"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
)

// keepRandom spares a release that is rendered anew, but not changed, the certificates and
// passwords that its chart draws each time, and the restarts that go with them. So it is when
// a release is taken over, or when only the cluster around it has changed.
func (r *run) keepRandom(step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds) error {
	if step.Deployed == nil || step.Deployed != step.Latest || step.From != step.Content.Version || step.Content.Chart == nil {
		return nil
	}
	revalued := step.Deployed.ByMeshup() && !reflect.DeepEqual(step.Deployed.Values(), helm.PlainValues(step.Content.Values))
	if revalued || sameContent(step.Content.Objects, step.previous) {
		return nil
	}

	again := step.trial(step.Content.Values)
	if _, err := r.renderAnew(again, release, chart, kinds, 1); err != nil {
		return err
	}
	// If anything else differs, a checksum or a certificate's names may rightly have changed with it.
	settled := withRandomOf(step.previous, step.Content.Objects, again.Content.Objects)
	if sameContent(settled, step.previous) {
		step.Content.Objects = settled
	}
	return nil
}

// trial returns an empty step to render the same release into, with these values.
func (s *Step) trial(content map[string]any) *Step {
	return &Step{Component: s.Component, Installed: Installed{Latest: s.Latest, Deployed: s.Deployed}, values: s.values, Content: helm.Content{Values: content}}
}

// keepDrawnByHooks gives the hooks of an install that is tried again what they drew the first time.
// A database may have been set up with that password already.
func keepDrawnByHooks(step *Step, again recipe) error {
	if !step.retriesInstall() || again.chart == nil || len(helm.HooksFor(step.Content.Hooks, "pre-install")) == 0 {
		return nil
	}

	stored, err := step.Latest.Hooks()
	if err != nil {
		return err
	}
	for _, hook := range stored {
		again.Masker.Add(diff.SecretsIn(hook)...)
	}

	second, err := again.render(again.values)
	step.Content.Hooks = withRandomOf(stored, step.Content.Hooks, second)
	return err
}

// withRandomOf returns first, with source's value in each field in which two renders of the same values differ.
func withRandomOf(source, first, second []object.Object) (objects []object.Object) {
	sources, seconds := byKey(source), byKey(second)
	for _, o := range first {
		if key := object.RefOf(o).Key(); sources[key] != nil && seconds[key] != nil {
			fields := settle(sources[key].Object, o.Object, seconds[key].Object).(map[string]any)
			o = object.WithOwnMetadata(o)
			o.Object = fields
		}
		objects = append(objects, o)
	}
	return objects
}

func settle(source, first, second any) any {
	if source == nil || reflect.DeepEqual(first, second) {
		return first
	}
	switch first := first.(type) {
	case map[string]any:
		sources, _ := source.(map[string]any)
		seconds, _ := second.(map[string]any)
		settled := maps.Clone(first)
		for key, value := range first {
			settled[key] = settle(sources[key], value, seconds[key])
		}
		return settled
	case []any:
		sources, _ := source.([]any)
		seconds, _ := second.([]any)
		settled := slices.Clone(first)
		for i := range min(len(first), len(sources), len(seconds)) {
			settled[i] = settle(sources[i], first[i], seconds[i])
		}
		return settled
	}
	return source
}

// sameContent compares the objects that both sides have, apart from their metadata.
func sameContent(rendered, installed []object.Object) bool {
	others := byKey(installed)
	return !slices.ContainsFunc(rendered, func(o object.Object) bool {
		other := others[object.RefOf(o).Key()]
		if other == nil {
			return false
		}
		fields := maps.Clone(o.Object)
		fields["metadata"] = other.Object["metadata"]
		comparison, err := diff.Compare(other, object.New(object.RefOf(o), fields), other, nil)
		return err != nil || comparison.Rerendered()
	})
}

func byKey(objects []object.Object) map[string]object.Object {
	keyed := make(map[string]object.Object, len(objects))
	for _, o := range objects {
		keyed[object.RefOf(o).Key()] = o
	}
	return keyed
}
