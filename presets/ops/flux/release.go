package flux

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/plan"
)

// A release keeps the timeout and the history that it had under meshup.
const (
	usualTimeout = 10 * time.Minute
	revisions    = 10
)

// addRelease writes the HelmRelease that stands for a step's release.
func (e *exporter) addRelease(step *plan.Step) {
	spec := helmReleaseSpec{
		Interval: "10m", Timeout: cmp.Or(step.Timeout, usualTimeout).String(), MaxHistory: revisions,
		ReleaseName: step.Release.Name, TargetNamespace: step.Release.Namespace, StorageNamespace: step.Release.Namespace,
		DependsOn: e.dependencies(step), DriftDetection: driftDetection{Mode: "enabled", Ignore: notDrift(step)},
	}

	var withheld map[string]any
	if step.Content.Chart == nil {
		spec.Chart.Spec, withheld = e.addOwnChart(step)
	} else {
		spec.Chart.Spec = e.chartSource(step)
		spec.Values, withheld = e.splitValues(step)
		spec.Install = action{CRDs: e.crdPolicy(step), DisableSchemaValidation: step.Release.SkipSchema}
		spec.Upgrade = spec.Install
		spec.PostRenderers = e.postRenderers(step)
	}
	if len(withheld) > 0 {
		name := e.addSecret(step.Name+"-values", map[string]string{"values.yaml": object.YAML(object.Plain(withheld))})
		spec.ValuesFrom = []reference{{Kind: "Secret", Name: name}}
	}
	if len(spec.PostRenderers) > 0 && len(step.Content.Hooks) > 0 {
		spec.PostRenderStrategy = "combined" // hooks are patched too, whatever the controller's feature gates say
	}

	release := object.New(object.Ref{APIVersion: helmAPI, Kind: "HelmRelease", Namespace: e.Namespace, Name: step.Name}, map[string]any{"spec": spec})
	e.addResource("releases/"+step.Name+".yaml", literal(release))
}

// literal keeps a Kustomization that substitutes variables from taking text such as ${HOME} for one.
func literal(o object.Object) object.Object {
	if strings.Contains(object.YAML(o.Object), "${") {
		object.Annotate(o, "kustomize.toolkit.fluxcd.io/substitute", "disabled")
	}
	return o
}

// dependencies lists the nearest releases that a step needs. dependsOn can name nothing else, so it looks through the other components.
func (e *exporter) dependencies(step *plan.Step) (needed []reference) {
	for _, name := range step.Needs {
		if need := e.plan.Step(name); need.Release == nil {
			needed = append(needed, e.dependencies(need)...)
		} else {
			needed = append(needed, reference{Name: name})
		}
	}
	slices.SortFunc(needed, func(a, b reference) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(needed)
}

// crdPolicy has Flux upgrade a chart's crds/ as meshup does. Its policy is for all of them, so with one that meshup leaves alone it upgrades none.
func (e *exporter) crdPolicy(step *plan.Step) string {
	var policy string
	var leftAlone []string
	for _, change := range step.Direct {
		if !isChartsCRD(step, change) {
			continue
		}
		policy = "CreateReplace"
		if isBorrowed(step, change) {
			leftAlone = append(leftAlone, change.Ref.String())
		}
	}
	if len(leftAlone) == 0 {
		return policy
	}
	e.warn("Flux will not upgrade the CRDs of "+step.Name+", since these are newer than its chart's, or someone else's", leftAlone,
		"once the chart should own them, set upgrade.crds to CreateReplace")
	return "Create"
}

// notDrift lists the fields that controllers take over, which Flux would otherwise put back.
func notDrift(step *plan.Step) (rules []ignoreRule) {
	for _, change := range step.Changes {
		if change.Wanted == nil {
			continue
		}
		fields := step.NotDrift
		if isAutoscaled(change.Ref, step.Content.Objects) {
			fields = append(slices.Clip(fields), diff.Field{Kind: change.Ref.Kind, Path: []string{"spec", "replicas"}})
		}
		if paths := diff.NotDrift(change.Wanted, change.Live, fields); len(paths) > 0 {
			rules = append(rules, ignoreRule{Paths: paths, Target: reference{Kind: change.Ref.Kind, Name: regexp.QuoteMeta(change.Ref.Name)}})
		}
	}
	return rules
}

func isAutoscaled(workload object.Ref, objects []object.Object) bool {
	return slices.ContainsFunc(objects, func(o object.Object) bool {
		target := object.Map(o.Object, "spec", "scaleTargetRef")
		return o.GetNamespace() == workload.Namespace && target["kind"] == workload.Kind && target["name"] == workload.Name
	})
}

func runsOnUpgrade(hook object.Object) bool {
	return helm.RunsAt(hook, "pre-upgrade") || helm.RunsAt(hook, "post-upgrade")
}
