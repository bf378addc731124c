package change

import (
	"cmp"
	"context"
	"slices"

	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/presets/spec"
)

// mostProbes bounds the workloads whose counters are read before an upgrade begins.
const mostProbes = 40

// waves returns the namespaces that an upgrade moves first: those of the config, or else a small one that has traffic.
// It also finds out whether the gate would be blind.
func (j job) waves(ctx context.Context, now state, live spec.Live, observed spec.Observed) ([][]string, problem.List) {
	waves, problems := existingWaves(j.rollout.waves, observed)
	candidates := smallestFirst(observed)
	if len(candidates) == 0 {
		return waves, problems
	}

	first := candidates[0].Namespace
	if g := j.gate(ctx, now, live); g != nil {
		var failure error
		readable := false
		for _, w := range candidates[:min(len(candidates), mostProbes)] {
			busy, err := g.Busy(ctx, restart.PodsOf(live.Hub, w))
			failure, readable = cmp.Or(failure, err), readable || err == nil
			if busy {
				first = w.Namespace
			}
			if busy || readable && len(waves) > 0 {
				break
			}
		}
		if !readable {
			problems = append(problems, problem.Problem{
				Object: "the traffic gate", Cause: "cannot read any proxy's counters, so the upgrade would run blind", Evidence: []string{failure.Error()},
				Next: "get the right to forward ports to the meshed pods, or judge by ready pods alone with --gate readiness", Flag: problem.GateReadiness,
			})
		}
	}

	if len(waves) == 0 {
		waves = [][]string{{first}}
	}
	return waves, problems
}

// existingWaves leaves out the namespaces that this cluster lacks: one config may serve several clusters.
func existingWaves(configured [][]string, observed spec.Observed) (waves [][]string, warnings problem.List) {
	for _, wave := range configured {
		var existing []string
		for _, name := range wave {
			if _, exists := observed.Follows[name]; exists {
				existing = append(existing, name)
				continue
			}
			warnings = append(warnings, problem.Problem{
				Warning: true, Object: "rollout.waves", Cause: "names the namespace " + name + ", which this cluster lacks", Next: "check its spelling",
			})
		}
		if len(existing) > 0 {
			waves = append(waves, existing)
		}
	}
	return waves, warnings
}

// smallestFirst lists the applications and waypoints that could go in a first wave, by how few pods their namespace has.
func smallestFirst(observed spec.Observed) []restart.Workload {
	pods := map[string]int{}
	for _, w := range observed.Workloads {
		pods[w.Namespace] += w.Pods
	}
	candidates := slices.DeleteFunc(slices.Clone(observed.Workloads), func(w restart.Workload) bool {
		follows := observed.Follows[w.Namespace]
		plane, namesRevision := observed.ControlPlane(follows)
		pinnedByOwner := namesRevision && !slices.Contains(plane.Tags, follows) && follows != "default"
		restartable := w.Pods > 0 && w.Skip == "" && w.Failure == "" && w.From.InPod()
		isWaypoint := follows == string(proxy.Ambient) && w.RollsItself && w.ByTag // all that a shift moves in such a namespace
		goesLast := w.Gateway && !isWaypoint
		return !restartable || goesLast || w.ControlPlane || follows == "" || pinnedByOwner
	})
	slices.SortStableFunc(candidates, func(a, b restart.Workload) int { return cmp.Compare(pods[a.Namespace], pods[b.Namespace]) })
	return candidates
}
