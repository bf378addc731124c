package ops

import (
	"context"
	"fmt"
	"slices"

	"meshup/engine/gitops"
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
	if err := exportable(planned.Plan); err != nil {
		return nil, err
	}

	export := flux.Build(ctx, planned.Plan, world.Cluster, world.Facts.Version, options)
	export.Problems = append(export.Problems, export.CheckDir(options.Dir)...).Accept(flags.Accept)
	return export, context.Cause(ctx)
}

// exportable gives only the first reason to refuse an export, since the next step of a later one would fail on it.
func exportable(planned *plan.Plan) error {
	if err := handedOver(planned).Err(); err != nil {
		return err
	}
	if err := planned.AllProblems().Err(); err != nil {
		return err
	}
	return unapplied(planned).Err()
}

// handedOver says once that Flux manages releases of the stack, in place of a refusal for each.
func handedOver(planned *plan.Plan) problem.List {
	var releases int
	var owners []string
	var differs, refused bool
	for _, step := range planned.Steps {
		if step.Release == nil {
			continue
		}
		releases++
		if step.ManagedBy != nil && step.ManagedBy.Kind == gitops.HelmRelease {
			owners = append(owners, step.ManagedBy.String())
			differs = differs || step.Writes()
			refused = refused || slices.Contains(step.Problems.Checks(), gitops.Check)
		}
	}
	if !differs && !refused {
		return nil
	}

	refusal := problem.Problem{
		Object: "export", Cause: "Flux already manages the stack",
		Next: "make changes in Git; to export again, first take the stack back: " +
			"suspend its HelmReleases, take them out of Git, and run `meshup apply`",
	}
	if len(owners) < releases {
		refusal.Cause = fmt.Sprintf("Flux already manages %d of the stack's %d releases", len(owners), releases)
		refusal.Evidence = problem.Some(owners)
	}
	if !differs { // Flux has written nothing yet, as when it waits for a Secret
		refusal.Check = gitops.Check
	}
	return problem.List{refusal.Map(planned.Masker.Safe)}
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
