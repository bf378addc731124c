package flux

import (
	"maps"
	"reflect"
	"slices"

	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// CheckChanges refuses an export with which Flux's first upgrade would change what runs.
const CheckChanges problem.Check = "flux-changes"

// renderAsFlux runs a chart's templates as Flux's first upgrade will.
func (e *exporter) renderAsFlux(step *plan.Step) ([]object.Object, bool) {
	kinds := e.kindsFor(step)
	target := helm.Target{
		Name: step.Release.Name, Namespace: step.Release.Namespace, Revision: 1, KubeVersion: e.kubeVersion, SkipSchema: step.Release.SkipSchema,
		APIVersions: func(crds []object.Object) []string {
			kinds.Learn(crds...)
			return kinds.APIVersions()
		},
	}
	if step.Latest != nil {
		target.Cluster, target.Upgrade, target.Revision = e.cluster.Config, true, step.Latest.Revision()+1
	}

	rendered, err := step.Content.Chart.Render(step.Content.Values, target)
	if err != nil {
		// The message is left out: a template may quote a secret in any form.
		e.refuse(step.Name, "has a chart that does not render as an upgrade, which is how Flux takes a release over",
			"`helm upgrade --dry-run=server`, with the values of `helm get values`, shows what it lacks; set that, and apply")
		return nil, false
	}
	return rendered.Objects, true
}

// kindsFor returns the cluster's kinds or, without one, those that the step's needs bring.
func (e *exporter) kindsFor(step *plan.Step) *kube.Kinds {
	if e.cluster != nil {
		return e.cluster.Kinds.Clone()
	}
	kinds := kube.BuiltInKinds()
	for needs := slices.Clone(step.Needs); len(needs) > 0; {
		need := e.plan.Step(needs[0])
		kinds.Learn(need.Rendered()...)
		needs = append(needs[1:], need.Needs...)
	}
	return kinds
}

// verify runs the post-renderers with kustomize, as helm-controller does, and compares the outcome with the release as it stands.
func (e *exporter) verify(step *plan.Step, objects []object.Object, renderers []postRenderer) {
	for _, renderer := range renderers {
		var err error
		if objects, err = renderer.Kustomize.Run(objects); err != nil {
			e.refuse(step.Name, "has patches that Flux could not apply: "+err.Error(), "write them so that `kustomize build` takes them, and apply")
			return
		}
	}

	kinds := e.kindsFor(step)
	kinds.Learn(step.Rendered()...)
	written := map[string]object.Object{}
	for _, o := range slices.DeleteFunc(objects, helm.IsHook) {
		kinds.SettleNamespace(o, step.Release.Namespace)
		written[object.RefOf(o).Key()] = o
	}

	if changes := differences(step, written); len(changes) > 0 {
		e.Problems = append(e.Problems, problem.Problem{
			Check: CheckChanges, At: step.At, Object: step.Name, Cause: "would change when Flux takes it over", Evidence: problem.Some(changes),
			Next: "if its chart draws passwords or certificates on every render, give it the ones in use through `secretValues`, and apply",
		})
	}
}

// differences says what an upgrade to these objects, by their keys, does to a release.
func differences(step *plan.Step, written map[string]object.Object) (changes []string) {
	for _, running := range step.Content.Objects {
		ref := object.RefOf(running)
		next := written[ref.Key()]
		delete(written, ref.Key())
		if next == nil {
			changes = append(changes, ref.String()+" would be deleted")
			continue
		}

		running = withoutStamp(running)
		comparison, err := diff.Compare(running, next, running, step.NotDrift)
		switch {
		case err == nil && !comparison.Rerendered():
		case !reflect.DeepEqual(object.PodTemplate(running), object.PodTemplate(next)):
			changes = append(changes, ref.String()+" would restart its pods")
		default:
			changes = append(changes, ref.String()+" would be rewritten")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		changes = append(changes, object.RefOf(written[key]).String()+" would be created")
	}
	for _, change := range step.Changes {
		if isNewerThanWanted(change) {
			changes = append(changes, change.Ref.String()+" would go back to the chart's older version")
		}
	}
	return changes
}
