package linkerd

import (
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/spec"
)

// Procedure implements spec.Mesh.
func (mesh) Procedure(snapshot spec.Snapshot) (spec.Procedure, error) {
	if _, installed := snapshot.Inventory.Entry(controlPlaneName); !installed || len(snapshot.ControlPlanes) == 0 {
		return spec.Procedure{}, problem.Problem{
			Object: string(snapshot.Command), Cause: "needs Linkerd's control plane, which meshup has not installed here",
			Next: "run `meshup apply` first, after `meshup import` if Helm installed it",
		}
	}

	switch snapshot.Command {
	case spec.RotateWebhooks:
		return rotateWebhooks(snapshot), nil
	case spec.RotateIssuer:
		return rotateIssuer(snapshot), nil
	case spec.RotateAnchor:
		return rotateAnchor(snapshot), nil
	case spec.Upgrade:
		return upgrade(snapshot)
	case spec.CanaryRollback:
		if snapshot.Inventory.Step != nil {
			return undoUpgrade(snapshot.Inventory), nil
		}
	}
	return spec.Procedure{}, problem.Problem{
		Object: "canary", Cause: "Linkerd has no revisions",
		Next: "upgrade it with `meshup upgrade VERSION`; with --allow-downgrade, that also goes back to an earlier one",
	}
}

// installedMesh is what a step may write. An extension that the user has uninstalled is still in the config, and only an apply brings it back.
func installedMesh(inventory *record.Inventory) spec.Scope {
	scope := spec.Scope{Mesh: true}
	for _, name := range []string{vizName, multiclusterName, jaegerName} {
		if _, installed := inventory.Entry(name); !installed {
			scope.Except = append(scope.Except, name, name+"-certs")
		}
	}
	return scope
}
