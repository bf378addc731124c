package istio

import (
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

// start installs a version as the canary, with the stable revision's own settings. No workload is touched.
func (c canary) start(version string) (spec.Procedure, error) {
	version = strings.TrimPrefix(version, "v")
	if old, promoted := c.layout.withRole(OldStable); promoted {
		return spec.Procedure{}, refusal("the last upgrade is not finished: "+old.Name+" is still old-stable", "run `meshup canary retire` first")
	}
	if candidate, started := c.layout.withRole(Canary); started && c.Resumed() == nil && c.unfit(candidate) == nil {
		return spec.Procedure{}, alreadyCanary(candidate)
	}
	started, err := c.withCanaryAt(c.layout, version)
	if err != nil {
		return spec.Procedure{}, err
	}

	stable, _ := started.withRole(Stable)
	candidate, _ := started.withRole(Canary)
	install := c.startPhase(started)
	install.FreesOnFailure = true
	return spec.Procedure{
		Title: fmt.Sprintf("Start a canary: %s beside %s", version, stable.Version),
		Args:  []string{version}, From: stable.Name, To: candidate.Name,
		Move:   c.move(stable, candidate),
		Phases: []spec.Phase{install},
		Notes:  []string{"Try it on a namespace with `meshup canary shift NAMESPACE`."},
	}, nil
}

func (c canary) startPhase(started layout) spec.Phase {
	candidate, _ := started.withRole(Canary)
	return spec.Phase{
		PhaseID: spec.PhaseID{Command: spec.CanaryStart, Name: "install"},
		Title:   "Install " + candidate.Version + " as the canary",
		Edit:    started,
		Writes:  spec.Scope{Named: []string{baseName, gatewayapi.Name, istiodName(candidate.Name), tagName(c.Tags.Canary)}},
		End:     spec.End{Serving: serving(candidate, c.Tags.Canary)},
	}
}

func alreadyCanary(candidate slot) error {
	return refusal(candidate.Name+" is already the canary", "promote it, or abandon it with `meshup canary retire`")
}

// withCanaryAt adds a canary to a layout, if Istio supports that upgrade. A canary that has the version already is taken up again.
func (c canary) withCanaryAt(current layout, version string) (layout, error) {
	if _, err := semver.StrictNewVersion(version); err != nil {
		return current, refusal(fmt.Sprintf("%q is not a full version", version), "write all three numbers, such as "+fullVersion(version))
	}
	stable, _ := current.withRole(Stable)
	candidate, started := current.withRole(Canary)
	_, taken := current.named(nameFor(version))
	widest := widestHop(c.Mode == ambient)

	switch {
	case started && candidate.Version == version:
		return current, nil
	case started:
		return current, alreadyCanary(candidate)
	case version == stable.Version || taken:
		return current, refusal(version+" is already installed", "name another version")
	case versions.Older(version, stable.Version) && !c.Flags.AllowDowngrade:
		older := refusal(fmt.Sprintf("%s is older than the stable %s", version, stable.Version), "name a later version, or pass --allow-downgrade")
		older.Flag = problem.AllowDowngrade
		return current, older
	case versions.MinorsBetween(stable.Version, version) > widest:
		return current, refusal(fmt.Sprintf("Istio does not support going from %s to %s in one upgrade", stable.Version, version),
			goInHops(stable.Version, version, widest))
	}
	return current.withCanary(version)
}
