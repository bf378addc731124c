package istio_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/presets/config"
	"meshup/presets/ops/interview"
	"meshup/presets/ops/opstest"
)

func TestAnEmptyNamespaceIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	_, err := opstest.TryRender(t, "istio:\n  inject: [shop, \"\"]")
	assert.ErrorContains(t, err, "meshup.yaml:3: istio.inject[1]: is empty")
}

func TestTheWizardKeepsIstiosOwnNamespacesOutOfTheMesh(t *testing.T) {
	t.Parallel()
	base, err := config.Load(opstest.Write(t, t.TempDir(), "meshup.yaml", opstest.Header+"istio: {namespace: mesh, gateway: {namespace: edge}}\n"))
	require.NoError(t, err)

	wizard := interview.New(base, true, nil, "")
	for _, name := range []string{"mesh", "edge", "kube-system", "istio-egress"} {
		assert.ErrorContains(t, wizard.Answer("istio.inject", "shop, "+name), name+" must stay out of the mesh")
	}
	assert.NoError(t, wizard.Answer("istio.inject", "shop"))
}
