package change

import (
	"cmp"
	"context"
	"slices"
	"time"

	"meshup/engine/apply"
	"meshup/engine/event"
	"meshup/engine/ledger"
	"meshup/engine/lock"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/presets/spec"
)

// runPhase is the story of one phase: record it, apply it, restart, observe its end, and record how it went.
// passed says whether the next phase may begin.
func (r *run) runPhase(ctx context.Context, phase *Phase) (passed bool, err error) {
	records := newRecorder(r.job, phase)
	defer func() {
		r.stored = cmp.Or(records.stored, r.stored)
		r.erased = records.erased
	}()

	rolling := r.readBaselines(ctx, phase)
	if err := records.begin(ctx, rolling); err != nil {
		return false, err
	}

	outcomes := r.apply(ctx, phase)
	records.applied(outcomes)
	passed = succeeded(outcomes)

	if passed && r.job.mesh.Mesh != nil {
		passed, err = r.moveProxies(ctx, phase, records)
	}
	if lostLock(ctx) {
		return false, lock.ErrLost
	}

	interrupted := ctx.Err() != nil
	passed = passed && err == nil && !interrupted
	isLast := phase.index == len(r.job.procedure.Phases)-1
	finished := passed && isLast
	failedCleanly := !passed && phase.FreesOnFailure && !interrupted
	recordErr := records.end(ctx, outcomes, finished || failedCleanly)
	return passed, cmp.Or(err, recordErr)
}

// readBaselines reads the traffic of the workloads that the phase's writes will set rolling, while they still have their old pods.
func (r *run) readBaselines(ctx context.Context, phase *Phase) []restart.Workload {
	rolling := slices.DeleteFunc(slices.Concat(phase.Batches...), func(w restart.Workload) bool {
		recorded := slices.ContainsFunc(phase.from.Inventory.Unproven, func(u record.Unproven) bool { return u.Ref == w.Ref })
		return recorded || !w.RollsUnasked()
	})
	if len(rolling) == 0 {
		return nil
	}
	ctx, closeTunnels := context.WithCancel(ctx)
	defer closeTunnels()
	live := spec.Live{Hub: r.hub, Inventory: phase.from.Inventory}
	if _, err := r.job.observe(ctx, live); err != nil { // it waits for the pods; the restarts will meet the same error
		return rolling
	}
	awaitBaselines := restart.ReadBaselines(ctx, r.job.gate(ctx, phase.from, live), r.hub, rolling)
	return awaitBaselines()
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
	mayGoOn := healthy || phase.KeepGoing
	if err != nil || ctx.Err() != nil || !mayGoOn {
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
		if r.unlocked {
			return tried, false, ErrStale
		}

		passed, err := r.roll(ctx, live, phase, phase.asPlanned(chosen), records)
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
	// The plan knows only its own components' secrets. Pods and the gate's command can print any other's.
	r.learnSecrets.Do(func() { ledger.LearnSecrets(ctx, phase.from.Cluster, r.unplanned, r.job.masker) })

	ctx, closeTunnels := context.WithCancel(ctx)
	defer closeTunnels()
	runner := &restart.Runner{
		Gate: r.job.gate(ctx, phase.from, live), Check: r.check(),
		Pace: r.job.rollout.Pace, Policy: r.job.policy(phase), KeepGoing: phase.KeepGoing,
		Cluster: phase.from.Cluster, Hub: r.hub, Masker: r.job.masker, Emit: r.emit,
		Timeout: r.timeout(), Running: proxies.Running,
		Remember: func(ctx context.Context, unproven []restart.Workload) error {
			return records.proving(ctx, chosen, unproven)
		},
	}
	results, err := runner.Run(ctx, chosen)

	healthy = true
	for _, result := range results {
		r.result.addRestart(result)
		if result.Outcome.State == event.Done {
			r.restarted = append(r.restarted, result.Workload)
		}
		healthy = healthy && result.Outcome.State.Succeeded()
	}
	return healthy, err
}

func (r *run) timeout() time.Duration { return cmp.Or(r.Timeout, apply.DefaultTimeout) }
