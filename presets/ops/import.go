package ops

import (
	"context"
	"fmt"
	"slices"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/yamldoc"
	"meshup/presets/config"
	"meshup/presets/ops/adopt"
	"meshup/presets/ops/change"
	"meshup/presets/ops/interview"
)

// Imported is a config made from a cluster. It is not saved yet.
type Imported struct {
	Config  *config.Config `json:"-"`
	Cluster Cluster        `json:"cluster"`
	// Stored is true when it starts from the config that was last applied there.
	Stored   bool            `json:"stored"`
	Releases []adopt.Release `json:"releases,omitempty"`
	Warnings problem.List    `json:"warnings,omitempty"`
}

// Import makes a config from a cluster: the one last applied there, if any, with the releases
// that others installed. kubeContext is as for Look. Nothing is written, in the cluster or on disk.
func (s *Session) Import(ctx context.Context, kubeContext string) (*Imported, error) {
	imported, err := s.draftImport(ctx, kubeContext)
	if err != nil {
		return nil, change.Clean(ctx, err)
	}
	return imported, nil
}

// ImportAndSave is the wizard's import, which is offered only where there is no file yet.
func (s *Session) ImportAndSave(ctx context.Context, kubeContext string) (*Imported, error) {
	imported, err := s.Import(ctx, kubeContext)
	if err == nil {
		_, err = imported.Config.SaveAnew(false)
	}
	return imported, err
}

func (s *Session) draftImport(ctx context.Context, kubeContext string) (*Imported, error) {
	world, err := s.connectTo(ctx, kubeContext)
	if err != nil {
		return nil, err
	}
	stored, err := record.ReadConfig(ctx, world.Cluster)
	if err != nil {
		return nil, err
	}

	imported := &Imported{Config: config.Blank(s.File), Cluster: change.Describe(world), Stored: stored != nil}
	if stored != nil {
		if imported.Config, err = config.Restore(stored, s.File); err != nil {
			return nil, err
		}
	}

	// A context's name is this machine's, so a colleague's is replaced.
	path := yamldoc.P(interview.ContextKey)
	pinsContext := stored == nil || imported.Config.Doc.Has(path)
	if pinsContext && s.Connection.Server == "" {
		doc, err := imported.Config.Doc.Set(path, world.Cluster.Context)
		if err != nil {
			return nil, err
		}
		imported.Config = imported.Config.With(doc)
	}

	planner := s.driver.Planner(world)
	adoption, err := adopt.Adopt(ctx, world, planner, imported.Config)
	switch {
	case err != nil:
		return nil, err
	case len(adoption.Releases) == 0 && stored == nil:
		return nil, append(adoption.Warnings, problem.Problem{
			Object: "cluster " + imported.Cluster.Context, Cause: "has no Helm release of a chart that meshup knows", Next: "run `meshup` to install a mesh",
		})
	}

	imported.Config = adoption.Config
	imported.Releases = adoption.Releases
	imported.Warnings = adoption.Warnings
	if len(adoption.Releases) > 0 {
		imported.Warnings = append(imported.Warnings, s.rehearseImport(ctx, imported.Config)...)
	}
	return imported, context.Cause(ctx)
}

// rehearseImport plans the new config, and warns of whatever keeps it from being a quiet takeover.
func (s *Session) rehearseImport(ctx context.Context, cfg *config.Config) problem.List {
	var warnings problem.List
	planned, err := s.Plan(ctx, Apply(cfg, Flags{}), Observer{})
	if err == nil {
		err = planned.Err()
		for _, step := range planned.Plan.Steps {
			if restarts := step.Restarts(); len(restarts) > 0 {
				p := problem.Problem{Object: step.Name, Cause: fmt.Sprintf("applying the file restarts %s", text.Count(len(restarts), "workload"))}
				p.Next = "see why with `meshup plan --diff`: a hand edit is undone unless the file has it too"
				for _, ref := range restarts {
					p.Evidence = append(p.Evidence, text.Line(ref.String()))
				}
				warnings = append(warnings, p)
			}
		}
	}

	warnings = slices.Concat(warnings, problem.From(err).Errors())
	for i := range warnings {
		warnings[i].Warning = true
	}
	return warnings
}
