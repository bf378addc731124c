package plan

import (
	"cmp"
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/health"
	"meshup/engine/problem"
	"meshup/engine/record"
)

// Rollback plans the way back from a revision that failed to the release's last good one.
func (p *Planner) Rollback(ctx context.Context, entry record.Entry) *Step {
	step, err := p.rollbackStep(ctx, entry)
	p.complete(step, err)
	return step
}

func (p *Planner) rollbackStep(ctx context.Context, entry record.Entry) (*Step, error) {
	r := p.newRun(ctx, Request{})
	r.claims = func() map[string]*Step { return nil }
	step := &Step{Action: Unknown, Entry: entry, masker: p.Masker, Component: component.Component{
		Name: entry.Name, Owner: entry.Owner, NotDrift: entry.NotDrift,
		Release: &component.Release{Name: entry.Release, Namespace: entry.Namespace},
	}}
	return step, r.planRollback(ctx, step)
}

func (r *run) planRollback(ctx context.Context, step *Step) (err error) {
	if step.Entry.Release != "" {
		if err := r.readHistory(ctx, step); err != nil {
			return err
		}
	}
	switch {
	case step.Deployed == nil:
		return problem.Problem{Cause: "has no good revision to go back to", Next: "fix it and apply again, or run `meshup uninstall " + step.Name + "`"}
	case step.Latest == step.Deployed:
		step.Action, step.Version, step.Release = Unchanged, step.From, nil
		return nil
	}

	if step.Content, err = step.Deployed.Content(); err != nil {
		return err
	}
	for _, o := range slices.Concat(step.Content.Objects, step.Content.Hooks) {
		r.Cluster.Kinds.SettleNamespace(o, step.Content.Namespace)
	}

	for _, subject := range step.Entry.Subjects {
		if subject.Condition != nil && subject.Condition.Type != "" { // a field's wanted value was the failed revision's
			step.Ready = append(step.Ready, component.Condition{Kind: subject.Kind, Type: subject.Condition.Type})
		}
	}
	step.Action, step.Revise, step.RollsBack = Repair, true, true
	step.Version = step.From
	step.Entry.Version = step.From
	step.Entry.Subjects = health.Monitored(step.Content.Objects, step.Ready)
	if err := r.compare(ctx, step); err != nil {
		return err
	}
	return cmp.Or(r.planVolumes(ctx, step), r.traceDeletions(ctx, step))
}

// CanGoBack reports whether a step that failed has a good revision to return to. A first install has none.
func (s *Step) CanGoBack() bool { return s.Action != Remove && s.Revise && s.Deployed != nil }
