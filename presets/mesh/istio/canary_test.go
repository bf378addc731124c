package istio

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/record"
	"meshup/engine/restart"
	"meshup/engine/yamldoc"
	"meshup/presets/spec"
)

// The configs of an upgrade, as its steps leave them.
const (
	atRest   = "revisions: [{version: 1.29.6}], gateway: {}"
	started  = "revisions: [{version: 1.29.6, role: stable}, {version: 1.30.3, role: canary}], gateway: {}"
	shifted  = started + ", shifted: [shop]"
	promoted = "revisions: [{version: 1.29.6, role: old-stable}, {version: 1.30.3, role: stable}], gateway: {}"
)

func istioBlock(t *testing.T, block string) *yamldoc.Doc {
	t.Helper()
	doc, err := yamldoc.Parse("meshup.yaml", []byte("istio: {"+block+"}\n"))
	require.NoError(t, err)
	return doc
}

// healthyCluster is one that runs exactly what a config says, with the namespaces shop and plain.
func healthyCluster(t *testing.T, block string, command spec.Command, args ...string) spec.Snapshot {
	t.Helper()
	snapshot := spec.Snapshot{Command: command, Args: args, Config: istioBlock(t, block), Inventory: &record.Inventory{}}
	snapshot.Follows = set{"shop": "prod-stable", "plain": "", "istio-ingress": ""}
	s := Read(snapshot.Config)
	for _, r := range s.Active() {
		tag := s.Tags.Of(r.Role)
		snapshot.ControlPlanes = append(snapshot.ControlPlanes, spec.ControlPlane{Name: r.Name, Version: r.Version, Role: r.Role, Tags: []string{tag}})
		snapshot.Inventory.Components = append(snapshot.Inventory.Components,
			record.Entry{Name: istiodName(r.Name), Version: r.Version}, record.Entry{
				Name:    tagName(tag),
				Version: r.Version,
				Needs:   []string{istiodName(r.Name)},
			})
	}
	for _, name := range s.gatewayNames() {
		snapshot.Inventory.Components = append(snapshot.Inventory.Components, record.Entry{Name: name})
	}
	for _, name := range s.Shifted {
		snapshot.Follows[name] = s.Tags.Canary
	}
	return snapshot
}

// story writes a procedure's phases, a line each.
func story(procedure spec.Procedure) string {
	var lines []string
	for _, phase := range procedure.Phases {
		parts := []string{phase.Name + ":"}
		if phase.Writes.Mesh {
			parts = append(parts, "writes all but "+strings.Join(phase.Writes.Except, ","))
		} else if len(phase.Writes.Named) > 0 {
			parts = append(parts, "writes "+strings.Join(phase.Writes.Named, ","))
		}
		if len(phase.Removes) > 0 {
			parts = append(parts, "removes "+strings.Join(phase.Removes, ","))
		}
		if chosen := phase.Restarts; chosen.Applications || chosen.Gateways {
			parts = append(parts, fmt.Sprintf("restarts apps=%t gateways=%t %s→%s", chosen.Applications, chosen.Gateways, chosen.Leaving, chosen.Onto))
		}
		lines = append(lines, strings.Join(parts, " "))
	}
	return strings.Join(lines, "\n")
}

func edited(t *testing.T, procedure spec.Procedure, doc *yamldoc.Doc) *yamldoc.Doc {
	t.Helper()
	for _, phase := range procedure.Phases {
		if phase.Edit != nil {
			var err error
			doc, err = phase.Edit.Apply(doc)
			require.NoError(t, err)
		}
	}
	return doc
}

