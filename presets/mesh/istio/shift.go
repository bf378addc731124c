package istio

import (
	"fmt"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

// shift has namespaces follow the canary's tag, and restarts their workloads.
func (c canary) shift(namespaces []string) (spec.Procedure, error) {
	stable, _ := c.layout.withRole(Stable)
	candidate, started := c.layout.withRole(Canary)
	if !started {
		return spec.Procedure{}, errNoCanary
	}
	if err := c.unfit(candidate); err != nil {
		return spec.Procedure{}, err
	}
	if resumed := c.Resumed(); resumed != nil {
		namespaces = slices.Concat(namespaces, resumed.Args)
	}
	namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces)))
	if problems := c.unshiftable(namespaces); len(problems) > 0 {
		return spec.Procedure{}, problems
	}

	phase := c.shiftPhase(c.layout.shifting(namespaces), namespaces)
	return spec.Procedure{
		Title: phase.Title,
		Args:  namespaces, From: stable.Name, To: candidate.Name,
		Phases: []spec.Phase{phase},
		Notes:  []string{"When it has proved itself, run `meshup canary promote`; `meshup canary rollback` goes back."},
	}, nil
}

func (c canary) shiftPhase(shifted layout, namespaces []string) spec.Phase {
	candidate, _ := shifted.withRole(Canary)
	following := map[string]string{}
	for _, name := range namespaces {
		if c.Follows[name] != ambient { // there only the waypoints are labelled
			following[name] = c.Tags.Canary
		}
	}
	return spec.Phase{
		PhaseID:  spec.PhaseID{Command: spec.CanaryShift, Name: "shift"},
		Title:    fmt.Sprintf("Shift %s to %s", strings.Join(namespaces, ", "), candidate.Version),
		Edit:     shifted,
		Writes:   spec.Scope{Named: []string{namespacesName}},
		Restarts: spec.Selection{Applications: true, Gateways: true, Namespaces: namespaces, Onto: candidate.Name},
		End:      spec.End{Follow: following},
		Undo:     spec.CanaryRollback,
	}
}

func (c canary) unshiftable(names []string) (problems problem.List) {
	for _, name := range names {
		refused := problem.Problem{Object: "Namespace " + name}
		follows, exists := c.Follows[name]
		switch {
		case !exists:
			refused.Cause, refused.Next = "does not exist", "`meshup status` lists the meshed namespaces"
		case slices.Contains(c.gatewayNamespaces(), name):
			refused.Cause = "holds a gateway, which moves last, at promote"
			refused.Next = "to move it sooner, give that gateway `role: canary` and apply"
		case follows == "":
			refused.Cause = "is not in the mesh, so there is nothing to shift"
			refused.Next = "add it to istio.inject and run `meshup apply`, or leave it out"
		default:
			continue
		}
		problems = append(problems, refused)
	}
	return problems
}
