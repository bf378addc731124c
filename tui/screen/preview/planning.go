package preview

import (
	"context"
	"maps"
	"sync"

	"meshup/engine/plan"
	"meshup/presets/config"
	"meshup/presets/ops"
	"meshup/tui/widget/nav"
)

// progress is as much of a plan as is known.
type progress struct {
	cluster ops.Cluster
	names   []string
	steps   map[string]*plan.Step
}

func whole(change *ops.Change) progress {
	p := progress{cluster: change.Cluster, steps: map[string]*plan.Step{}}
	for _, step := range change.Plan.Steps {
		p.names, p.steps[step.Name] = append(p.names, step.Name), step
	}
	return p
}

// planning is one attempt at a plan. The planner's goroutines fill it in, and the screen reads it on each tick.
type planning struct {
	stop context.CancelFunc
	mu   sync.Mutex
	progress
}

func (p *planning) snapshot() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return progress{p.cluster, p.names, maps.Clone(p.steps)}
}

func (p *planning) note(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *planning) run(ctx context.Context, session *ops.Session, open nav.OpenPreview, reload bool) (_ *ops.Change, err error) {
	intent := open.Intent
	if open.Resolve != nil {
		if intent, err = open.Resolve(ctx); err != nil {
			return nil, err
		}
	}
	if cfg := intent.Config; reload && intent.Editable() {
		// A run that failed early has not saved the config yet. After one that has, Save does nothing.
		err := cfg.Save()
		if err == nil {
			cfg, err = config.Load(cfg.Path)
		}
		if err != nil {
			return nil, err
		}
		intent = ops.Apply(cfg, intent.Flags)
	}
	p.note(func() { p.steps = map[string]*plan.Step{} })
	return session.Plan(ctx, intent, ops.Observer{
		Connected: func(cluster ops.Cluster) { p.note(func() { p.cluster = cluster }) },
		Listed:    func(names []string) { p.note(func() { p.names = names }) },
		Planned:   func(step *plan.Step) { p.note(func() { p.steps[step.Name] = step }) },
	})
}
