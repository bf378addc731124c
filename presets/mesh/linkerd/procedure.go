package linkerd

import (
	"meshup/engine/problem"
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
		if standing := snapshot.Inventory.Step; standing != nil {
			return undoUpgrade(*standing), nil
		}
	}
	return spec.Procedure{}, problem.Problem{Object: "canary", Cause: "Linkerd has no revisions", Next: "upgrade it with `meshup upgrade VERSION`"}
}
