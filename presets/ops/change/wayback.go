package change

import (
	"cmp"
	"context"

	"meshup/engine/event"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// stopShort puts in the result the ways on from a phase that failed.
func (r *run) stopShort(phase spec.Phase) {
	if r.job.isStep() && !phase.FreesOnFailure {
		r.result.Resume = r.job.record.Resume()
	}
	if phase.Undo != "" {
		r.result.Undo = new(r.job.wayBack(phase.Undo))
	}
	if r.job.Applies() && !r.job.Flags.RollbackOnFailure {
		r.result.Undo = failedUpgrades(r.first, r.result.Outcomes)
	}
}

// failedUpgrades is the intent to return the releases whose upgrade failed to their last good revision, or nil if there are none.
func failedUpgrades(phase *Phase, outcomes []event.Outcome) *Intent {
	var names []string
	for _, outcome := range outcomes {
		if step := phase.Plan.Step(outcome.Name); outcome.State == event.Failed && step != nil && step.CanGoBack() {
			names = append(names, outcome.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return &Intent{Command: spec.RollBack, Args: names}
}

// freeIfDue clears the step's record when a phase that leaves nothing half done is refused at its turn.
func (r *run) freeIfDue(ctx context.Context, phase spec.Phase) error {
	if !phase.FreesOnFailure || ctx.Err() != nil {
		return nil
	}
	cluster := r.first.from.Cluster
	inventory, err := record.ReadInventory(ctx, cluster)
	if err != nil {
		return err
	}
	inventory.Step = nil
	return record.Save(ctx, cluster, inventory.Object())
}

// goBackIfAsked undoes a step that failed, under the same lock, so that nobody can get in between.
func (r *run) goBackIfAsked(ctx, held context.Context) {
	undo := r.result.Undo
	asked := r.job.Flags.RollbackOnFailure || r.job.Command == spec.Upgrade // an upgrade always goes back
	if undo == nil || !asked || held.Err() != nil {
		return
	}
	r.notice("%s failed; going back", r.job.Command)

	file, _ := r.reloadFile() // a file that cannot be read must not block the way back
	c, err := r.Plan(held, r.first.from.Cluster, *undo, file, Observer{})
	if err == nil {
		err = c.Err()
	}
	if err != nil {
		r.result.WayBack = &Result{Command: undo.Command, Cluster: r.result.Cluster, Problems: problem.From(Clean(ctx, err))}
		return
	}

	c.job.record.Undoing = r.job.record.Command
	back := r.newRun(c, r.emit)
	back.conclude(ctx, back.carryOut(held))
	r.result.WayBack, r.result.Undo, r.result.Resume = back.result, nil, ""
	r.stored = cmp.Or(back.stored, r.stored)
}

func (r *run) reloadFile() (*config.Config, error) {
	if r.job.file == nil {
		return nil, nil
	}
	return config.Load(r.job.file.Path)
}

// resumesWayBack reports an upgrade that is run again after it had failed, and was cut short on its way back.
func resumesWayBack(intent Intent, step *record.Step) bool {
	return intent.Command == spec.Upgrade && step != nil && spec.Command(step.Undoing) == spec.Upgrade
}

// afterWayBack is the result of a command that only finished going back from its own earlier failure.
func afterWayBack(asked Intent, back *Result) *Result {
	return &Result{Command: asked.Command, Cluster: back.Cluster, Interrupted: back.Interrupted, Took: back.Took, WayBack: back, Problems: problem.List{{
		Object: asked.String(), Cause: "had failed in an earlier run, which was cut short on its way back",
		Next: "that run's log has the cause; running the command once more tries the upgrade again",
	}}}
}
