package change

import (
	"context"
	"slices"
	"time"

	"meshup/engine/event"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/presets/spec"
)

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
		r.leaveUndoneAlone(observed.Workloads)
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

// leaveUndoneAlone takes back the verdict on a workload whose owner was slow to undo its restart.
func (r *run) leaveUndoneAlone(workloads []restart.Workload) {
	for _, restarted := range r.restarted {
		at := slices.IndexFunc(workloads, func(w restart.Workload) bool { return w.Ref == restarted.Ref })
		if at < 0 || !workloads[at].Stale || !restarted.Undone(r.hub) {
			continue
		}
		restarted.Skip = restart.OwnerUndoesRestarts
		r.result.Outcomes = slices.DeleteFunc(r.result.Outcomes, func(o event.Outcome) bool { return o.Name == restarted.Row() })
		r.result.addRestart(restart.Result{Workload: restarted})
	}
}

// stillStale finds the workloads that should be on their new proxy by now, and for which the result has no excuse.
func (r *run) stillStale(phase *Phase, workloads, tried []restart.Workload) problem.List {
	var rows []string
	for _, w := range workloads {
		excused := has(r.result.LeftAlone, w.Ref) || r.result.failed(w.Row())
		isDue := phase.Restarts.Picks(w) && w.Skip == ""
		promised := isDue || has(tried, w.Ref)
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
