package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/source"
	"meshup/engine/values"
)

// prepare gets the chart, if the release has one, and merges its values.
func (r *run) prepare(ctx context.Context, step *Step, release *component.Release) (*helm.Chart, error) {
	if err := helm.ValidName(release.Name); err != nil {
		return nil, problem.Problem{Cause: fmt.Sprintf("%q cannot name a release", release.Name), Next: "use at most 53 lower-case letters, digits and dashes"}
	}
	step.Content = helm.Content{Name: release.Name, Namespace: release.Namespace, Version: cmp.Or(step.Version, "1.0.0")}
	if release.Chart == (source.Ref{}) {
		r.Masker.Add(values.SecretsOfObjects(release.Objects)...)
		return nil, nil
	}
	chart, err := r.Source.Chart(ctx, release.Chart)
	if err != nil {
		return nil, err
	}
	step.Version, step.Content.Version = chart.Version, chart.Version
	if !chart.Supports(r.KubeVersion) {
		return nil, problem.Problem{
			Cause: fmt.Sprintf("chart %s %s needs Kubernetes %s, and this is %s", chart.Name, chart.Version, chart.KubeVersion, r.KubeVersion),
			Next:  "choose another version of it, or upgrade the cluster",
		}
	}
	var layers []values.Layer
	for _, name := range release.ChartValues {
		file, err := chart.ValuesFile(name)
		if err != nil {
			return nil, err
		}
		layers = append(layers, values.Layer{Origin: name, Values: file})
	}
	var installed map[string]any
	if step.Latest != nil {
		installed = step.Latest.Values()
	} else if release.SecretsFrom != "" && r.Cluster != nil {
		model, err := r.Store.LastGood(ctx, release.Namespace, release.SecretsFrom)
		if err != nil {
			return nil, err
		} else if model != nil {
			installed = model.Values()
		}
	}
	merged, problems := values.Merge(append(layers, release.Values...), installed, r.Cluster == nil)
	merged.Cancel(chart)
	r.Masker.Add(values.Secrets(merged.Values, merged.SecretPaths)...)
	step.values, step.Content.Values, step.Content.SecretPaths = merged, merged.Values, merged.SecretPaths
	if release.Only == nil {
		step.Content.Chart = chart
	}
	return chart, problems.Err()
}

