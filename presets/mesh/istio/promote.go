package istio

import (
	"fmt"
	"slices"

	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/versions"
	"meshup/presets/spec"
)

// CheckFailingWorkloads refuses to promote a canary on which a workload is failing.
const CheckFailingWorkloads problem.Check = "failing-workloads"

// promote makes the canary stable, and keeps the stable revision as old-stable, the way back.
func (c canary) promote() (spec.Procedure, error) {
	from, to, err := c.promotion()
	if err != nil {
		return spec.Procedure{}, err
	}
	problems := c.gatewaysThatRoll(from)
	if c.Resumed() == nil {
		problems = append(problems, c.trialOf(to)...)
	}
	return spec.Procedure{
		Title: fmt.Sprintf("Promote %s; %s becomes old-stable", to.Version, from.Version),
		From:  from.Name, To: to.Name,
		Phases:   c.promotePhases(c.layout, from, to),
		Problems: problems,
		Notes:    []string{"`meshup canary retire` removes " + from.Name + "; until then `meshup canary rollback` goes back."},
	}, nil
}

// promotePhases is what a promotion does, in order.
func (c canary) promotePhases(current layout, from, to slot) []spec.Phase {
	onto := spec.Selection{Applications: true, Onto: to.Name, Superseded: from.Name}

	// 1. The stable tag moves, with the node agents and the add-ons that name a revision.
	// Shifted namespaces get their own labels back, and the remaining applications restart.
	tags := spec.Phase{
		PhaseID:        spec.PhaseID{Command: spec.CanaryPromote, Name: "tags"},
		Title:          "Point " + c.Tags.Stable + " to " + to.Name + ", and restart the applications",
		Edit:           current.swapping(to.Name, from.Name, OldStable),
		Writes:         spec.Scope{Mesh: true, AddOns: true, Except: c.notWithTags()},
		AllowDowngrade: true, // the canary may have been started with --allow-downgrade
		Restarts:       onto,
		End:            spec.End{Serving: serving(to, c.Tags.Stable), Left: c.unshifted(current)},
		Undo:           spec.CanaryRollback,
	}

	// 2. The gateways follow, one at a time.
	gateways := c.gatewayPhases(spec.CanaryPromote, onto)
	for i := range gateways {
		gateways[i].Undo = spec.CanaryRollback
	}

	// 3. The canary's tag goes. By now no workload depends on the outcome.
	tidy := spec.Phase{
		PhaseID:        spec.PhaseID{Command: spec.CanaryPromote, Name: "tidy"},
		Title:          "Remove the tag " + c.Tags.Canary + ", unless something still names it",
		Removes:        []string{tagName(c.Tags.Canary)},
		FreesOnFailure: true,
	}
	return slices.Concat([]spec.Phase{tags}, gateways, []spec.Phase{tidy})
}

// promotion names the two revisions. One that was cut short may have swapped their roles already.
func (c canary) promotion() (from, to slot, err error) {
	if resumed := c.Resumed(); resumed != nil {
		from, hasFrom := c.layout.named(resumed.From)
		to, hasTo := c.layout.named(resumed.To)
		if !hasFrom || !hasTo {
			cause := fmt.Sprintf("the promotion under way is from %s to %s, and the cluster's config lacks one of them", resumed.From, resumed.To)
			return from, to, refusal(cause, "run `meshup canary rollback`")
		}
		return from, to, nil
	}

	from, _ = c.layout.withRole(Stable)
	to, started := c.layout.withRole(Canary)
	if !started {
		return from, to, errNoCanary
	}
	if old, promoted := c.layout.withRole(OldStable); promoted {
		return from, to, refusal(old.Name+" is still old-stable", "run `meshup canary retire` first")
	}
	return from, to, c.unfit(to)
}

// trialOf says what speaks against a canary: workloads that fail on it, or that none has tried it.
func (c canary) trialOf(candidate slot) problem.List {
	var tried int
	var failing []string
	for _, w := range c.Workloads {
		if !slices.ContainsFunc(w.From, func(p proxy.Proxy) bool { return p.Revision == candidate.Name }) {
			continue
		}
		tried++
		switch {
		case w.Failure != "":
			failing = append(failing, w.Row()+": "+w.Failure)
		case w.AwaitsVerdict:
			failing = append(failing, w.Row()+": its batch has not passed; `meshup restart` judges it again")
		}
	}

	switch {
	case len(failing) > 0:
		return problem.List{{
			Object: "canary", Cause: "has " + text.Count(len(failing), "workload") + " failing on it", Evidence: problem.Some(failing),
			Next: "mend that first, or go back with `meshup canary rollback`", Check: CheckFailingWorkloads,
		}}
	case tried == 0:
		return problem.List{{
			Warning: true, Object: "canary", Cause: "is untried: no workload runs on " + candidate.Name,
			Next: "try it first with `meshup canary shift NAMESPACE`",
		}}
	}
	return nil
}

// gatewaysThatRoll warns of Gateway API gateways and waypoints, which istiod rolls the moment their tag moves.
func (c canary) gatewaysThatRoll(from slot) (warnings problem.List) {
	cause := "rolls as soon as its tag moves, ahead of the applications"
	if dropsRoutesOnHandOver(from.Version) {
		cause += "; under istiod " + from.Version + " its old pods lose their routes meanwhile"
	}
	for _, w := range c.Workloads {
		if rollsWith(w, from) {
			warnings = append(warnings, problem.Problem{
				Warning: true, Object: w.String(), Cause: cause,
				Next: "to move it at a time of your choosing, first label its Gateway " + revLabel + "=" + from.Name,
			})
		}
	}
	return warnings
}

func rollsWith(w restart.Workload, revision slot) bool {
	return w.RollsItself && w.ByTag && w.To.Revision == revision.Name
}

// dropsRoutesOnHandOver is true of an istiod that stops serving a gateway's old pods once another revision owns the gateway.
func dropsRoutesOnHandOver(version string) bool {
	if versions.Minor(version) == "1.29" {
		return !versions.AtLeast(version, "1.29.5")
	}
	return !versions.AtLeast(version, "1.30.2")
}
