package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
		return nil, problem.Problem{
			Cause: fmt.Sprintf("%q cannot name a release", release.Name), Next: "use at most 53 lower-case letters, digits and dashes",
		}
	}
	step.Content = helm.Content{Name: release.Name, Namespace: release.Namespace, Version: cmp.Or(step.Version, "1.0.0")}
	if release.Chart == (source.Ref{}) {
		r.Masker.Add(values.SecretsOfObjects(release.Objects)...)
		return nil, nil
	}

	chart, err := r.fetchChart(ctx, step, release.Chart)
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
	installed, err := r.installedValues(ctx, step, release)
	if err != nil {
		return nil, err
	}

	merged, problems := values.Merge(append(layers, release.Values...), installed, r.Cluster == nil)
	merged.Cancel(chart)
	r.Masker.Add(values.Secrets(merged.Values, merged.SecretPaths)...)
	step.values = merged
	step.Content.Values, step.Content.SecretPaths = merged.Values, merged.SecretPaths
	if release.Only == nil {
		step.Content.Chart = chart
	}
	return chart, problems.Err()
}

// fetchChart leaves a doubtful chart for the user to accept, which they can do only where there is a cluster to install it on.
func (r *run) fetchChart(ctx context.Context, step *Step, ref source.Ref) (chart *helm.Chart, err error) {
	if r.Cluster == nil {
		return r.Source.Chart(ctx, ref)
	}
	chart, step.chartDoubts, err = r.Source.ChartWithDoubts(ctx, ref)
	return chart, err
}

// expectChart starts on a release's chart and the CRDs in it while its history is still on the way. Whoever needs them gets the errors.
func (r *run) expectChart(ctx context.Context, release *component.Release) {
	if r.Cluster == nil || release == nil || release.Chart == (source.Ref{}) {
		return
	}
	chart, _, err := r.Source.ChartWithDoubts(ctx, release.Chart)
	if err != nil {
		return
	}
	r.awaitHeadStart(chart)
	crds, _ := chart.CRDs(nil)
	for _, crd := range crds {
		r.live.expect(object.RefOf(crd))
	}
}

// installedValues are where a secret value that is not at hand is taken from.
func (r *run) installedValues(ctx context.Context, step *Step, release *component.Release) (map[string]any, error) {
	if step.Latest != nil {
		return step.Latest.Values(), nil
	}
	if release.SecretsFrom == "" || r.Cluster == nil {
		return nil, nil
	}
	model, err := r.Store.LastGood(ctx, release.Namespace, release.SecretsFrom)
	if model == nil {
		return nil, err
	}
	return model.Values(), nil
}

// renderRelease fills in the step's content, and returns the CRDs to apply outside the release.
func (r *run) renderRelease(step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds) ([]object.Object, error) {
	step.Content.Inputs = r.inputs(step, release, chart, kinds)
	step.newInputs = step.Deployed == nil || !step.Deployed.RenderedFrom(step.Content.Inputs)
	if step.newInputs { // otherwise this very chart was accepted before
		step.Problems = append(step.Problems, step.chartDoubts...)
	}

	again := r.recipeFor(step, release, chart, kinds)

	stands, err := r.storedStands(step, again)
	if err != nil {
		return nil, err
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
			err = cmp.Or(r.keepRandom(step, release, chart, kinds), keepDrawnByHooks(step, again), compareHooks(step, again))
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
		kept := slices.DeleteFunc(rendered.Objects, func(o object.Object) bool { return !wanted.Matches(labels.Set(o.GetLabels())) })
		if len(kept) == 0 {
			return nil, problem.Problem{
				Cause: fmt.Sprintf("chart %s %s renders nothing labelled %s", chart.Name, chart.Version, wanted),
				Next:  "remove the value that turns those objects off",
			}
		}
		rendered = &helm.Rendered{Objects: kept}
	}

	kinds.Learn(rendered.Objects...)
	for _, o := range rendered.Objects {
		kinds.SettleNamespace(o, release.Namespace)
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
		Name: release.Name, Namespace: release.Namespace, Revision: step.nextRevision() + ahead, Upgrade: step.Deployed != nil,
		KubeVersion: r.KubeVersion, SkipSchema: release.SkipSchema,
		APIVersions: func(crds []object.Object) []string {
			kinds.Learn(crds...)
			return kinds.APIVersions()
		},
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
