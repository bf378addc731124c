package plan

import (
	"context"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/values"
)

// Pins are what a config must say for meshup to render a release as another program installed it.
type Pins struct {
	// Values cancel those of meshup's own that would change an object: each is the chart's default, or null.
	Values []values.Leaf
	// Patches restore the pod templates that the values do not explain, such as a post-renderer's work.
	Patches []patch.Patch
}

// Pins compares a component with its installed release. leave names the own values that are not to be pinned.
func (p *Planner) Pins(ctx context.Context, c component.Component, leave func(path []string) bool) (*Pins, error) {
	r, step := p.newRun(ctx, Request{}), &Step{Component: c, masker: p.Masker}
	if err := r.readHistory(ctx, step); err != nil || step.Latest == nil {
		return &Pins{}, err
	}
	chart, err := r.prepare(ctx, step, c.Release)
	if err != nil {
		return nil, err
	}

	own := slices.DeleteFunc(step.values.Own(), func(leaf values.Leaf) bool {
		layer, _ := step.values.SetBy(leaf.Path)
		return layer.Origin != values.FromMeshup || leave(leaf.Path)
	})
	// The chart may need a value that is left to meshup, so the others are taken away from the whole.
	users := helm.PlainValues(step.Content.Values)
	for _, leaf := range own {
		values.Remove(users, leaf.Path)
	}

	release := *c.Release
	release.SkipSchema = true
	render := func(content map[string]any, ahead int) (objects []object.Object, err error) {
		trial := step.trial(content)
		err = r.withCPU(func() error {
			_, err := r.renderAnew(trial, &release, chart, p.Cluster.Kinds.Clone(), ahead)
			return err
		})
		return trial.Content.Objects, err
	}
	again := p.recipeFor(step, c.Release, chart, p.Cluster.Kinds)
	again.values = users
	first, err := render(users, 0)
	if err != nil {
		return nil, again.hideIn(err)
	}

	// A field that merely echoes the values, as in istiod's ConfigMap of them, shows itself by echoing one that means nothing.
	probe := helm.PlainValues(users)
	probe["meshupProbe"] = true
	second, err := render(probe, 1)
	if err != nil {
		return nil, err
	}

	matters := make([]bool, len(own))
	var trials errgroup.Group
	for i, leaf := range own {
		trials.Go(func() error {
			if !reflect.DeepEqual(leaf.Value, chart.Default(leaf.Path)) {
				with := helm.PlainValues(users)
				leaf.Put(with)
				objects, err := render(with, 0) // a value that fails on its own matters too
				matters[i] = err != nil || !reflect.DeepEqual(byKey(withRandomOf(objects, first, second)), byKey(objects))
			}
			return context.Cause(ctx)
		})
	}

	pins := &Pins{}
	if err := trials.Wait(); err != nil {
		return nil, err
	}
	for i, leaf := range own {
		if matters[i] {
			pins.Values = append(pins.Values, values.Leaf{Path: leaf.Path, Value: chart.Default(leaf.Path)})
		}
	}

	installed := byKey(step.previous)
	for _, o := range withRandomOf(step.previous, first, second) {
		if was := installed[object.RefOf(o).Key()]; was != nil && object.PodTemplate(o) != nil {
			restore, err := diff.PodPatch(o, was)
			if err != nil {
				return nil, err
			}
			if restore != nil {
				pins.Patches = append(pins.Patches, patch.Patch{Text: object.YAML(restore.Object), Target: soleOfKind(o, first)})
			}
		}
	}
	return pins, nil
}

// soleOfKind targets an object by its kind alone where that is enough, since another version may name it differently.
func soleOfKind(o object.Object, all []object.Object) *patch.Target {
	if slices.ContainsFunc(all, func(other object.Object) bool {
		return other.GetKind() == o.GetKind() && other.GetName() != o.GetName()
	}) {
		return nil
	}
	return &patch.Target{Kind: o.GetKind()}
}