func TestEachStepsPhasesAndTheConfigThatItLeaves(t *testing.T) {
	const promotion = `tags: writes all but istio-ingressgateway restarts apps=true gateways=false →1-30-3
gateways: writes istio-ingressgateway
gateways: restarts apps=false gateways=true →1-30-3
tidy: removes istio-tag-prod-canary`
	const rollback = `tags: writes all but istio-ingressgateway,istiod-1-30-3,istio-tag-prod-canary restarts apps=true gateways=false 1-30-3→
gateways: writes istio-ingressgateway
gateways: restarts apps=false gateways=true 1-30-3→
tidy: writes istio-tag-prod-canary removes istio-tag-old-stable`

	for name, c := range map[string]struct {
		before       spec.Snapshot
		standing     *record.Step
		story, after string
	}{
		"start": {
			before: healthyCluster(t, atRest, spec.CanaryStart, "v1.30.3"), after: started,
			story: "install: writes istio-base,gateway-api,istiod-1-30-3,istio-tag-prod-canary",
		},
		"shift": {
			before: healthyCluster(t, started, spec.CanaryShift, "shop"), after: shifted,
			story: "shift: writes istio-namespaces restarts apps=true gateways=true →1-30-3",
		},
		"a shift that was cut short knows its namespaces": {
			before: healthyCluster(t, started, spec.CanaryShift), standing: &record.Step{Command: "canary shift", Args: []string{"shop"}}, after: shifted,
			story: "shift: writes istio-namespaces restarts apps=true gateways=true →1-30-3",
		},
		"promote": {before: healthyCluster(t, shifted, spec.CanaryPromote), story: promotion, after: promoted},
		"a promotion that was cut short after the roles changed": {
			before: healthyCluster(t, promoted, spec.CanaryPromote), standing: &record.Step{Command: "canary promote", From: "1-29-6", To: "1-30-3"},
			story: promotion, after: promoted,
		},
		"the way back from a shift":     {before: healthyCluster(t, shifted, spec.CanaryRollback), story: rollback, after: started},
		"the way back from a promotion": {before: healthyCluster(t, promoted, spec.CanaryRollback), story: rollback, after: started},
		"retire": {
			before: healthyCluster(t, promoted, spec.CanaryRetire), after: "revisions: [{version: 1.30.3, role: stable}], gateway: {}",
			story: "old-stable: writes istio-tag-old-stable removes istio-tag-old-stable,istiod-1-29-6",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.before.Inventory.Step = c.standing
			procedure, err := mesh{}.Procedure(c.before)
			require.NoError(t, err)
			assert.Equal(t, c.story, story(procedure))

			once := edited(t, procedure, c.before.Config)
			assert.Equal(t, Read(istioBlock(t, c.after)), Read(once))
			assert.Equal(t, string(once.Bytes()), string(edited(t, procedure, once).Bytes()), "an edit can be repeated")
		})
	}
}

func TestAStepThatCannotBeTakenSaysWhy(t *testing.T) {
	sick := healthyCluster(t, started, spec.CanaryShift, "shop")
	sick.ControlPlanes[1].Fault = "0 of 2 ready"
	retiring := healthyCluster(t, promoted, spec.CanaryRollback)
	retiring.Inventory.Step = &record.Step{Command: "canary retire", From: "1-29-6"}

	for want, snapshot := range map[string]spec.Snapshot{
		"is not a full version":         healthyCluster(t, atRest, spec.CanaryStart, "1.30"),
		"1.29.6 is already installed":   healthyCluster(t, atRest, spec.CanaryStart, "1.29.6"),
		"is older than the stable":      healthyCluster(t, atRest, spec.CanaryStart, "1.28.10"),
		"go 1.29.6 → 1.31 → 1.32.0":     healthyCluster(t, atRest, spec.CanaryStart, "1.32.0"),
		"1-30-3 is already the canary":  healthyCluster(t, started, spec.CanaryStart, "1.30.4"),
		"1-29-6 is still old-stable":    healthyCluster(t, promoted, spec.CanaryStart, "1.31.0"),
		"there is no canary revision":   healthyCluster(t, atRest, spec.CanaryPromote),
		"revision 1-30-3 is unhealthy":  sick,
		"Namespace nope: does not":      healthyCluster(t, started, spec.CanaryShift, "nope"),
		"plain: is not in the mesh":     healthyCluster(t, started, spec.CanaryShift, "plain"),
		"holds a gateway":               healthyCluster(t, started, spec.CanaryShift, "istio-ingress"),
		"there is nothing to roll back": healthyCluster(t, atRest, spec.CanaryRollback),
		"is being retired":              retiring,
		"shifted: shop":                 healthyCluster(t, shifted, spec.CanaryRetire),
		"is for Linkerd":                healthyCluster(t, atRest, spec.RotateAnchor),
	} {
		_, err := mesh{}.Procedure(snapshot)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPromotionAsksHowTheCanaryHasDone(t *testing.T) {
	onCanary := restart.Workload{
		Ref:  object.Ref{Kind: "Deployment", Namespace: "shop", Name: "cart"},
		From: proxy.Set{{Kind: proxy.Sidecar, Revision: "1-30-3"}},
	}
	down := onCanary
	down.Failure = "container app keeps crashing"
	problemsWith := func(workloads ...restart.Workload) problem.List {
		snapshot := healthyCluster(t, shifted, spec.CanaryPromote)
		snapshot.Workloads = workloads
		procedure, err := mesh{}.Procedure(snapshot)
		require.NoError(t, err)
		return procedure.Problems
	}

	assert.Empty(t, problemsWith(onCanary))
	assert.ErrorContains(t, problemsWith(down).Err(), "shop/deploy/cart: container app keeps crashing")
	assert.Contains(t, problemsWith().Report(), "warning: canary: is untried")
}

func TestAStepBringsAnyFileIntoLine(t *testing.T) {
	const tuned = "revisions: [{version: 1.29.6, values: {global: {tag: 1.29.6}, pilot: {cpu: 2}}}]"
	start, err := mesh{}.Procedure(healthyCluster(t, tuned, spec.CanaryStart, "1.30.3"))
	require.NoError(t, err)
	rollback, err := mesh{}.Procedure(healthyCluster(t, promoted, spec.CanaryRollback))
	require.NoError(t, err)

	candidate, _ := Read(edited(t, start, istioBlock(t, tuned))).WithRole(Canary)
	assert.Equal(t, map[string]any{"global": map[string]any{}, "pilot": map[string]any{"cpu": float64(2)}}, candidate.Values)

	onlyTheNew := Read(edited(t, start, istioBlock(t, "revisions: [{version: 1.30.3}]"))).Active()
	assert.Equal(t, []string{"1.30.3 canary", "1.29.6 stable"}, []string{
		onlyTheNew[0].Version + " " + onlyTheNew[0].Role,
		onlyTheNew[1].Version + " " + onlyTheNew[1].Role,
	})

	assert.Equal(t, Read(istioBlock(t, started)), Read(edited(t, rollback, istioBlock(t, atRest))), "a file from before the start")

	_, err = start.Phases[0].Edit.Apply(istioBlock(t, "revisions: [{version: 1.28.10}]"))
	assert.ErrorContains(t, err, "has 1-28-10, which was not last applied")
}

func TestAnUpgradeIsTheStepsInOrder(t *testing.T) {
	const promotion = "tags gateways gateways tidy"
	const leftover = "revisions: [{version: 1.28.10, role: old-stable}, {version: 1.29.6, role: stable}], gateway: {}"
	retired := "revisions: [{version: 1.30.3, role: stable}], gateway: {}"
	standing := func(phase string) *record.Step {
		return &record.Step{Command: "upgrade", Args: []string{"1.30.3"}, Phase: phase, From: "1-29-6", To: "1-30-3"}
	}
	for name, c := range map[string]struct {
		before        string
		standing      *record.Step
		retire        bool
		phases, after string
	}{
		"from rest":                  {before: atRest, phases: "install shift " + promotion, after: promoted},
		"and retiring":               {before: atRest, retire: true, phases: "install shift " + promotion + " old-stable", after: retired},
		"with last time's revision":  {before: leftover, phases: "old-stable install shift " + promotion, after: promoted},
		"cut short in a wave":        {before: shifted, standing: standing("shift"), phases: "install shift " + promotion, after: promoted},
		"cut short in the promotion": {before: promoted, standing: standing("gateways"), phases: promotion, after: promoted},
		"cut short as it retired":    {before: retired, standing: standing(OldStable), phases: "old-stable", after: retired},
		"with nothing left to do":    {before: retired, phases: "stragglers", after: retired},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := healthyCluster(t, c.before, spec.Upgrade, "1.30.3")
			snapshot.Inventory.Step, snapshot.Flags.Retire, snapshot.Waves = c.standing, c.retire, [][]string{{"shop"}}
			procedure, err := mesh{}.Procedure(snapshot)
			require.NoError(t, err)

			var phases []string
			for _, phase := range procedure.Phases {
				phases = append(phases, phase.Name)
			}
			assert.Equal(t, c.phases, strings.Join(phases, " "))
			assert.Equal(t, Read(istioBlock(t, c.after)), Read(edited(t, procedure, snapshot.Config)))
		})
	}
}

