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
func (r *run) renderRelease(step *Step, release *component.Release, chart *helm.Chart, kinds *kube.Kinds) (crds []object.Object, err error) {
	step.Content.Inputs = r.inputs(step, release, chart, kinds)
	err = r.withCPU(func() error {
		// What the same inputs gave before stands, so a chart that draws random values does not change on every run.
		if step.Latest == step.Deployed && step.Deployed != nil && step.Deployed.RenderedFrom(step.Content.Inputs) {
			step.Content.Objects, step.Content.Notes = step.previous, step.Deployed.Notes()
			if step.Content.Hooks, err = step.Deployed.Hooks(); err == nil && step.Content.Chart != nil {
				crds, err = chart.CRDs(step.Content.Values)
			}
			kinds.Learn(slices.Concat(crds, step.previous)...)
			return err
		}
		if crds, err = r.renderAnew(step, release, chart, kinds, 0); err != nil {
			return err
		}
		return r.keepRandom(step, release, chart, kinds)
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
