package linkerd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/record"
	"meshup/presets/spec"
)

func runningMesh(command spec.Command, standing *record.Step) spec.Snapshot {
	snapshot := spec.Snapshot{Command: command, Inventory: &record.Inventory{Components: []record.Entry{{Name: controlPlaneName}}, Step: standing}}
	snapshot.ControlPlanes = []spec.ControlPlane{{Name: "edge-26.6.3", Version: "2026.6.3"}}
	snapshot.Trust.Fingerprints = map[string]string{signingAnchor: "anchor", issuerName: "issuer", injectorCertificate: "webhook"}
	return snapshot
}

func TestARotationBeginsWhereTheLastRunStopped(t *testing.T) {
	at := func(phase string) *record.Step {
		return &record.Step{Command: "certs rotate anchor", Phase: phase, From: "first"}
	}
	expired := runningMesh(spec.RotateAnchor, at(phaseTrust))
	expired.Trust.Lapsed = true

	for name, c := range map[string]struct {
		snapshot         spec.Snapshot
		phases, replaces string
	}{
		"webhooks":                     {runningMesh(spec.RotateWebhooks, nil), "renew drop", "webhook"},
		"issuer":                       {runningMesh(spec.RotateIssuer, nil), "renew", "issuer"},
		"anchor":                       {runningMesh(spec.RotateAnchor, nil), "trust+restart switch renew+restart drop+restart", "anchor"},
		"after the issuer was changed": {runningMesh(spec.RotateAnchor, at(phaseRenew)), "renew+restart drop+restart", "first"},
		"an identity that has expired": {expired, "replace+restart", "first"},
		"and is half replaced":         {runningMesh(spec.RotateAnchor, at(phaseReplace)), "replace+restart", "first"},
	} {
		procedure, err := mesh{}.Procedure(c.snapshot)
		require.NoError(t, err, name)

		var phases []string
		for _, phase := range procedure.Phases {
			if phases = append(phases, phase.Name); phase.Restarts.Applications {
				phases[len(phases)-1] += "+restart"
			}
		}
		assert.Equal(t, c.phases, strings.Join(phases, " "), name)
		assert.Equal(t, c.replaces, procedure.From, name)
	}
}

func TestARotationThatChangedNothingIsNotDone(t *testing.T) {
	snapshot := runningMesh(spec.RotateAnchor, nil)
	procedure, err := mesh{}.Procedure(snapshot)
	require.NoError(t, err)
	first, last := procedure.Phases[0].End, procedure.Phases[3].End

	assert.ErrorContains(t, last.Unmet(snapshot.Observed), "was not replaced")
	snapshot.Trust.Fingerprints[signingAnchor] = "next"
	assert.Empty(t, last.Unmet(snapshot.Observed))

	snapshot.Trust.OldRoots = []string{"Pod shop/lone"}
	assert.ErrorContains(t, first.Unmet(snapshot.Observed), "Pod shop/lone")
}
