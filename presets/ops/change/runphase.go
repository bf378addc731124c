package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"meshup/engine/apply"
	"meshup/engine/event"
	"meshup/engine/lock"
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

// runPhase is the story of one phase: record it, apply it, restart, observe its end, and record how it went.
// passed says whether the next phase may begin.
func (r *run) runPhase(ctx context.Context, phase *Phase) (passed bool, err error) {
	records := newRecorder(r.job, phase)
	if err := records.begin(ctx); err != nil {
		return false, err
	}

	outcomes := r.apply(ctx, phase)
	records.applied(outcomes)
	passed = succeeded(outcomes)

	if passed && r.job.mesh.Mesh != nil {
		passed, err = r.moveProxies(ctx, phase, records)
	}
	if errors.Is(context.Cause(ctx), lock.ErrLost) {
		return false, lock.ErrLost
	}

	interrupted := ctx.Err() != nil
	passed = passed && err == nil && !interrupted
	isLast := phase.index == len(r.job.procedure.Phases)-1
	stepIsOver := passed && isLast || !passed && phase.FreesOnFailure && !interrupted
	return passed, cmp.Or(err, records.end(ctx, outcomes, stepIsOver))
}

func (r *run) apply(ctx context.Context, phase *Phase) []event.Outcome {
	runner := &apply.Runner{Planner: phase.planner, Hub: r.hub, Emit: r.emit, Timeout: r.Timeout}
	if r.job.isStep() {
		runner.OnlyNeeded, runner.Emit = true, r.withoutIdle(phase.Plan)
	} else {
		runner.RollbackOnFailure = r.job.Flags.RollbackOnFailure
	}
	outcomes := runner.Run(ctx, phase.Plan)

	for _, outcome := range outcomes {
		idleInStep := r.job.isStep() && outcome.State == event.Unchanged
		if !idleInStep {
			r.result.add(outcome)
		}
	}
	if !r.job.isStep() {
		r.result.Notes = append(r.result.Notes, notesOf(phase.Plan, outcomes)...)
	}
	return outcomes
}

// withoutIdle drops the events of a step's unchanged components: each phase would repeat them.
func (r *run) withoutIdle(p *plan.Plan) event.Sink {
	return func(e event.Event) {
		step := p.Step(e.Component)
		idle := step != nil && !step.Writes() && e.Type == event.Progress && e.State != event.Failed
		if !idle {
			r.emit(e)
		}
	}
}

// moveProxies restarts the phase's workloads, and then looks whether the cluster is as the phase promised.
func (r *run) moveProxies(ctx context.Context, phase *Phase, records *recorder) (passed bool, err error) {
	tried, healthy, err := r.restart(ctx, phase, records)
	if err != nil || !healthy && !phase.KeepGoing || ctx.Err() != nil {
		return false, err
	}
	unmet, err := r.awaitEnd(ctx, phase, tried)
	r.result.Problems = append(r.result.Problems, unmet...)
	// On the way back, what is broken for its own reasons must not keep the cluster locked to the step.
	return len(unmet) == 0 || phase.KeepGoing, err
}

// restart goes by the cluster as it is now, and looks again after each round: workloads may have come since the preview.
func (r *run) restart(ctx context.Context, phase *Phase, records *recorder) (tried []restart.Workload, healthy bool, err error) {
	if !r.job.Command.MovesProxies() {
		return nil, true, nil
	}
	healthy = true
	for ctx.Err() == nil && (healthy || phase.KeepGoing) {
		live := spec.Live{Hub: r.hub, Inventory: records.inventory(), Planned: phase.written()}
		observed, err := r.job.observe(ctx, live)
		if err != nil {
			return nil, false, err
		}
		records.forgetAllBut(observed.Workloads)

		untried := slices.DeleteFunc(observed.Workloads, func(w restart.Workload) bool { return has(tried, w.Ref) })
		chosen, exceptions, err := r.job.choose(ctx, live, phase, untried)
		r.result.Exceptions.add(exceptions)
		tried = slices.Concat(tried, chosen, exceptions.LeftAlone)
		if err != nil || len(chosen) == 0 {
			return tried, healthy, err
		}

		passed, err := r.roll(ctx, live, phase, chosen, records)
		if err != nil {
			return tried, false, err
		}
		healthy = healthy && passed
	}
	return tried, healthy, nil
}

