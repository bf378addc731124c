package plan

import (
	"reflect"
	"slices"

	"meshup/engine/health"
	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/record"
)

// State is how a wanted component stands in the cluster.
type State string

// The states.
const (
	Absent        State = "absent"
	HalfInstalled State = "half installed"
	OutOfSync     State = "out of sync"
	Unfinished    State = "unfinished"
	Drifted       State = "drifted"
	InSync        State = "in sync"
)

// Action is the one action that a state calls for.
func (s State) Action() Action {
	return map[State]Action{
		Absent: Install, HalfInstalled: Install, OutOfSync: Upgrade, Unfinished: Repair, Drifted: Repair, InSync: Unchanged,
	}[s]
}

// observed is all that a component's state is decided from.
type observed struct {
	// recorded is true when the inventory lists it.
	recorded bool
	// These are about its objects outside Helm.
	directCreates, directWrites bool
	// release is nil for a component that has none.
	release *observedRelease
}

type observedRelease struct {
	// deployed is true when some revision succeeded, and unfinished when the last one did not.
	deployed, unfinished bool
	// These compare what is wanted with the deployed revision.
	versionDiffers, valuesDiffer, manifestDiffers, hooksDiffer bool
	// objectsDiffer compares it with the cluster.
	objectsDiffer bool
}

func (o observedRelease) state() (State, string) {
	switch {
	case !o.deployed && o.unfinished:
		return HalfInstalled, "its release has no good revision yet"
	case !o.deployed:
		return Absent, "its release is not installed"
	case o.versionDiffers:
		return OutOfSync, "another version is installed"
	case o.valuesDiffer:
		return OutOfSync, "its values have changed"
	case o.manifestDiffers:
		return OutOfSync, "it renders other objects than before"
	case o.hooksDiffer:
		return OutOfSync, "its hooks have changed"
	case o.unfinished:
		return Unfinished, "its last revision did not succeed"
	case o.objectsDiffer:
		return Drifted, "its objects were changed in the cluster"
	}
	return InSync, "nothing differs"
}

func (o observed) state() (State, string) {
	if o.release == nil && !o.recorded && o.directCreates {
		return Absent, "its objects do not exist"
	}
	state, reason := InSync, "nothing differs"
	if o.release != nil {
		state, reason = o.release.state()
	}
	if o.directWrites && state.Action() != Install && state != OutOfSync {
		return OutOfSync, "its objects outside Helm differ"
	}
	return state, reason
}

// needsRevision reports whether the release itself has to be written.
func (o observed) needsRevision() bool {
	if o.release == nil {
		return false
	}
	state, _ := o.release.state()
	return state != InSync
}

func observe(step *Step, recorded bool) observed {
	writes := func(c *Change) bool { return c.Op.Writes() }
	o := observed{
		recorded:      recorded,
		directCreates: slices.ContainsFunc(step.Direct, func(c *Change) bool { return c.Op == Create }),
		directWrites:  slices.ContainsFunc(step.Direct, writes),
	}
	if step.Release == nil {
		return o
	}
	if step.Deployed == nil {
		o.release = &observedRelease{unfinished: step.Latest != nil && step.Latest.Status() != helm.Uninstalled}
		return o
	}

	sameValues := reflect.DeepEqual(step.Deployed.Values(), helm.PlainValues(step.Content.Values))
	sameSecrets := slices.Equal(step.Deployed.SecretPaths(), step.Content.SecretPaths)
	rerendered := slices.ContainsFunc(step.Changes, func(c *Change) bool { return c.rerendered })
	o.release = &observedRelease{
		deployed:        true,
		unfinished:      step.Latest.Status() != helm.Deployed,
		versionDiffers:  step.From != step.Content.Version,
		valuesDiffer:    !sameValues || !sameSecrets,
		manifestDiffers: rerendered && step.newInputs,
		hooksDiffer:     step.hooksDiffer,
		objectsDiffer:   slices.ContainsFunc(step.Changes, writes),
	}
	return o
}

// classify gives the step its state, and the action and inventory entry that follow.
func (r *run) classify(step *Step) {
	known, recorded := r.Inventory.Entry(step.Name)
	found := observe(step, recorded)

	step.State, step.Reason = found.state()
	step.Action = step.State.Action()
	step.Revise = found.needsRevision()
	if step.Revise {
		rerunExpiredJobs(step)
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
		Name: step.Name, Owner: step.Owner, Version: step.Version, Needs: step.Needs, Namespaces: step.Namespaces,
		Kept: slices.Clone(known.Kept), NotDrift: step.NotDrift, Release: step.Content.Name, Namespace: step.Content.Namespace,
	}
	if step.Content.Chart != nil {
		entry.Chart = step.Content.Chart.Name
	}

	var objects []object.Object
	for i, c := range step.All() {
		if c.MarksOnly || c.First {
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
	entry.Subjects = health.Monitored(objects, step.Ready)
	return entry
}
