package flux

import (
	"slices"
	"strings"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
)

// This file is about what meshup writes outside Helm: namespaces, keys, and CRDs that no chart carries.

// addDirectObjects exports those that may be in Git, and says what becomes of the rest.
func (e *exporter) addDirectObjects() {
	namespaces := map[string]object.Object{}
	var secrets, others []string
	for _, step := range e.plan.Steps {
		var plain []object.Object
		for _, change := range step.Direct {
			switch {
			case change.Wanted == nil, isChartsCRD(step, change):
			case change.MarksOnly || e.belongsElsewhere(change):
				others = append(others, describeMarks(change.Wanted)...)
			case change.Ref.Kind == "Namespace":
				addNamespace(namespaces, change.Wanted)
			case isBorrowed(step, change):
			case e.holdsSecret(change.Wanted):
				secrets = append(secrets, change.Ref.String())
			default:
				plain = append(plain, kept(change.Wanted))
			}
		}
		e.addResource("objects/"+step.Name+".yaml", plain...)
	}
	e.addResource("namespaces.yaml", inOrder(namespaces)...)

	e.warn("these hold keys or passwords, so they stay in the cluster and out of Git, and Flux renews none of them", secrets,
		"back them up; to have certificates renewed, let cert-manager issue them before you hand over")
	e.warn("these labels and annotations stay as they are, but are not exported, since their objects are not meshup's", others,
		"set them wherever those objects come from")
}

func addNamespace(namespaces map[string]object.Object, wanted object.Object) {
	name := wanted.GetName()
	isBuiltIn := name == "default" || strings.HasPrefix(name, "kube-")
	switch {
	case namespaces[name] != nil:
		diff.Join(namespaces[name], wanted.DeepCopy())
	case !isBuiltIn || len(describeMarks(wanted)) > 0:
		namespaces[name] = kept(wanted)
	}
}

// kept has Flux never delete an object, which would take all that is in it, and never take off what was added with kubectl.
func kept(o object.Object) object.Object {
	o = withoutStamp(o)
	object.Annotate(o, "kustomize.toolkit.fluxcd.io/prune", "disabled")
	object.Annotate(o, "kustomize.toolkit.fluxcd.io/ssa", "Merge")
	return literal(o)
}

// belongsElsewhere reports a namespace that is in Git or in a chart already. Two owners would take each other's labels off.
func (e *exporter) belongsElsewhere(change *plan.Change) bool {
	if change.Ref.Kind != "Namespace" {
		return false
	}
	isInChart := slices.ContainsFunc(e.plan.Steps, func(step *plan.Step) bool {
		return slices.ContainsFunc(step.Changes, func(c *plan.Change) bool { return c.Ref == change.Ref })
	})
	if isInChart || change.Live == nil {
		return isInChart
	}
	owner, err := e.owners.Of(change.Live)
	e.Problems = append(e.Problems, problem.From(err)...)
	return owner != nil
}

func describeMarks(o object.Object) (lines []string) {
	for _, marks := range []map[string]string{o.GetLabels(), o.GetAnnotations()} {
		for key, value := range marks {
			lines = append(lines, object.RefOf(o).String()+": "+key+"="+value)
		}
	}
	slices.Sort(lines)
	return lines
}

// isChartsCRD reports one from a chart's crds/ folder, which is the HelmRelease's to write.
func isChartsCRD(step *plan.Step, change *plan.Change) bool {
	return change.Ref.Kind == object.KindCRD && step.Content.Chart != nil
}

// isBorrowed reports a CRD that the plan leaves alone, because it is someone else's or newer than the step's.
func isBorrowed(step *plan.Step, change *plan.Change) bool {
	return change.Ref.Kind == object.KindCRD && (isNewerThanWanted(change) || !slices.Contains(step.Entry.Kept, change.Ref))
}

// isNewerThanWanted reports a CRD of which the plan writes only the metadata, so as not to downgrade it.
func isNewerThanWanted(change *plan.Change) bool {
	return change.Ref.Kind == object.KindCRD && change.Wanted != nil && change.Wanted.Object["spec"] == nil
}

// withoutStamp drops meshup's note of the version that a CRD came from, which would be false after Flux's first upgrade.
func withoutStamp(o object.Object) object.Object {
	o = object.WithOwnMetadata(o)
	for key := range o.GetAnnotations() {
		if o.GetKind() == object.KindCRD && strings.HasPrefix(key, "meshup.io/") {
			delete(object.Map(o.Object, "metadata", "annotations"), key)
		}
	}
	return o
}
