package plan

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
)

// inputs is a digest of all that the step's release can be seen to be rendered from.
func (r *run) inputs(step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds) string {
	var digest string
	var served []string
	if chart != nil {
		digest, served = chart.Digest, chart.AsksFor()
	}
	if len(served) > 0 {
		all := kinds.APIVersions()
		served = slices.DeleteFunc(served, func(kind string) bool { return !slices.Contains(all, kind) })
	}

	data, _ := json.Marshal([]any{
		digest, served, step.Content.Version, step.Content.Values, step.Content.SecretPaths, step.Transform,
		release.Only, release.Rename, release.Objects, kube.Facts{Version: r.KubeVersion}.Minor(),
	})
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

// storedStands reports whether the installed revision is what is wanted. What the same inputs
// gave before stands, so that a chart that draws random values does not change on every run.
func (r *run) storedStands(step *Step, again recipe) (bool, error) {
	if step.newInputs || step.Latest != step.Deployed {
		return false, nil
	}
	if again.chart == nil {
		return true, nil
	}

	// The digest cannot cover the kinds that such a chart asks for. Only a render tells whether the answers have changed.
	if again.chart.AsksIndirectly() {
		err := r.withCPU(func() error {
			same, err := rendersAsStored(step, again)
			step.newInputs = !same
			return err
		})
		if err != nil || step.newInputs {
			return false, err
		}
	}

	// Such a chart may keep what it finds, such as a password that was rotated. Only a render tells that from drift.
	if again.chart.LooksUp() {
		edited, err := r.anyEdited(step)
		return !edited, err
	}
	return true, nil
}

// rendersAsStored reports whether the installed revision would come out the same today, but for what its chart draws at random.
func rendersAsStored(step *Step, again recipe) (bool, error) {
	hooks, err := storedHooks(step, again.kinds)
	if err != nil {
		return false, err
	}
	return again.asStored(step.Deployed).reproduces(slices.Concat(step.previous, hooks), func(object.Object) bool { return true }), nil
}

// compareHooks notes whether a release that was rendered from new inputs has other hooks than its installed revision.
func compareHooks(step *Step, again recipe) error {
	if step.Deployed == nil || !step.newInputs || step.From != step.Content.Version {
		return nil
	}
	stored, err := storedHooks(step, again.kinds)
	if err != nil || sameObjects(stored, step.Content.Hooks) {
		return err
	}
	step.hooksDiffer = !again.reproduces(stored, helm.IsHook)
	return nil
}

func storedHooks(step *Step, kinds *kube.Kinds) ([]object.Object, error) {
	hooks, err := step.Deployed.Hooks()
	for _, hook := range hooks {
		kinds.SettleNamespace(hook, step.Deployed.Namespace())
	}
	return hooks, err
}

// reproduces reports whether the chosen objects of a render equal the stored ones, in every field that two renders
// agree on. Objects are paired by their position, since even a name may be random, or hold the revision's number.
func (c recipe) reproduces(stored []object.Object, chosen func(object.Object) bool) bool {
	render := func() []object.Object {
		objects, _ := c.render(c.values) // a render that fails reproduces nothing, and the real one reports it
		return slices.DeleteFunc(objects, func(o object.Object) bool { return !chosen(o) })
	}
	first := render()
	if len(first) != len(stored) {
		return false
	}
	if sameObjects(first, stored) {
		return true
	}

	c.revision++
	second := render()
	if len(second) != len(stored) {
		return false
	}
	for i := range first {
		first[i].Object = settle(stored[i].Object, first[i].Object, second[i].Object).(map[string]any)
	}
	return sameObjects(first, stored)
}

func sameObjects(some, others []object.Object) bool {
	return slices.EqualFunc(some, others, func(a, b object.Object) bool {
		return reflect.DeepEqual(object.Plain(a.Object), object.Plain(b.Object))
	})
}

// anyEdited reports whether any object of the installed revision differs from its live copy.
func (r *run) anyEdited(step *Step) (bool, error) {
	var edited atomic.Bool
	var group errgroup.Group
	for _, stored := range step.previous {
		if stored.GetKind() == object.KindCRD {
			continue
		}
		group.Go(func() error {
			live, err := r.live.get(object.RefOf(stored))
			if live == nil {
				return err
			}
			comparison, err := diff.Compare(stored, stored, live, step.NotDrift)
			if err != nil || comparison.Changed() {
				edited.Store(true)
			}
			return nil
		})
	}
	err := group.Wait()
	return edited.Load(), err
}

// reuseStored fills in the step's content from its installed revision, and returns the chart's CRDs.
func reuseStored(step *Step, chart *helm.Chart, kinds *kube.Kinds) (crds []object.Object, err error) {
	step.Content.Objects, step.Content.Notes = step.previous, step.Deployed.Notes()
	step.Content.Hooks, err = step.Deployed.Hooks()
	if err == nil && step.Content.Chart != nil {
		crds, err = chart.CRDs(step.Content.Values)
	}
	kinds.Learn(slices.Concat(crds, step.previous)...)
	return crds, err
}
