package linkerd

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
	"meshup/presets/spec"
)

// withViz is a cluster that runs 2025.10.7, with viz and no other extension.
func withViz(command spec.Command, args ...string) spec.Snapshot {
	installed := []record.Entry{{Name: controlPlaneName, Version: "2025.10.7"}, {Name: vizName}}
	snapshot := spec.Snapshot{Command: command, Args: args, Inventory: &record.Inventory{Components: installed}}
	snapshot.ControlPlanes = []spec.ControlPlane{{Version: "2025.10.7"}}
	return snapshot
}

func TestNoStepBringsBackAnExtensionThatWasUninstalled(t *testing.T) {
	for _, command := range []spec.Command{spec.RotateWebhooks, spec.RotateIssuer, spec.RotateAnchor, spec.Upgrade, spec.CanaryRollback} {
		snapshot := withViz(command, "2026.6.3")
		if command == spec.CanaryRollback {
			snapshot.Inventory.Step = &record.Step{Command: string(spec.Upgrade), From: "2025.10.7", To: "2026.6.3"}
		}
		procedure, err := mesh{}.Procedure(snapshot)
		require.NoError(t, err)

		assert.True(t, procedure.Phases[0].Writes.Includes(vizName, true, false), command)
		for _, phase := range procedure.Phases {
			assert.False(t, phase.Writes.Includes(multiclusterName, true, false), command)
			assert.False(t, phase.Writes.Includes(multiclusterName+"-certs", true, false), command)
		}
	}
}

func TestOnlyAnUpgradeThatChangesTheVersionHasAWayBack(t *testing.T) {
	for version, undo := range map[string]spec.Command{"2026.6.3": spec.CanaryRollback, "2025.10.7": ""} {
		procedure, err := mesh{}.Procedure(withViz(spec.Upgrade, version))
		require.NoError(t, err)
		for _, phase := range procedure.Phases {
			assert.Equal(t, undo, phase.Undo, version)
		}
	}
}

func TestAnUpgradeSaysThatItHasNothingToRetire(t *testing.T) {
	snapshot := withViz(spec.Upgrade, "2026.6.3")
	procedure, err := mesh{}.Procedure(snapshot)
	require.NoError(t, err)
	assert.Empty(t, procedure.Problems)

	snapshot.Flags.Retire = true
	procedure, err = mesh{}.Procedure(snapshot)
	require.NoError(t, err)
	assert.Contains(t, procedure.Problems.Warnings().Report(), "--retire: does nothing here: Linkerd is upgraded in place")
}

func TestTheTitleSaysWhichWayTheVersionGoes(t *testing.T) {
	for version, want := range map[string]string{"2026.6.3": "Upgrade Linkerd to 2026.6.3", "2025.4.4": "Take Linkerd back to 2025.4.4"} {
		snapshot := withViz(spec.Upgrade, version)
		snapshot.Flags.AllowDowngrade = true
		procedure, err := mesh{}.Procedure(snapshot)
		require.NoError(t, err)
		assert.Equal(t, want, procedure.Title)
	}
}
