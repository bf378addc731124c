package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
)

// render fills in what the step wants: its direct changes, and its release's content.
func (r *run) render(ctx context.Context, step *Step) error {
	r.Masker.Add(step.Secrets...)
	defer r.learnPatches(step)

	direct, err := r.manifests(ctx, step)
	if err != nil {
		return err
	}
	release := cmp.Or(step.Release, step.CRDsOf)
	var chart *helm.Chart
	if release != nil {
		if chart, err = r.prepare(ctx, step, release); err != nil {
			return err
		}
	}

	r.awaitHeadStart(chart)
	kinds := r.kindsFor(step)
	kinds.Learn(direct...)
	if release != nil {
		crds, err := r.renderRelease(step, release, chart, kinds)
		if err != nil {
			return err
		}
		direct = append(direct, crds...)
	}

	for _, o := range slices.Concat(direct, step.Objects) {
		r.Masker.Add(diff.SecretsIn(o)...)
		o = object.WithOwnMetadata(o)
		stampVersion(o, step, chart)
		step.Direct = append(step.Direct, &Change{Ref: object.RefOf(o), Wanted: o})
	}
	step.Direct = append(withRelabels(r.namespaceChanges(step), step.Relabels), step.Direct...)
	return r.checkKinds(step, kinds)
}

func (r *run) awaitHeadStart(chart *helm.Chart) {
	if chart != nil && chart.Size > largeChart && r.headStart != nil {
		<-r.headStart.Done()
	}
}

func (r *run) manifests(ctx context.Context, step *Step) ([]object.Object, error) {
	var objects []object.Object
	for _, url := range step.Manifests {
		files, err := r.Source.Manifest(ctx, url)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			err := r.withCPU(func() error {
				parsed, err := object.Parse(file.Data)
				objects = append(objects, parsed...)
				return err
			})
			if err != nil {
				return nil, problem.Problem{
					Object: file.URL, Cause: "is not a manifest: " + err.Error(),
					Next: "check the mirror, or the version that leads to this address",
				}
			}
		}
	}
	return objects, nil
}

// kindsFor waits for the step's needs to be rendered, and returns the kinds that will exist when it starts.
func (r *run) kindsFor(step *Step) *kube.Kinds {
	var kinds *kube.Kinds
	if r.Cluster == nil {
		kinds = kube.BuiltInKinds()
	} else {
		kinds = r.Cluster.Kinds.Clone()
	}
	for _, need := range r.allNeeds(step) {
		<-r.rendered[need.Name]
		kinds.Learn(need.brings...)
	}
	return kinds
}

func (r *run) allNeeds(step *Step) []*Step {
	found := []*Step{step}
	for i := 0; i < len(found); i++ {
		for _, name := range found[i].Needs {
			if !slices.Contains(found, r.steps[name]) {
				found = append(found, r.steps[name])
			}
		}
	}
	return found[1:]
}

// checkKinds refuses objects of kinds that neither the cluster nor a need provides.
func (r *run) checkKinds(step *Step, kinds *kube.Kinds) error {
	unplanned := func(need *Step) bool { return need.Release != nil && need.Content.Objects == nil }
	if r.Cluster == nil || slices.ContainsFunc(r.allNeeds(step), unplanned) {
		return nil // what that need would bring is unknown, and it reports its own problem
	}
	var problems problem.List
	for _, o := range step.Rendered() {
		if _, served := kinds.Lookup(o.GroupVersionKind()); !served && !helm.IsHook(o) {
			problems = append(problems, problem.Problem{
				Cause: fmt.Sprintf("renders a %s (%s), a kind that the cluster does not serve", o.GetKind(), o.GetAPIVersion()),
				Next:  "install its CRD first, list the component that brings it under needs, or turn the object off",
			})
		}
	}
	return problems.Unique().Err()
}
