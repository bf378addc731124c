package istio

import (
	"slices"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

// canary is a snapshot as the canary's steps read it. Each step has a file of its own.
type canary struct {
	spec.Snapshot
	*Settings
	// layout is the revisions and the shifts as they were last applied.
	layout layout
}

// Procedure implements spec.Mesh.
func (mesh) Procedure(snapshot spec.Snapshot) (spec.Procedure, error) {
	if snapshot.Command.Rotates() {
		return spec.Procedure{}, problem.Problem{
			Object: string(snapshot.Command), Cause: "is for Linkerd, and this cluster runs Istio", Next: "`meshup certs` says how to renew Istio's",
		}
	}
	c, err := readCanary(snapshot)
	if err != nil {
		return spec.Procedure{}, err
	}

	switch snapshot.Command {
	case spec.CanaryStart:
		return c.start(snapshot.Args[0])
	case spec.CanaryShift:
		return c.shift(snapshot.Args)
	case spec.CanaryPromote:
		return c.promote()
	case spec.Upgrade:
		return c.upgrade(snapshot.Args[0])
	case spec.CanaryRollback:
		return c.rollback()
	}
	return c.retire()
}

func readCanary(snapshot spec.Snapshot) (canary, error) {
	c := canary{Snapshot: snapshot, Settings: Read(snapshot.Config)}
	if _, serving := snapshot.Inventory.Entry(tagName(c.Tags.Stable)); !serving {
		return c, refusal("meshup has not finished installing Istio here", "run `meshup apply` first, after `meshup import` if something else installed it")
	}
	if c.Mode == "" && runsAmbient(snapshot.Inventory) {
		c.Mode = ambient
	}
	c.layout = layoutOf(snapshot.Config, snapshot.Inventory)
	return c, nil
}

func refusal(cause, next string) problem.Problem {
	return problem.Problem{Object: "canary", Cause: cause, Next: next}
}

var errNoCanary = refusal("there is no canary revision", "start one with `meshup canary start VERSION`")

// unfit says why pods must not be sent to the canary, or nil.
func (c canary) unfit(candidate slot) error {
	again := "run `meshup canary start " + candidate.Version + "` again"
	plane, runs := c.ControlPlane(candidate.Name)
	switch {
	case !runs:
		return refusal("revision "+candidate.Name+" is not installed", again)
	case plane.Fault != "":
		fault := refusal("revision "+candidate.Name+" is unhealthy", "fix it and run `meshup apply`, or abandon it with `meshup canary retire`")
		fault.Evidence = []string{plane.Fault}
		return fault
	case !slices.Contains(plane.Tags, c.Tags.Canary):
		return refusal("tag "+c.Tags.Canary+" does not point to "+candidate.Name+" yet", again)
	}
	return nil
}

// serving is the promise that a revision runs, with a tag.
func serving(revision slot, tag string) []spec.Serving {
	return []spec.Serving{{Name: revision.Name, Version: revision.Version, Tags: []string{tag}}}
}

// unshifted is the promise that every shifted namespace has left the canary's tag.
func (c canary) unshifted(current layout) map[string]string {
	left := map[string]string{}
	for _, name := range current.Shifted {
		left[name] = c.Tags.Canary
	}
	for _, o := range recallOriginals(spec.Recall(c.Inventory, spec.Istio)) {
		switch {
		case o.Ref.Kind != "Namespace":
		case o.Revision == c.Tags.Canary: // its owner had put it there
			delete(left, o.Ref.Name)
		default:
			left[o.Ref.Name] = c.Tags.Canary
		}
	}
	return left
}

// uninstalled names what the config has, but the user has since uninstalled. Only an apply brings it back.
func (c canary) uninstalled() []string {
	optional := c.gatewayNames()
	if c.MTLS != "" {
		optional = append(optional, mtlsName)
	}
	return slices.DeleteFunc(optional, func(name string) bool {
		_, installed := c.Inventory.Entry(name)
		return installed
	})
}

// notWithTags names the components that stay as they are while the stable tag moves.
func (c canary) notWithTags() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.gatewayNames(), c.uninstalled()))))
}

// gatewayPhases moves each gateway in a phase of its own, since a new chart version rolls its pods at once.
// The last restarts the gateways that no chart of meshup's has moved.
func (c canary) gatewayPhases(command spec.Command, moving spec.Selection) (phases []spec.Phase) {
	id := spec.PhaseID{Command: command, Name: "gateways"}
	uninstalled := c.uninstalled()
	for _, name := range c.gatewayNames() {
		if slices.Contains(uninstalled, name) {
			continue
		}
		phases = append(phases, spec.Phase{PhaseID: id, Title: "Move the gateway " + name, Writes: spec.Scope{Named: []string{name}}, AllowDowngrade: true})
	}
	moving.Applications, moving.Gateways = false, true
	return append(phases, spec.Phase{PhaseID: id, Title: "Restart any other gateway, one at a time", Restarts: moving})
}
