package change

import (
	"context"
	"fmt"
	"slices"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/engine/restart"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

const leftOut = "you left it out"

// Exceptions are the workloads that a change does not bring to the current proxy, or does not judge on it.
type Exceptions struct {
	// LeftAlone are not restarted. Each says why in its Skip.
	LeftAlone []restart.Workload `json:"leftAlone,omitempty"`
	// Pinned keep their proxy's image, restarted or not.
	Pinned []restart.Workload `json:"pinned,omitempty"`
}

func (e *Exceptions) add(more Exceptions) {
	e.LeftAlone = merge(e.LeftAlone, more.LeftAlone)
	e.Pinned = merge(e.Pinned, more.Pinned)
}

// merge keeps one entry a workload, the latest.
func merge(workloads, more []restart.Workload) []restart.Workload {
	kept := slices.DeleteFunc(slices.Clone(workloads), func(w restart.Workload) bool { return has(more, w.Ref) })
	return append(kept, more...)
}

func has(workloads []restart.Workload, ref object.Ref) bool {
	return slices.ContainsFunc(workloads, func(w restart.Workload) bool { return w.Ref == ref })
}

// Lines says, a line each, what stays behind and why.
func (e Exceptions) Lines() (lines []string) {
	for _, w := range e.LeftAlone {
		line := fmt.Sprintf("left alone: %s, since %s", w.Row(), w.Skip)
		if w.AwaitsVerdict {
			line += "; it runs on " + w.To.String() + ", where it has not passed"
		}
		lines = append(lines, text.Line(line))
	}
	for _, w := range e.Pinned {
		lines = append(lines, text.Line(fmt.Sprintf("pinned: %s stays on the proxy %s, since its image is set by hand", w.Row(), w.To.Version)))
	}
	return lines
}

func (e Exceptions) counts() (counts []string) {
	if len(e.LeftAlone) > 0 {
		counts = append(counts, fmt.Sprintf("%d left alone", len(e.LeftAlone)))
	}
	if len(e.Pinned) > 0 {
		counts = append(counts, fmt.Sprintf("%d pinned to another proxy", len(e.Pinned)))
	}
	return counts
}

// foresee looks at the cluster as each phase would leave it, and lists the phase's restarts.
// It returns what is known, before any write, to fall short of a phase's end.
func (j job) foresee(ctx context.Context, hub *watch.Hub, phases []*Phase) (problems problem.List, err error) {
	if j.mesh.Mesh == nil {
		return nil, nil
	}
	live := spec.Live{Hub: hub, Inventory: phases[0].from.Inventory}
	var earlier, meshed []restart.Workload
	for _, phase := range phases {
		if phase.NeedsPreviousPhase && phase != phases[0] {
			break
		}
		live.Planned = append(live.Planned, phase.written()...)
		observed, err := j.observe(ctx, live)
		if err != nil {
			return nil, err
		}
		problems = append(problems, phase.End.WrongImages(observed)...)
		if j.Command == spec.CanaryStart {
			obstacles, err := j.obstacles(ctx, live, observed.Workloads)
			return append(problems, obstacles...), err
		}

		meshed = append(meshed, observed.Workloads...)
		remaining := slices.DeleteFunc(observed.Workloads, func(w restart.Workload) bool { return has(earlier, w.Ref) })
		chosen, exceptions, err := j.choose(ctx, live, phase, remaining)
		if err != nil {
			return nil, err
		}
		phase.Batches, phase.Exceptions = j.rollout.Batches(chosen), exceptions
		earlier = append(earlier, chosen...)
		if phase.End.RootsEverywhere && phase.from.Inventory.Step == nil {
			problems = append(problems, exceptions.wouldStall()...)
		}
	}
	if j.Command.MovesProxies() {
		problems = append(problems, checkLeaveOut(j.Flags.LeaveOut, meshed, earlier)...)
	}
	return problems, nil
}

// obstacles warns, as a canary starts, of the workloads that its later steps will not be able to move.
func (j job) obstacles(ctx context.Context, live spec.Live, workloads []restart.Workload) (problem.List, error) {
	for i, w := range workloads {
		workloads[i].Stale = w.Pods > 0 && w.From.InPod()
	}
	everything := &Phase{Phase: spec.Phase{Restarts: spec.Selection{Applications: true, Gateways: true}}, Plan: &plan.Plan{}}
	_, exceptions, err := j.choose(ctx, live, everything, workloads)
	lines := exceptions.Lines()
	if len(lines) == 0 {
		return nil, err
	}
	return problem.List{{
		Warning: true, Object: text.Count(len(lines), "workload"), Cause: "will not move with the rest", Evidence: problem.Some(lines),
		Next: "see to each before you retire the old revision",
	}}, err
}

// choose picks the workloads that a phase restarts or judges, and sets aside those that it must leave alone.
func (j job) choose(ctx context.Context, from spec.Live, phase *Phase, workloads []restart.Workload) ([]restart.Workload, Exceptions, error) {
	var rolledByPlan []object.Ref
	for _, step := range phase.Plan.Steps {
		rolledByPlan = append(rolledByPlan, step.Restarts()...)
	}

	var chosen []restart.Workload
	var exceptions Exceptions
	err := Look(ctx, from, func(live *spec.Live) {
		chosen, exceptions = nil, Exceptions{}
		for _, w := range workloads {
			if w.Pinned() && phase.Restarts.Covers(w) {
				exceptions.Pinned = append(exceptions.Pinned, w)
			}

			staysOnOldRevision := w.To.InPod() && w.To.Revision != "" && w.To.Revision == phase.Restarts.Superseded
			switch {
			case w.Pods > 0 && staysOnOldRevision:
				w.Skip = "its labels name the revision " + w.To.Revision + ": have it follow a tag, then run `meshup restart`"
				exceptions.LeftAlone = append(exceptions.LeftAlone, w)
			case slices.Contains(rolledByPlan, w.Ref) && w.Skip == "":
				w.Underway, w.AwaitsVerdict = true, false
				chosen = append(chosen, w)
			case phase.Restarts.Picks(w):
				w = j.weigh(live, phase, w)
				if w.Skip == "" {
					chosen = append(chosen, w)
				} else if w.Stale || w.AwaitsVerdict {
					exceptions.LeftAlone = append(exceptions.LeftAlone, w)
				}
			}
		}
	})
	return chosen, exceptions, err
}

// asPlanned corrects the workloads that the phase's own writes have rolled already. By then they look as if an earlier run had left them.
func (p *Phase) asPlanned(chosen []restart.Workload) []restart.Workload {
	chosen = slices.Clone(chosen)
	for _, planned := range slices.Concat(p.Batches...) {
		at := slices.IndexFunc(chosen, func(w restart.Workload) bool { return w.Ref == planned.Ref })
		if at >= 0 && chosen[at].AwaitsVerdict && !planned.AwaitsVerdict {
			chosen[at].AwaitsVerdict, chosen[at].From = false, planned.From
		}
	}
	return chosen
}

// weigh returns a workload with the reason, if there is one, for which it is left alone.
func (j job) weigh(live *spec.Live, phase *Phase, w restart.Workload) restart.Workload {
	switch {
	case w.Skip != "":
		return w
	case w.RollsItself:
	case slices.Contains(j.Flags.LeaveOut, w.Row()):
		w.Skip = leftOut
		return w
	case w.Underway && (!w.Stale || !phase.KeepGoing):
		return w // it is rolling already, and is only to be judged
	case w.Failure != "" && j.isStep() && !phase.KeepGoing:
		// It would fail its batch on every run, and hold the step for as long as its owner takes.
		w.Skip = "it was failing before this step: mend it, then run `meshup restart`"
		return w
	}

	weighed, synced := j.policy(phase).Weigh(live.Hub, w)
	live.Behind = live.Behind || !synced
	live.Blind = live.Blind || live.Hub.Forbidden(object.Ref{APIVersion: "policy/v1", Kind: watch.Budgets.Kind, Namespace: w.Namespace})
	return weighed
}

func (j job) policy(phase *Phase) restart.Policy {
	return restart.Policy{AllowDowntime: j.Flags.AllowDowntime, WayBack: phase.KeepGoing}
}
