package ops

import (
	"context"

	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/presets/ops/change"
	"meshup/presets/ops/flux"
)

// ExportFlux works out the files that hand the running stack to Flux. It writes nothing, to the cluster or to the disk.
func (s *Session) ExportFlux(ctx context.Context, options flux.Options, flags Flags) (*flux.Export, error) {
	cfg, err := s.Load()
	if err != nil {
		return nil, err
	}
	world, err := s.connect(ctx, cfg)
	if err != nil {
		return nil, change.Clean(ctx, err)
	}
	planned, err := s.driver.Plan(ctx, world.Cluster, Apply(cfg, flags), cfg, Observer{})
	if err != nil {
		return nil, change.Clean(ctx, err)
	}
	if err := append(unapplied(planned.Plan), planned.Plan.AllProblems()...).Err(); err != nil {
		return nil, err
	}

	export := flux.Build(ctx, planned.Plan, world.Cluster, world.Facts.Version, options)
	export.Problems = append(export.Problems, export.CheckDir(options.Dir)...).Accept(flags.Accept)
	return export, context.Cause(ctx)
}

// unapplied refuses a config that the cluster does not run, since Flux would make the difference with no plan and no gate.
func unapplied(planned *plan.Plan) problem.List {
	var pending []string
	for _, step := range planned.Steps {
		if step.Writes() {
			pending = append(pending, step.Name+": "+step.Reason)
		}
	}
	if len(pending) == 0 {
		return nil
	}
	return problem.List{{
		Object: "export", Cause: "the cluster differs from the config, so Flux would change what runs", Evidence: problem.Some(pending),
		Next: "run `meshup apply` first",
	}}
}
