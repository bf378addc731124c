package change

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"meshup/engine/kube"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/text"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// Plan works out what an intent would do, and writes nothing. file is the user's config file, or nil.
// The error is for what leaves no plan to show: a bad config, or a step that is refused.
func (d *Driver) Plan(ctx context.Context, cluster *kube.Cluster, intent Intent, file *config.Config, observer Observer) (*Change, error) {
	watching := startWatches(ctx, cluster, intent.Command)
	defer watching.leave(observer.RunsAtOnce)
	hub := watching.Hub
	ctx, stopReading := context.WithCancel(ctx)
	defer stopReading()

	now, err := readState(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if observer.Connected != nil {
		observer.Connected(Describe(now.World))
	}

	if observer.RunsAtOnce && intent.Applies() {
		observer = observer.alsoListing(func(names []string) { watching.expectReadiness(ctx, now.Inventory, names) })
	}

	asked := intent
	if resumesWayBack(intent, now.Inventory.Step) {
		intent = intent.wayBack(spec.CanaryRollback)
	}

	// An apply is still planned while a step stands, so that the user can see what it would do afterwards.
	blocked := blockedByStep(intent, now)
	if len(blocked) > 0 && !intent.Applies() {
		return nil, blocked
	}

	j, err := draft(ctx, intent, file, now, hub)
	if err != nil {
		return nil, err
	}
	phases, err := d.planPhases(ctx, j, now, observer)
	if err != nil {
		return nil, append(blocked, problem.From(err)...)
	}
	foreseen, err := j.foresee(ctx, hub, phases)
	if err != nil {
		return nil, err
	}

	c := &Change{
		Intent: intent, Title: j.procedure.Title, Cluster: Describe(now.World),
		Phases: phases, Plan: overview(phases, j.masker),
		job: j, asked: asked, watches: watching,
	}
	c.Plan.Problems = c.runChecks(ctx, now, blocked, foreseen)
	if intent.Reviewed != nil {
		c.Plan.Problems = append(c.Plan.Problems, intent.Reviewed.differences(c)...)
	}
	return c, context.Cause(ctx)
}

// alsoListing returns an observer that tells listed of the components' names first.
func (o Observer) alsoListing(listed func(names []string)) Observer {
	next := o.Listed
	o.Listed = func(names []string) {
		listed(names)
		if next != nil {
			next(names)
		}
	}
	return o
}

// planPhases fetches, renders and compares every phase against the cluster as it is now, so that none can fail on a chart halfway through.
func (d *Driver) planPhases(ctx context.Context, j job, now state, observer Observer) ([]*Phase, error) {
	phases := make([]*Phase, len(j.procedure.Phases))
	var group errgroup.Group
	for i, written := range j.procedure.Phases {
		if written.NeedsPreviousPhase {
			phases[i] = &Phase{Phase: written, Plan: &plan.Plan{Masker: j.masker}}
			continue
		}
		var listener Observer
		if i == 0 {
			listener = observer
		}
		group.Go(func() (err error) {
			phases[i], err = d.planPhase(ctx, j, now, i, 0, listener)
			return err
		})
	}
	return phases, group.Wait()
}

// overview merges the phases' plans. One that only repeats a component gives just its problems.
func overview(phases []*Phase, masker *text.Masker) *plan.Plan {
	merged := *phases[0].Plan
	merged.Masker, merged.Steps, merged.Problems = masker, nil, nil
	for _, phase := range phases {
		merged.Problems = append(merged.Problems, phase.Plan.Problems...)
		for _, step := range phase.Plan.Steps {
			at := slices.IndexFunc(merged.Steps, func(shown *plan.Step) bool { return shown.Name == step.Name })
			if at < 0 {
				merged.Steps = append(merged.Steps, step)
				continue
			}
			hidden := step
			if step.Writes() && !merged.Steps[at].Writes() {
				hidden, merged.Steps[at] = merged.Steps[at], step
			}
			merged.Problems = append(merged.Problems, hidden.Problems...)
		}
	}
	return &merged
}
