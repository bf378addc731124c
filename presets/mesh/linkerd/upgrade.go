package linkerd

import (
	"fmt"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/versions"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// atVersion is the edit that gives a config a version of Linkerd.
type atVersion string

// Apply implements spec.Edit.
func (version atVersion) Apply(doc *yamldoc.Doc) (*yamldoc.Doc, error) {
	if err := spec.NeedsMesh(doc, spec.Linkerd, "Linkerd"); err != nil {
		return nil, err
	}
	return doc.Set(yamldoc.P(spec.Linkerd+".version"), string(version))
}

// upgrade replaces the control plane in place, since Linkerd can run only one, and then restarts the workloads wave by wave.
func upgrade(snapshot spec.Snapshot) (spec.Procedure, error) {
	installed, _ := snapshot.Inventory.Entry(controlPlaneName)
	from, to := installed.Version, chartVersion(snapshot.Args[0])
	if resumed := snapshot.Resumed(); resumed != nil {
		from = resumed.From
	}
	if err := validVersion(to); err != nil {
		return spec.Procedure{}, problem.Problem{Object: "upgrade", Cause: err.Error(), Next: "`meshup outdated` lists the versions"}
	}
	if versions.Older(to, from) && !snapshot.Flags.AllowDowngrade {
		return spec.Procedure{}, problem.Problem{
			Object: "upgrade", Cause: fmt.Sprintf("%s is older than the installed %s", to, from),
			Next: "name a later version, or pass --allow-downgrade", Flag: problem.AllowDowngrade,
		}
	}

	phases := []spec.Phase{controlPlanePhase(spec.Upgrade, to, snapshot.Inventory)}
	for _, wave := range snapshot.Waves {
		phases = append(phases, spec.Phase{
			PhaseID:  spec.PhaseID{Command: spec.Upgrade, Name: "wave"},
			Title:    "Restart " + strings.Join(wave, ", "),
			Restarts: spec.Selection{Applications: true, Namespaces: wave},
		})
	}

	phases = append(phases, spec.Phase{
		PhaseID:  spec.PhaseID{Command: spec.Upgrade, Name: "rest"},
		Title:    "Restart the other workloads, gateways last",
		Restarts: spec.Selection{Applications: true, Gateways: true},
	})
	if from != to { // otherwise there is no earlier version to return to
		for i := range phases {
			phases[i].Undo = spec.CanaryRollback
		}
	}

	procedure := spec.Procedure{Title: "Upgrade Linkerd to " + to, Args: []string{to}, From: from, To: to, Phases: phases}
	if versions.Older(to, from) {
		procedure.Title = "Take Linkerd back to " + to
	}
	if snapshot.Flags.Retire { // no error, so that one script can serve both meshes
		procedure.Problems = problem.List{{
			Warning: true, Object: "--retire", Cause: "does nothing here: Linkerd is upgraded in place, and leaves no old revision to remove",
			Next: "leave the flag out",
		}}
	}
	if snapshot.Resumed() == nil && from != to { // one that is taken up again has been checked
		procedure.Move = &spec.Move{From: from, To: to}
	}
	return procedure, nil
}

// undoUpgrade returns to the version from which an upgrade began, and restarts whatever got the new proxy. The CRDs stay.
func undoUpgrade(inventory *record.Inventory) spec.Procedure {
	standing := inventory.Step
	failed, earlier := standing.To, standing.From
	if spec.Command(standing.Command) == spec.CanaryRollback {
		failed, earlier = standing.From, standing.To
	}
	back := controlPlanePhase(spec.CanaryRollback, earlier, inventory)
	back.Restarts = spec.Selection{Applications: true, Gateways: true, Leaving: proxyVersion(failed)}
	back.KeepGoing = true
	return spec.Procedure{Title: "Roll back to " + earlier, From: failed, To: earlier, Phases: []spec.Phase{back}, WayBack: true}
}

func controlPlanePhase(command spec.Command, version string, inventory *record.Inventory) spec.Phase {
	return spec.Phase{
		PhaseID:        spec.PhaseID{Command: command, Name: "control plane"},
		Title:          "Bring the control plane and its extensions to " + version,
		Edit:           atVersion(version),
		Writes:         installedMesh(inventory),
		AllowDowngrade: true, // whether the user allows that has been asked already
		End:            spec.End{Serving: []spec.Serving{{Version: version}}},
	}
}

// proxyVersion is the tag of a chart's images: edge-26.6.3 for 2026.6.3.
func proxyVersion(chart string) string { return "edge-" + strings.TrimPrefix(chart, "20") }

// StepBack implements spec.Mesh. Another version is an upgrade like any other, gate included.
func (mesh) StepBack(current, earlier *yamldoc.Doc, inventory *record.Inventory) (spec.Command, []string, error) {
	installed, _ := inventory.Entry(controlPlaneName)
	path := yamldoc.P(spec.Linkerd + ".version")
	wanted, named := earlier.Text(path)
	switch {
	case !named && current.Has(path):
		return "", nil, problem.Problem{
			Object: "undo", Cause: "that config names no version of Linkerd, so it does not say which to go back to",
			Next: "`helm history` shows the earlier one; go there with `meshup upgrade VERSION --allow-downgrade`",
		}
	case named && wanted != installed.Version:
		return spec.Upgrade, []string{wanted}, nil
	}
	return "", nil, nil
}

// hops lists the versions that an upgrade has to go through, after the first and with the last.
func hops(from, to string, _ *record.Inventory) []string {
	if milestonesReached(to)-milestonesReached(from) <= 1 {
		return []string{to}
	}
	return append(slices.Clone(milestones[milestonesReached(from):milestonesReached(to)-1]), to)
}
