package flux_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/gitops"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestAnExportAfterTheHandOverIsRefusedOnce(t *testing.T) {
	u := opstest.NewUser(t, sandboxtest.Start(t, sandbox.Options{}))
	u.Create(opstest.GitOpsKinds() + opstest.Namespace("flux-system", ""))
	u.Chart("note", "1.0.0", map[string]string{"note.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {text: ours}}"})
	u.Do(u.Config("releases: [{name: one, chart: ./note}, {name: two, chart: ./note}]"))
	dir := inRepository(t, u.Dir)

	handToFlux := func(name string) {
		u.Create("{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: " + name + ", namespace: flux-system}, " +
			"spec: {releaseName: " + name + ", targetNamespace: " + name + "}}")
	}
	refusal := func(accept ...problem.Check) problem.Problem {
		_, err := u.Session().ExportFlux(t.Context(), optionsFor(dir), ops.Flags{Accept: accept})
		require.Len(t, problem.From(err), 1, err)
		return problem.From(err)[0]
	}

	handToFlux("one")
	partly := refusal()
	assert.Equal(t, "export: Flux already manages 1 of the stack's 2 releases", partly.Headline())
	assert.Equal(t, []string{"Flux's HelmRelease flux-system/one"}, partly.Evidence)
	assert.Equal(t, gitops.Check, partly.Check)
	assert.NoError(t, exportOf(t, u, dir, gitops.Check).Problems.Err(), "Flux has changed nothing yet")

	handToFlux("two")
	u.Patch(object.ConfigMap("two", "note"), `{"data": {"text": "from Git"}}`)
	whole := refusal()
	assert.Equal(t, "export: Flux already manages the stack", whole.Headline())
	assert.Contains(t, whole.Next, "make changes in Git")
	assert.Empty(t, whole.Choice(), "accepting would not help")
	assert.Equal(t, whole, refusal(gitops.Check))
}

func TestAnExportDoesNotAskForAnApplyThatWouldBeRefused(t *testing.T) {
	u := opstest.Shared(t)
	u.Chart("fresh", "1.0.0", map[string]string{"note.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"})
	u.Chart("broken", "1.0.0", map[string]string{"note.yaml": `{{ fail "no" }}`})
	u.Config("releases: [{name: fresh, chart: ./fresh}, {name: broken, chart: ./broken}]")

	_, err := u.Session().ExportFlux(t.Context(), optionsFor(inRepository(t, u.Dir)), ops.Flags{})
	require.ErrorContains(t, err, "does not render")
	assert.NotContains(t, err.Error(), "meshup apply")
}
