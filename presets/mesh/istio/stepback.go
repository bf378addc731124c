package istio

import (
	"fmt"
	"slices"

	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// StepBack implements spec.Mesh. A version goes back only by the canary's rollback, which restarts what has moved.
func (mesh) StepBack(current, earlier *yamldoc.Doc, inventory *record.Inventory) (spec.Command, []string, error) {
	now := layoutOf(current, inventory)
	then := layoutOf(earlier, inventory)
	stable, _ := now.withRole(Stable)
	wanted, _ := then.withRole(Stable)
	old, promoted := now.withRole(OldStable)
	if len(Read(earlier).Revisions) == 0 && promoted {
		wanted = old // a config that names no revision meant the one that was installed then
	}

	switch {
	case wanted.Name != stable.Name && promoted && wanted.Name == old.Name:
		return spec.CanaryRollback, nil, nil
	case wanted.Name != stable.Name:
		return "", nil, problem.Problem{
			Object: "undo", Cause: fmt.Sprintf("that config has %s as stable, which is not the old-stable revision, so no rollback leads to it", wanted.Name),
			Next: "move the mesh there with `meshup upgrade " + wanted.Version + " --allow-downgrade`",
		}
	case slices.ContainsFunc(now.Shifted, func(name string) bool { return !slices.Contains(then.Shifted, name) }):
		return spec.CanaryRollback, nil, nil
	case len(then.Shifted) > len(now.Shifted):
		return "", nil, problem.Problem{Object: "undo", Cause: "that config has namespaces on the canary", Next: "move them there with `meshup canary shift`"}
	}
	return "", nil, nil
}
