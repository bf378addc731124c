package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"meshup/engine/apply"
	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/census"
	"meshup/presets/spec"
)

func (c *Change) listRestarts(ctx context.Context, pace restart.Pace) error {
	if c.phase.Restart == nil && c.phase.RestartLater == nil {
		return nil
	}
	stale, proxies, err := c.stale(ctx, c.hub, planned(c.Plan))
	if err == nil && proxies == nil {
		return problem.Problem{Object: "cluster " + c.Cluster.Context, Cause: "runs no mesh", Next: "run `meshup` to install one"}
	}
	stale = pick(stale, c.phase.Restart, c.phase.RestartLater)
	c.Restarts, c.LeftAlone = pace.Batches(stale), pick(stale, func(w restart.Workload) bool { return w.Skip != "" })
	return err
}

// stale lists the workloads whose proxy will be stale once planned is written.
func (c *Change) stale(ctx context.Context, hub *watch.Hub, planned []object.Object) (workloads []restart.Workload, proxies spec.Proxies, err error) {
	inventory := *c.world.Inventory
	inventory.Step = c.step
	err = observe(ctx, hub, &inventory, planned, func(live *spec.Live, mesh spec.Proxies) {
		if workloads, proxies = nil, mesh; mesh != nil {
			workloads = census.Take(live, mesh).Stale
		}
	})
	for i, w := range workloads {
		// It would fail its batch on every run, and hold the step for as long as its owner takes.
		if w.Down && !w.Underway && w.Skip == "" && c.procedure != nil && !c.phase.KeepGoing {
			workloads[i].Skip = "it was failing before this step: mend it, then run `meshup restart`"
		}
	}
	return workloads, proxies, err
}

func pick(workloads []restart.Workload, choosers ...func(restart.Workload) bool) []restart.Workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w restart.Workload) bool {
		return !slices.ContainsFunc(choosers, func(chooses func(restart.Workload) bool) bool { return chooses != nil && chooses(w) })
	})
}

// planned returns the objects that a plan writes, as they will be.
func planned(p *plan.Plan) (objects []object.Object) {
	for _, step := range p.Steps {
		for _, change := range step.All() {
			if change.Wanted != nil && change.Op.Writes() {
				objects = append(objects, change.Outcome())
			}
		}
	}
	return objects
}

// restart goes by the cluster as it is now. Pods may have come and gone since the preview.
func (r *run) restart(ctx context.Context, c *Change) ([]event.Outcome, error) {
	hub := watch.NewWideHub(ctx, c.world.Cluster)
	stale, proxies, err := c.stale(ctx, hub, nil)
	if err != nil || proxies == nil {
		return nil, err
	}
	stale = pick(stale, c.phase.Restart)
	runner := &restart.Runner{
		Pace: r.Pace, Cluster: c.world.Cluster, Hub: hub, Masker: c.Plan.Masker, Emit: r.emit,
		Timeout: cmp.Or(r.Timeout, apply.DefaultTimeout), Running: proxies.Running, KeepGoing: c.phase.KeepGoing,
	}
	outcomes := runner.Run(ctx, stale)
	r.result.add(outcomes...)
	for _, w := range stale {
		if w.Skip != "" && !slices.ContainsFunc(r.result.LeftAlone, func(other restart.Workload) bool { return other.Ref == w.Ref }) {
			r.result.LeftAlone = append(r.result.LeftAlone, w)
		}
	}
	return outcomes, nil
}

// offerRestart looks for pods that an apply has left on an old proxy, or on none.
func (r *run) offerRestart(ctx context.Context, c *Change) {
	touchesMesh := func(step *plan.Step) bool {
		relabels := slices.ContainsFunc(step.Direct, func(change *plan.Change) bool { return change.Ref.Kind == "Namespace" && change.Op == plan.Update })
		return (step.Action == plan.Upgrade || relabels) && slices.ContainsFunc(presets.All, func(d spec.Definition) bool { return d.Mesh != nil && d.Key == step.Owner })
	}
	if c.Intent.Config == nil || !slices.ContainsFunc(c.Plan.Steps, touchesMesh) {
		return
	}
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	stale, _, _ := c.stale(ctx, watch.NewWideHub(ctx, c.world.Cluster), nil) // without the right to look, there is no offer
	if stale = pick(stale, func(w restart.Workload) bool { return w.To != "" && w.Skip == "" }); len(stale) > 0 {
		r.result.Offer = new(Restart(nil))
		r.result.Notes = append(r.result.Notes, fmt.Sprintf("This left %s without the current proxy, which `meshup restart` mends", text.Count(len(stale), "workload")))
	}
}