// renderRelease fills in the step's content, and returns the CRDs to apply outside the release.
func (r *run) renderRelease(ctx context.Context, step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds) ([]object.Object, error) {
	step.Content.Inputs = r.inputs(step, release, chart, kinds)
	stands, err := r.storedStands(ctx, step, chart)
	if err != nil {
		return nil, err
	}

	again := recipe{
		Planner: r.Planner, component: step.Component, chart: chart, kinds: kinds,
		values: step.Content.Values, secretPaths: step.Content.SecretPaths, revision: 1, upgrades: step.Deployed,
	}
	again.component.Release = release
	again.hasSecrets = chart != nil && step.values.HasUsersSecrets()
	if step.Latest != nil {
		again.revision += step.Latest.Revision()
	}

	var crds []object.Object
	err = r.withCPU(func() (err error) {
		if stands {
			crds, err = reuseStored(step, chart, kinds)
			step.veils = again.asStored(step.Deployed).veilLater(slices.Concat(step.Content.Objects, step.Content.Hooks))
			return err
		}

		crds, err = r.renderAnew(step, release, chart, kinds, 0)
		if err == nil {
			err = cmp.Or(r.keepRandom(step, release, chart, kinds), keepDrawnByHooks(step, again))
		}
		if err != nil {
			step.Content.Objects, step.Content.Hooks = nil, nil // nothing hides their secrets
			return again.hideIn(err)
		}
		if step.Release != nil {
			again.veilRendered(step)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	if step.Release == nil {
		crds = append(crds, slices.DeleteFunc(step.Content.Objects, func(o object.Object) bool { return o.GetKind() != object.KindCRD })...)
		step.Content = helm.Content{}
		return crds, nil
	}
	if step.Content.Chart == nil {
		step.Content.Values, step.Content.SecretPaths = nil, nil // they are another release's, and would tie this one's revisions to it
		r.checkRelease(step, release.Name)
		return nil, nil
	}
	r.checkRelease(step, chart.Name)
	step.Problems = append(step.Problems, step.values.UnknownKeys(chart)...)
	return crds, nil
}

// storedStands reports whether the installed revision is what is wanted. What the same inputs
// gave before stands, so that a chart that draws random values does not change on every run.
func (r *run) storedStands(ctx context.Context, step *Step, chart *helm.Chart) (bool, error) {
	if step.Deployed == nil || step.Latest != step.Deployed || !step.Deployed.RenderedFrom(step.Content.Inputs) {
		return false, nil
	}
	if chart == nil || !chart.LooksUp() {
		return true, nil
	}

	// Such a chart may keep what it finds, such as a password that was rotated. Only a render tells that from drift.
	var edited atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	for _, stored := range step.previous {
		if stored.GetKind() == object.KindCRD {
			continue
		}
		group.Go(func() error {
			live, err := r.get(ctx, object.RefOf(stored))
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
	return !edited.Load(), err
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

// renderAnew renders the next revision, or one that many ahead of it.
func (r *run) renderAnew(step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds, ahead int) ([]object.Object, error) {
	rendered := &helm.Rendered{}
	for _, o := range release.Objects {
		rendered.Objects = append(rendered.Objects, o.DeepCopy())
	}
	if chart != nil {
		var err error
		if rendered, err = r.runTemplates(step, release, chart, kinds, ahead); err != nil {
			return nil, err
		}
	}
	if release.Only != nil {
		wanted := labels.SelectorFromSet(release.Only)
		rendered = &helm.Rendered{Objects: slices.DeleteFunc(rendered.Objects, func(o object.Object) bool { return !wanted.Matches(labels.Set(o.GetLabels())) })}
		if len(rendered.Objects) == 0 {
			return nil, problem.Problem{Cause: fmt.Sprintf("chart %s %s renders nothing labelled %s", chart.Name, chart.Version, wanted), Next: "remove the value that turns those objects off"}
		}
	}
	kinds.Learn(rendered.Objects...)
	for _, o := range rendered.Objects {
		settleNamespace(o, kinds, release.Namespace)
		o.SetName(cmp.Or(release.Rename[o.GetName()], o.GetName()))
	}
	objects, problems := step.Transform.Apply(rendered.Objects)
	step.Content.Notes = rendered.Notes
	for _, o := range objects {
		r.Masker.Add(diff.SecretsIn(o)...)
		if helm.IsHook(o) {
			step.Content.Hooks = append(step.Content.Hooks, o)
			continue
		}
		if HoldsData(object.RefOf(o)) {
			object.Annotate(o, helm.PolicyAnnotation, helm.PolicyKeep) // so that a plain `helm uninstall` spares it too
		}
		stampVersion(o, step, chart)
		step.Content.Objects = append(step.Content.Objects, o)
	}
	return rendered.CRDs, problems.Err()
}

func (r *run) runTemplates(step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds, ahead int) (*helm.Rendered, error) {
	target := helm.Target{
		Name: release.Name, Namespace: release.Namespace, Revision: 1 + ahead, Upgrade: step.Deployed != nil,
		KubeVersion: r.KubeVersion, SkipSchema: release.SkipSchema,
		APIVersions: func(crds []object.Object) []string {
			kinds.Learn(crds...)
			return kinds.APIVersions()
		},
	}
	if step.Latest != nil {
		target.Revision += step.Latest.Revision()
	}
	if r.Cluster != nil {
		target.Cluster = r.Cluster.Config
	}
	rendered, err := chart.Render(step.Content.Values, target)
	if refused, ok := errors.AsType[helm.SchemaError](err); ok {
		return nil, step.values.Locate(refused, chart)
	} else if err != nil {
		return nil, problem.Problem{
			Cause: fmt.Sprintf("chart %s %s does not render", chart.Name, chart.Version), Evidence: strings.Split(strings.TrimSpace(err.Error()), "\n"),
			Next: "correct the value that the message names",
		}
	}
	return rendered, nil
}

func (r *run) inputs(step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds) string {
	var digest string
	var served []string
	if chart != nil {
		digest = chart.Digest
		if served = chart.AsksFor(); len(served) > 0 {
			all := kinds.APIVersions()
			served = slices.DeleteFunc(served, func(kind string) bool { return !slices.Contains(all, kind) })
		}
	}
	data, _ := json.Marshal([]any{
		digest, served, step.Content.Version, step.Content.Values, step.Content.SecretPaths, step.Transform, release.Only, release.Rename, release.Objects,
		kube.Facts{Version: r.KubeVersion}.Minor(),
	})
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
