package plan

import (
	"reflect"
	"slices"

	"meshup/engine/component"
	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/record"
)

// classify maps what was found to exactly one action.
func (r *run) classify(step *Step) {
	writes := func(c *Change) bool { return c.Op.Writes() }
	rerendered := func(c *Change) bool { return c.rerendered }
	known, _ := r.Inventory.Entry(step.Name)
	creates := slices.ContainsFunc(step.Direct, func(c *Change) bool { return c.Op == Create })
	fresh := known.Name == "" && step.Release == nil || step.Release != nil && step.Deployed == nil
	if step.Release != nil && !fresh {
		reworked := step.From != step.Content.Version || !reflect.DeepEqual(step.Deployed.Values(), helm.PlainValues(step.Content.Values)) ||
			!slices.Equal(step.Deployed.SecretPaths(), step.Content.SecretPaths) ||
			!step.Deployed.RenderedFrom(step.Content.Inputs) && slices.ContainsFunc(step.Changes, rerendered)
		step.Revise = reworked || step.Latest.Status() != helm.Deployed || slices.ContainsFunc(step.Changes, writes)
		if reworked {
			step.Action = Upgrade
		}
	}
	switch {
	case fresh && (creates || step.Release != nil):
		step.Action, step.Revise = Install, step.Release != nil
	case step.Action == Upgrade, slices.ContainsFunc(step.Direct, writes):
		step.Action = Upgrade
	case step.Revise:
		step.Action = Repair
	default:
		step.Action = Unchanged
	}
	if step.Release == nil {
		step.From = known.Version
	}
	step.Entry = entryOf(step, known)
}

func entryOf(step *Step, known record.Entry) record.Entry {
	if step.CRDsOf != nil {
		return record.Entry{Name: step.Name, Removed: true} // its CRDs are on record with their release
	}
	entry := record.Entry{
		Name: step.Name, Owner: step.Owner, Version: step.Version, Needs: step.Needs, Namespaces: step.Namespaces, Kept: slices.Clone(known.Kept),
		NotDrift: step.NotDrift, Release: step.Content.Name, Namespace: step.Content.Namespace,
	}
	if step.Content.Chart != nil {
		entry.Chart = step.Content.Chart.Name
	}
	var objects []object.Object
	for i, c := range step.All() {
		if c.MarksOnly {
			continue
		}
		if c.Wanted != nil {
			objects = append(objects, c.Wanted)
		}
		outlives := i < len(step.Direct) || HoldsData(c.Ref) || c.Op == Keep
		// A CRD that is only borrowed is not this component's to delete.
		borrowed := c.Live != nil && c.Wanted != nil && c.comparison == nil
		if outlives && !borrowed && c.Ref.Kind != "Namespace" && !slices.Contains(entry.Kept, c.Ref) {
			entry.Kept = append(entry.Kept, c.Ref)
		}
	}
	entry.Kept = object.Union(entry.Kept, step.Data...)
	entry.Subjects = subjectsOf(objects, step.Ready)
	return entry
}

// subjectsOf is what a monitor watches. CRDs are large, and stay established.
func subjectsOf(objects []object.Object, ready []component.Condition) []health.Subject {
	return slices.DeleteFunc(health.Subjects(objects, ready), func(s health.Subject) bool { return s.Kind == object.KindCRD })
}
