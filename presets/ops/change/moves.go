package change

import (
	"context"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

// checkMoves says what in the cluster would break on the versions that the change brings the mesh to.
func (c *Change) checkMoves(ctx context.Context, now state) (breaks problem.List) {
	mesh, moves := c.job.moves(now)
	if len(moves) == 0 {
		return nil
	}

	planned := spec.PlannedMove{Cluster: now.Cluster, Inventory: now.Inventory, Config: c.job.base.Doc}
	for _, phase := range c.Phases {
		planned.Written = append(planned.Written, phase.written()...)
		if phase.built == nil {
			continue
		}
		planned.Components = nil
		for _, built := range phase.built.Components {
			if built.Owner == mesh.Key {
				planned.Components = append(planned.Components, built)
			}
		}
	}

	for _, move := range moves {
		planned.Move = move
		breaks = append(breaks, mesh.Mesh.CheckMove(ctx, planned)...)
	}
	breaks = breaks.Unique()
	c.noteCheck("Nothing breaks on the new version", true, breaks)
	return breaks
}

// moves are those of a step, or of a newer version in an apply's file. An undo is a way back, which no check holds up.
func (j job) moves(now state) (spec.Definition, []spec.Move) {
	if j.procedure.Move != nil {
		return j.mesh, []spec.Move{*j.procedure.Move}
	}
	if !j.Applies() || j.Undoes != nil {
		return j.mesh, nil
	}

	applied, mesh, err := appliedMesh(now)
	if err != nil || !spec.IsOn(j.base.Doc, mesh.Key) {
		return mesh, nil // there is no earlier version to move from, or no mesh to move
	}
	return mesh, mesh.Mesh.MovesBetween(applied.Doc, j.base.Doc, now.Inventory)
}
