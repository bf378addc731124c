//go:build full

package istio_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/pki"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestFullTheProductionExampleTakesEveryGatewayThroughACanary(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	root := opstest.Issue(t, pki.Root, "root", 10*pki.Year, nil)
	opstest.WriteCA(t, u.Dir, root, opstest.Issue(t, pki.Intermediate, "mesh", pki.Year, root))
	example := opstest.Example(t, "production-istio.yaml")
	assert.Regexp(t, "(?s)leaves these to you.*the root CA.*istio-egressgateway", u.Plan(u.Config(example)).Plan.AllProblems().Report())

	u.Do(u.Config(strings.Replace(example, "\nistio:\n", "\nistio:\n"+ownCA, 1)))
	require.NoError(t, os.Remove(filepath.Join(u.Dir, "ca-key.pem")))
	u.RequireSettled()
	assert.Empty(t, u.Plan(u.Again()).Plan.AllProblems())
	u.Create(opstest.App("shop", "cart", "cart:1", ""))
	u.AwaitRest()

	addresses := map[string]string{}
	for _, c := range u.Status().Components {
		if c.Address != "" {
			addresses[c.Name] = c.Address
		}
	}
	assert.Len(t, addresses, 3)
	assert.Regexp(t, `^[0-9.]+$`, addresses["istio-ingressgateway"])
	assert.Equal(t, "istio-egressgateway.istio-egress.svc", addresses["istio-egressgateway"])

	for _, step := range []ops.Intent{
		ops.CanaryStart("1.30.3", none), ops.CanaryShift([]string{"shop"}, none), ops.CanaryPromote(none), ops.CanaryRetire(),
	} {
		u.Do(step)
	}
	for name, namespace := range map[string]string{
		"istio-ingressgateway": "istio-ingress", "istio-internalgateway": "istio-ingress", "istio-egressgateway": "istio-egress",
	} {
		assert.Equal(t, "gateway-1.30.3", object.Label(u.Get(opstest.Deployment(namespace, name)), "helm.sh/chart"))
		assert.Equal(t, "1-30-3", proxiesOf(u, namespace, "app="+name))
	}
	u.RequireSettled()
}
