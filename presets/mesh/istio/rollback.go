package istio

import (
	"maps"
	"slices"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

// rollback gives every namespace its own labels back, and restarts whatever moved.
// After a promotion it also gives the revisions their earlier roles.
func (c canary) rollback() (spec.Procedure, error) {
	from, to, err := c.rollbackRevisions()
	if err != nil {
		return spec.Procedure{}, err
	}
	procedure := spec.Procedure{
		Title: "Roll back to " + to.Version,
		From:  from.Name, To: to.Name,
		Phases:   c.rollbackPhases(from, to),
		WayBack:  true,
		Problems: slices.Concat(c.gatewaysThatRollBack(from), c.stayingOnCanary()),
	}
	if from.Name != "" {
		procedure.Notes = []string{from.Name + " is the canary again: shift to it once it is mended, or remove it with `meshup canary retire`."}
	}
	return procedure, nil
}

// rollbackPhases is what a rollback does, in order. The canary may be the very thing that is broken, so no phase waits for it.
func (c canary) rollbackPhases(from, to slot) []spec.Phase {
	leaving := spec.Selection{Applications: true, Leaving: from.Name}
	canaryTag := tagName(c.Tags.Canary)

	// 1. The stable tag goes back, shifted namespaces get their own labels, and the applications that moved restart.
	tags := spec.Phase{
		PhaseID:        spec.PhaseID{Command: spec.CanaryRollback, Name: "tags"},
		Title:          "Point " + c.Tags.Stable + " to " + to.Name + ", and restart the applications that moved",
		Edit:           c.layout.swapping(to.Name, from.Name, Canary),
		Writes:         spec.Scope{Mesh: true, AddOns: true, Except: append(c.notWithTags(), istiodName(from.Name), canaryTag)},
		AllowDowngrade: true,
		Restarts:       leaving,
		End:            spec.End{Serving: []spec.Serving{{Name: to.Name, Tags: []string{c.Tags.Stable}}}, Left: c.unshifted(c.layout)},
	}

	// 2. The gateways follow, one at a time.
	gateways := c.gatewayPhases(spec.CanaryRollback, leaving)

	// 3. The tags say again which revision is the canary.
	tidy := spec.Phase{
		PhaseID:        spec.PhaseID{Command: spec.CanaryRollback, Name: "tidy"},
		Title:          "Remove the tag " + c.Tags.OldStable + ", unless something still names it",
		Removes:        []string{tagName(c.Tags.OldStable)},
		FreesOnFailure: true,
	}
	if plane, runs := c.ControlPlane(from.Name); runs && plane.Fault == "" {
		tidy.Writes.Named = []string{canaryTag}
	}

	phases := slices.Concat([]spec.Phase{tags}, gateways, []spec.Phase{tidy})
	for i := range phases {
		phases[i].KeepGoing = true
	}
	return phases
}

// rollbackRevisions names the revision to leave, and the one to go back to.
func (c canary) rollbackRevisions() (from, to slot, err error) {
	stable, _ := c.layout.withRole(Stable)
	old, promoted := c.layout.withRole(OldStable)
	candidate, started := c.layout.withRole(Canary)
	standing := c.Inventory.Step

	switch {
	case standing != nil && spec.Command(standing.Command) == spec.CanaryRetire:
		return from, to, refusal("revision "+standing.From+" is being retired, so there is no way back to it", "finish with `meshup canary retire`")
	case promoted && started:
		return from, to, refusal("there is both a canary and an old-stable revision, so the way back is not clear",
			"edit the roles in the file, and run `meshup apply --allow-downgrade`")
	case promoted:
		return stable, old, nil
	case started:
		return candidate, stable, nil
	}

	// The config knows of no canary, but one may run all the same, or a start may have been killed before it was stored.
	if at := slices.IndexFunc(c.ControlPlanes, func(plane spec.ControlPlane) bool { return plane.Role == Canary }); at >= 0 {
		return slot{Name: c.ControlPlanes[at].Name}, stable, nil
	}
	if standing != nil {
		return slot{Name: standing.To}, stable, nil
	}
	return from, to, refusal("there is nothing to roll back", "`meshup status` lists the revisions")
}

func (c canary) gatewaysThatRollBack(from slot) problem.List {
	if from.Role != Stable {
		return nil // no tag moves, and the shifted ones are listed among the restarts
	}
	return c.gatewaysThatRoll(from)
}

// stayingOnCanary names the namespaces that their owners have labelled with the canary's tag. No shift put them there.
func (c canary) stayingOnCanary() (warnings problem.List) {
	shifted := c.unshifted(c.layout)
	for _, name := range slices.Sorted(maps.Keys(c.Follows)) {
		if c.Follows[name] == c.Tags.Canary && shifted[name] == "" {
			warnings = append(warnings, problem.Problem{
				Warning: true, Object: "Namespace " + name, Cause: "follows " + c.Tags.Canary + " by its own label, and stays on the canary",
				Next: "label it " + revLabel + "=" + c.Tags.Stable + ", then run `meshup restart " + name + "`",
			})
		}
	}
	return warnings
}