func (r *run) roll(ctx context.Context, live spec.Live, phase *Phase, chosen []restart.Workload, records *recorder) (healthy bool, err error) {
	proxies := r.job.mesh.Mesh.Observe(&live)
	if proxies == nil {
		return false, problem.Problem{Object: r.job.mesh.Title, Cause: "its control plane has gone", Next: "run `meshup status` to see what is left"}
	}
	runner := &restart.Runner{
		Pace: r.job.Flags.Pace, Policy: r.job.policy(phase), KeepGoing: phase.KeepGoing,
		Cluster: phase.from.Cluster, Hub: r.hub, Masker: r.job.masker, Emit: r.emit,
		Timeout: r.timeout(), Running: proxies.Running,
		Remember: func(ctx context.Context, unproven []restart.Workload) error {
			return records.proving(ctx, chosen, unproven)
		},
	}
	results, err := runner.Run(ctx, chosen)

	healthy = true
	for _, result := range results {
		if result.Skip != "" {
			r.result.Exceptions.add(Exceptions{LeftAlone: []restart.Workload{result.Workload}})
			continue
		}
		r.result.add(result.Outcome)
		healthy = healthy && result.Outcome.State.Succeeded()
	}
	return healthy, err
}

func (r *run) timeout() time.Duration { return cmp.Or(r.Timeout, apply.DefaultTimeout) }

// endPatience is how long the watches are given to show an end state that the writes have already reached.
const endPatience = 5 * time.Second

// awaitEnd returns what is not as the phase promised. It reads only what runs: nothing that was planned, and no record.
func (r *run) awaitEnd(ctx context.Context, phase *Phase, tried []restart.Workload) (unmet problem.List, err error) {
	began := time.Now()
	err = r.hub.Until(ctx, func() (bool, time.Duration, error) {
		observed, err := r.job.observe(ctx, spec.Live{Hub: r.hub, Inventory: phase.from.Inventory})
		if err != nil {
			return false, 0, err
		}
		unmet = r.job.Flags.Overrule(phase.End.Unmet(observed), false).Errors()
		unmet = append(unmet, r.stillStale(phase, observed.Workloads, tried)...)

		patience := endPatience
		if observed.Trust.Stopping > 0 {
			patience = r.timeout()
		}
		return len(unmet) == 0 || time.Since(began) > patience, time.Second, nil
	})
	return unmet, err
}

// stillStale finds the workloads that should be on their new proxy by now, and for which the result has no excuse.
func (r *run) stillStale(phase *Phase, workloads, tried []restart.Workload) problem.List {
	var rows []string
	for _, w := range workloads {
		excused := has(r.result.LeftAlone, w.Ref) || r.result.failed(w.Row())
		promised := has(tried, w.Ref) || phase.Restarts.Picks(w) && w.Skip == ""
		if w.Stale && promised && !excused {
			rows = append(rows, w.Row()+": "+w.Move())
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return problem.List{{
		Object: text.Count(len(rows), "workload"), Cause: "still on another proxy than new pods get", Evidence: problem.Some(rows),
		Next: "run the same command again; if they stay, find what holds their old pods",
	}}
}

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
		r.result.Notes = append(r.result.Notes, fmt.Sprintf("This left %s without the current proxy, which `meshup restart` mends", text.Count(stale, "workload")))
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
	ofMesh := slices.ContainsFunc(presets.All, func(d spec.Definition) bool { return d.Mesh != nil && d.Key == step.Owner })
	relabels := slices.ContainsFunc(step.Direct, func(c *plan.Change) bool { return c.Ref == object.Namespace(c.Ref.Name) && c.Op == plan.Update })
	return ofMesh && (step.Action == plan.Upgrade || relabels)
}
