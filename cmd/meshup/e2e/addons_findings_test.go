//go:build full

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/sandbox"
	"meshup/engine/watch"
	"meshup/presets"
	"meshup/presets/ops/opstest"
	"meshup/presets/spec"
)

func TestFullAddonFindings(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	u.Do(u.Config(`
istio: {revisions: [{version: 1.30.3, name: blue}]}
addons: {certManager: {}, prometheus: {}, kiali: {version: 1.77.0}, knative: {}, fission: {}, agones: {}}`))
	inventory, err := record.ReadInventory(t.Context(), u.Cluster)
	require.NoError(t, err)
	hub := watch.NewHub(t.Context(), u.Cluster)
	findings := func() (all problem.List) {
		opstest.Eventually(t, "the watches to catch up", func() bool {
			live := &spec.Live{Hub: hub, Inventory: inventory}
			all = nil
			for _, definition := range presets.All {
				if definition.Findings != nil && definition.Mesh == nil {
					all = append(all, definition.Findings(live)...)
				}
			}
			return !live.Behind
		})
		return all
	}
	assert.Empty(t, findings())

	u.Delete(record.InventoryRef)
	assert.NotNil(t, u.Plan(u.Again()).Plan.Step("cert-manager").Release, "a release of meshup's stays its own when the records are lost")

	u.Patch(object.CRD("prometheuses.monitoring.coreos.com"), `{"metadata": {"annotations": {"operator.prometheus.io/version": "0.70.0"}}}`)
	u.Patch(opstest.Deployment("fission", "executor"), `{"metadata": {"labels": {"chart": "fission-all-1.28.0"}}}`)
	u.Delete(opstest.Deployment("cert-manager", "cert-manager"))
	u.Delete(opstest.Deployment("istio-system", "istiod-blue"))
	u.Delete(opstest.Deployment("knative-operator", "knative-operator"))
	u.Delete(opstest.Deployment("knative-operator", "operator-webhook"))
	opstest.Eventually(t, "the operator to stop", func() bool { return len(u.List("v1", "Pod", "knative-operator", "")) == 0 })
	u.Delete(object.Ref{APIVersion: "operator.knative.dev/v1beta1", Kind: "KnativeServing", Namespace: "knative-serving", Name: "knative-serving"})
	u.Delete(opstest.Deployment("agones-system", "agones-extensions"))
	for _, want := range []string{
		"is from 0.70.0", "runs 1.28.0 on the CRDs of 1.27.0", "nothing renews 1 Certificate", "istiod-blue, which is gone",
		"knative-operator is not there", "has nothing behind it",
	} {
		opstest.Eventually(t, want, func() bool { return strings.Contains(findings().Error(), want) })
	}
}
