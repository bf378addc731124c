package istio

import (
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

// upgrade is the canary's steps, one after another: start, a shift for each wave, promote, and retire if asked.
func (c canary) upgrade(version string) (spec.Procedure, error) {
	version = strings.TrimPrefix(version, "v")
	stable, _ := c.layout.withRole(Stable)
	if stable.Version == version {
		return c.finishUpgrade(stable), nil
	}

	// 1. The old revision of the last upgrade goes, if it is still there.
	current, phases, err := c.retireLeftover()
	if err != nil {
		return spec.Procedure{}, err
	}

	// 2. The new version is installed beside the stable one. Nothing uses it yet, so a failure leaves nothing to undo.
	if current, err = c.withCanaryAt(current, version); err != nil {
		return spec.Procedure{}, err
	}
	candidate, _ := current.withRole(Canary)
	install := c.startPhase(current)
	install.FreesOnFailure = len(current.Shifted) == 0
	phases = append(phases, install)

	// 3. Each wave's namespaces move to it.
	for _, wave := range c.Waves {
		if problems := c.unshiftable(wave); len(problems) > 0 {
			return spec.Procedure{}, problems
		}
		current = current.shifting(wave)
		phases = append(phases, c.shiftPhase(current, wave))
	}

	// 4. It becomes stable, and everything else follows, gateways last.
	phases = append(phases, c.promotePhases(current, stable, candidate)...)

	// 5. With --retire, the old revision goes.
	procedure := c.upgradeProcedure(stable, candidate, current.swapping(candidate.Name, stable.Name, OldStable), phases)
	procedure.Move = c.move(stable, candidate)
	procedure.Problems = slices.Concat(c.gatewaysThatRoll(stable), c.failingOnCanary(candidate))
	return procedure, nil
}

// finishUpgrade is what is left once the version is stable: the rest of a promotion that was cut short, or nothing.
func (c canary) finishUpgrade(stable slot) spec.Procedure {
	old, kept := c.layout.withRole(OldStable)
	resumed := c.Resumed()
	switch {
	case kept:
		return c.upgradeProcedure(old, stable, c.layout, c.promotePhases(c.layout, old, stable))
	case resumed != nil && resumed.Phase == OldStable:
		return c.upgradeProcedure(slot{Name: resumed.From}, stable, c.layout, nil)
	}
	return spec.Procedure{
		Title: "Istio is at " + stable.Version + " already",
		Args:  []string{stable.Version}, To: stable.Name,
		Phases: []spec.Phase{{
			PhaseID:  spec.PhaseID{Command: spec.Upgrade, Name: "stragglers"},
			Restarts: spec.Selection{Applications: true, Gateways: true, Onto: stable.Name},
			End:      spec.End{Serving: serving(stable, c.Tags.Stable)},
		}},
	}
}

func (c canary) upgradeProcedure(from, to slot, promoted layout, phases []spec.Phase) spec.Procedure {
	procedure := spec.Procedure{Title: "Upgrade Istio to " + to.Version, Args: []string{to.Version}, From: from.Name, To: to.Name, Phases: phases}
	if c.Flags.Retire || len(phases) == 0 {
		from.Role = OldStable
		retire := c.retireInUpgrade(promoted, from)
		// Until the promotion is over, tags and webhooks lead to the old revision, and a plan to remove it is refused.
		old, _ := c.layout.withRole(OldStable)
		promotionIsOver := old.Name == from.Name && c.Resumed() == nil
		retire.NeedsPreviousPhase = len(phases) > 0 && !promotionIsOver
		procedure.Phases = append(procedure.Phases, retire)
	} else {
		procedure.Notes = []string{from.Name + " stays as the way back: `meshup canary rollback` returns to it, and `meshup canary retire` removes it."}
	}
	return procedure
}

// retireLeftover returns the layout without the last upgrade's old revision, and the phase that removes it.
func (c canary) retireLeftover() (layout, []spec.Phase, error) {
	old, left := c.layout.withRole(OldStable)
	if resumed := c.Resumed(); !left && resumed != nil && resumed.Phase == OldStable {
		old, left = c.halfRetired()
	}
	if !left {
		return c.layout, nil, nil
	}
	return c.layout.without(old.Name), []spec.Phase{c.retireInUpgrade(c.layout, old)}, c.stillChosen(old)
}

// halfRetired finds the revision that has left the config, but not the inventory.
func (c canary) halfRetired() (slot, bool) {
	for _, entry := range c.Inventory.Installed() {
		if _, listed := c.layout.named(revisionOf(entry)); entry.Chart == "istiod" && !listed {
			return slot{Name: revisionOf(entry), Role: OldStable}, true
		}
	}
	return slot{}, false
}

// retireInUpgrade never holds the cluster: a revision that is still in use is no reason to stay in the middle of an upgrade.
func (c canary) retireInUpgrade(current layout, going slot) spec.Phase {
	phase := c.retirePhase(current, going)
	phase.FreesOnFailure = true
	return phase
}

// failingOnCanary leaves an upgrade that was cut short to judge its own batch again.
func (c canary) failingOnCanary(candidate slot) problem.List {
	if c.Resumed() != nil {
		return nil
	}
	return c.trialOf(candidate).Errors()
}
