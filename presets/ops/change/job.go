package change

import (
	"context"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/census"
	"meshup/presets/config"
	"meshup/presets/spec"
)

// job is an intent with its procedure worked out. All the phases of a change share it, and it never changes.
type job struct {
	Intent
	procedure spec.Procedure
	// mesh is the one whose proxies the job is about. It is zero for an apply, an uninstall and a release's rollback.
	mesh spec.Definition
	// base is the config that the phases edit and build: the file in an apply, and the one last applied in a step. Other commands have none.
	base *config.Config
	// file is the user's own, in which a step makes the same edits. It may be nil.
	file *config.Config
	// record is stored while a step is under way. It is nil for a command that is no step.
	record  *record.Step
	rollout rollout
	masker  *text.Masker
}

// isStep reports whether the job is a mesh's own procedure, which holds the cluster until it is finished.
func (j job) isStep() bool { return j.record != nil }

// draft turns an intent into a job.
func draft(ctx context.Context, intent Intent, file *config.Config, now state, hub *watch.Hub) (j job, err error) {
	j = job{Intent: intent, masker: &text.Masker{}}
	if intent.Command.MovesProxies() {
		if j.rollout, err = rolloutFor(intent, file, now); err != nil {
			return j, err
		}
	}

	switch intent.Command {
	case spec.Apply:
		j.base, j.procedure = intent.Config, applying(intent, now.Inventory)
	case spec.Uninstall:
		j.procedure, err = uninstalling(intent.Args, now)
	case spec.RollBack:
		j.procedure = spec.Procedure{Title: "Roll back", Phases: []spec.Phase{{}}}
	case spec.Restart:
		j.mesh, err = runningMesh(ctx, now, hub)
		if err == nil {
			j.procedure, err = restarting(ctx, intent.Args, now)
		}
	default:
		return draftStep(ctx, j, file, now, hub)
	}
	return j, err
}

// NoMesh is the refusal of a command that needs a mesh.
func NoMesh(kubeContext string) error {
	return problem.Problem{Object: "cluster " + kubeContext, Cause: "runs no mesh", Next: "run `meshup` to install one"}
}

// runningMesh finds the cluster's mesh, whoever installed it.
func runningMesh(ctx context.Context, now state, hub *watch.Hub) (mesh spec.Definition, err error) {
	err = Look(ctx, spec.Live{Hub: hub, Inventory: now.Inventory}, func(live *spec.Live) { mesh, _ = presets.Observe(live) })
	if err == nil && mesh.Mesh == nil {
		err = NoMesh(now.Cluster.Context)
	}
	return mesh, err
}

// observe reads what runs, as the job's command needs it.
func (j job) observe(ctx context.Context, from spec.Live) (observed spec.Observed, err error) {
	err = Look(ctx, from, func(live *spec.Live) {
		observed = spec.Observed{}
		if proxies := j.mesh.Mesh.Observe(live); proxies != nil {
			observed = census.Observe(live, proxies, j.Command)
		}
	})
	return observed, err
}

// edited returns a config with the edits of the phases up to and including one.
func (j job) edited(cfg *config.Config, through int) (*config.Config, error) {
	for _, phase := range j.procedure.Phases[:through+1] {
		if phase.Edit == nil {
			continue
		}
		doc, err := phase.Edit.Apply(cfg.Doc)
		if err != nil {
			return nil, err
		}
		cfg = cfg.With(doc)
	}
	return cfg, nil
}
