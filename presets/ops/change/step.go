package change

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/config"
	"meshup/presets/spec"
)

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
	j.procedure.Notes = append(j.procedure.Notes, j.restOfUndo()...)

	j.record = &record.Step{
		Command: string(j.Command), Args: j.procedure.Args, Options: j.Flags.Recorded(j.Command),
		From: j.procedure.From, To: j.procedure.To, By: identity(), Started: now.Cluster.Now().UTC(),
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
		if definition.Mesh != nil && spec.IsOn(applied.Doc, definition.Key) {
			return applied, definition, nil
		}
	}
	unmanaged.Cause = "has no mesh in the config that was last applied"
	unmanaged.Next = "put the mesh in the file and apply; `meshup import` writes the block of one that is running"
	return nil, spec.Definition{}, unmanaged
}

// editedFile is the user's file as the phases up to one leave it.
func (j job) editedFile(through int) (*config.Config, error) {
	file, err := j.edited(j.file, through)
	if err != nil {
		return nil, err
	}
	return file, file.CopiedSecret(j.file)
}

// checkFile says whether the user's file can take the step's edits, and what else in it the step leaves unapplied.
// A file that cannot take them stops the way forward, and is left as it is on the way back.
func (j job) checkFile() problem.List {
	if j.file == nil {
		return nil
	}
	last := len(j.procedure.Phases) - 1
	file, err := j.editedFile(last)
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
