package change

import (
	"context"

	"meshup/engine/problem"
	"meshup/presets/spec"
)

// checkMove asks the mesh what in the cluster would break on its new version.
func (c *Change) checkMove(ctx context.Context, now state) problem.List {
	j := c.job
	if j.procedure.Move == nil {
		return nil
	}
	move := spec.PlannedMove{Move: *j.procedure.Move, Cluster: now.Cluster, Inventory: now.Inventory, Config: j.base.Doc}
	for _, phase := range c.Phases {
		move.Written = append(move.Written, phase.written()...)
		if phase.built != nil {
			move.Components = nil
			for _, built := range phase.built.Components {
				if built.Owner == j.mesh.Key {
					move.Components = append(move.Components, built)
				}
			}
		}
	}
	return j.mesh.Mesh.CheckMove(ctx, move)
}
