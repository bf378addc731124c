package change

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/object"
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

func applying(intent Intent, inventory *record.Inventory) spec.Procedure {
	phase := spec.Phase{PhaseID: spec.PhaseID{Command: spec.Apply}, Writes: spec.Scope{Everything: true}, AllowDowngrade: intent.Flags.AllowDowngrade}
	if undone := intent.Undoes; undone != nil {
		phase.Removes = undone.Installed
		return spec.Procedure{
			Title: fmt.Sprintf("Go back to the config from before run %d", undone.Run), Phases: []spec.Phase{phase},
			Notes: []string{"Your own file is as it was. Take the change out of it too, or the next `meshup apply` brings it back."},
		}
	}
	if intent.Repairs {
		return spec.Procedure{Title: "Repair", Phases: []spec.Phase{phase}}
	}
	if intent.Flags.Prune {
		for _, entry := range inventory.Components {
			phase.Removes = append(phase.Removes, entry.Name)
		}
	}
	return spec.Procedure{Phases: []spec.Phase{phase}}
}

// uninstalling removes components, or whole blocks such as istio; with no names, all of them.
func uninstalling(names []string, now state) (spec.Procedure, error) {
	known := Removable(now.Inventory.Components) // the removed ones too, so that a second run succeeds
	for _, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		next := "name one of: " + strings.Join(known, ", ")
		if len(known) == 0 {
			next = "meshup has installed nothing here; `meshup import` and `meshup apply` take over what others did"
		}
		return spec.Procedure{}, problem.Problem{Object: name, Cause: "is not installed on " + now.Cluster.Context, Next: next}
	}

	var phase spec.Phase
	for _, entry := range now.Inventory.Components {
		if len(names) == 0 || slices.Contains(names, entry.Name) || slices.Contains(names, blockName(entry)) {
			phase.Removes = append(phase.Removes, entry.Name)
		}
	}
	return spec.Procedure{Title: "Uninstall", Phases: []spec.Phase{phase}}, nil
}

func blockName(entry record.Entry) string { return strings.TrimPrefix(entry.Owner, "addons.") }

// Removable lists the names that an uninstall takes: the entries' own, and their blocks'.
func Removable(entries []record.Entry) (names []string) {
	for _, entry := range entries {
		names = append(names, text.Line(entry.Name), text.Line(blockName(entry)))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// restarting restarts the workloads whose proxy is stale. Only in namespaces that are named does that include taking a proxy away.
func restarting(ctx context.Context, namespaces []string, now state) (spec.Procedure, error) {
	for _, name := range namespaces {
		found, err := now.Cluster.Get(ctx, object.Namespace(name))
		if err != nil {
			return spec.Procedure{}, err
		}
		if found == nil {
			return spec.Procedure{}, problem.Problem{
				Object: "Namespace " + name, Cause: "does not exist", Next: "check its spelling; `meshup status` lists the meshed ones",
			}
		}
	}
	stale := spec.Selection{Applications: true, Gateways: true, Namespaces: namespaces, Adds: true, Removes: len(namespaces) > 0}
	return spec.Procedure{Title: "Restart stale proxies", Phases: []spec.Phase{{Restarts: stale}}}, nil
}

// runningMesh finds the cluster's mesh, whoever installed it.
func runningMesh(ctx context.Context, now state, hub *watch.Hub) (mesh spec.Definition, err error) {
	err = Look(ctx, spec.Live{Hub: hub, Inventory: now.Inventory}, func(live *spec.Live) { mesh, _ = presets.Observe(live) })
	if err == nil && mesh.Mesh == nil {
		err = problem.Problem{Object: "cluster " + now.Cluster.Context, Cause: "runs no mesh", Next: "run `meshup` to install one"}
	}
	return mesh, err
}

// draftStep has the mesh write the procedure. It starts from the config that was last applied,
// so that nothing else in the user's file, be it an edit or a mistake, comes along.
func draftStep(ctx context.Context, j job, file *config.Config, now state, hub *watch.Hub) (job, error) {
	applied, mesh, err := appliedMesh(now)
	if err != nil {
		return j, err
	}
	j.mesh, j.base, j.file = mesh, applied, file

	snapshot := spec.Snapshot{Command: j.Command, Args: j.Args, Flags: j.Flags, Config: applied.Doc, Inventory: now.Inventory}
	live := spec.Live{Hub: hub, Inventory: now.Inventory}
	if snapshot.Observed, err = j.observe(ctx, live); err != nil {
		return j, err
	}
	var aboutWaves problem.List
	if j.Command == spec.Upgrade {
		snapshot.Waves, aboutWaves = j.waves(ctx, now, live, snapshot.Observed)
	}
	if j.procedure, err = mesh.Mesh.Procedure(snapshot); err != nil {
		return j, err
	}
	j.procedure.Problems = append(j.procedure.Problems, aboutWaves...)

	j.record = &record.Step{
		Command: string(j.Command), Args: j.procedure.Args, From: j.procedure.From, To: j.procedure.To,
		By: identity(), Started: now.Cluster.Now().UTC(),
	}
	if resumed := snapshot.Resumed(); resumed != nil {
		if j.Command == spec.Upgrade && !slices.Equal(resumed.Args, j.record.Args) {
			return j, underWay(now)
		}
		j.record.By, j.record.Started, j.record.Undoing = resumed.By, resumed.Started, resumed.Undoing
	}
	if file != nil {
		j.base, err = applied.Beside(file, j.procedure.TakesFromFile)
	}
	return j, err
}

// appliedMesh returns the config that was last applied, and its mesh.
func appliedMesh(now state) (*config.Config, spec.Definition, error) {
	unmanaged := problem.Problem{
		Object: "cluster " + now.Cluster.Context, Cause: "holds no meshup config",
		Next: "run `meshup apply` first, after `meshup import` if something else installed the mesh",
	}
	if now.stored == nil {
		return nil, spec.Definition{}, unmanaged
	}
	applied, err := config.FromRecord(now.stored)
	if err != nil {
		return nil, spec.Definition{}, err
	}
	for _, definition := range presets.All {
		if definition.Mesh != nil && (&spec.Survey{Doc: applied.Doc}).On(definition.Key) {
			return applied, definition, nil
		}
	}
	unmanaged.Cause = "has no mesh in the config that was last applied"
	return nil, spec.Definition{}, unmanaged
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

// checkFile says whether the user's file can take the step's edits, and what else in it the step leaves unapplied.
// A file that cannot take them stops the way forward, and is left as it is on the way back.
func (j job) checkFile() problem.List {
	if j.file == nil {
		return nil
	}
	last := len(j.procedure.Phases) - 1
	file, err := j.edited(j.file, last)
	if err != nil {
		problems := problem.From(err)
		for i := range problems {
			problems[i].Warning = j.procedure.WayBack
		}
		return problems
	}

	applied, err := j.edited(j.base, last)
	if err != nil {
		return problem.From(err)
	}
	differences := file.Differences(applied)
	if len(differences) == 0 {
		return nil
	}
	return problem.List{{
		Warning: true, Object: j.file.Path,
		Cause: fmt.Sprintf("differs from the config that was last applied, under %s; this step carries none of that in", strings.Join(differences, ", ")),
		Next:  "see it with `meshup plan` afterwards; `meshup import` writes the cluster's config",
	}}
}