func TestNoStepBringsBackWhatWasUninstalled(t *testing.T) {
	for command, before := range map[spec.Command]string{spec.Upgrade: atRest, spec.CanaryPromote: shifted, spec.CanaryRollback: promoted} {
		snapshot := healthyCluster(t, before, command, "1.30.3")
		snapshot.Config = istioBlock(t, before+", mtls: strict, extraGateways: [{name: egress, kind: egress}]")
		procedure, err := mesh{}.Procedure(snapshot)
		require.NoError(t, err)

		writes := func(name string) bool {
			return slices.ContainsFunc(procedure.Phases, func(phase spec.Phase) bool { return phase.Writes.Includes(name, true, false) })
		}
		assert.True(t, writes(mainGatewayName), command)
		assert.False(t, writes("istio-egressgateway"), command)
		assert.False(t, writes(mtlsName), command)
	}
}

func TestTheCanarysPatchesAimAtItsOwnObjects(t *testing.T) {
	const patched = "revisions: [{version: 1.29.6, patches: [{target: {name: istiod-1-29-6}, path: a.yaml}, {target: {kind: Service}, path: b.yaml}]}]"
	start, err := mesh{}.Procedure(healthyCluster(t, patched, spec.CanaryStart, "1.30.3"))
	require.NoError(t, err)

	doc := edited(t, start, istioBlock(t, patched))
	for patch, want := range map[string]string{"0.patches.0": "istiod-1-29-6", "1.patches.0": "istiod-1-30-3", "1.patches.1": ""} {
		name, _ := doc.Text(yamldoc.P("istio.revisions." + patch + ".target.name"))
		assert.Equal(t, want, name, patch)
	}
}
