package change

import (
	"context"
	"fmt"
	"slices"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/census"
	"meshup/presets/spec"
)

// offerRestart looks for pods that an apply has left on an old proxy, or on none.
func (r *run) offerRestart(ctx context.Context) {
	if !r.job.Applies() || !slices.ContainsFunc(r.first.Plan.Steps, changesProxies) {
		return
	}
	stale := 0
	from := spec.Live{Hub: watch.NewWideHub(ctx, r.first.from.Cluster), Inventory: r.first.from.Inventory}
	err := Look(ctx, from, func(live *spec.Live) {
		stale = 0
		if _, proxies := presets.Observe(live); proxies != nil {
			stale = countRestartable(census.Take(live, proxies).Workloads)
		}
	})
	if err == nil && stale > 0 { // without the right to look, there is no offer
		r.result.Offer = &Intent{Command: spec.Restart}
		note := fmt.Sprintf("This left %s without the current proxy, which `meshup restart` mends", text.Count(stale, "workload"))
		r.result.Notes = append(r.result.Notes, note)
	}
}

func countRestartable(workloads []restart.Workload) (stale int) {
	for _, w := range workloads {
		if w.Stale && w.To.InPod() && w.Skip == "" && !w.RollsItself {
			stale++
		}
	}
	return stale
}

// changesProxies reports whether a step upgrades a part of a mesh, or changes which namespaces are in it.
func changesProxies(step *plan.Step) bool {
	relabels := slices.ContainsFunc(step.Direct, func(c *plan.Change) bool { return c.Ref == object.Namespace(c.Ref.Name) && c.Op == plan.Update })
	return ofMesh(step) && (step.Action == plan.Upgrade || relabels)
}

func ofMesh(step *plan.Step) bool {
	return slices.ContainsFunc(presets.All, func(d spec.Definition) bool { return d.Mesh != nil && d.Key == step.Owner })
}
