package istio_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestUsersGatewaysAndPoliciesAreNotDroppedUnasked(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const config = "istio: {revisions: [{version: 1.30.3}], inject: [shop], "
	u.Do(u.Config(config + "gateway: {releaseName: front}}"))
	u.Create(`
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {namespace: shop, name: web}
spec: {selector: {istio: front}, servers: [{hosts: ["*"], port: {name: http, number: 80, protocol: HTTP}}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {namespace: shop, name: no-admin}
spec: {action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]}
---
{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {namespace: shop, name: cart}, spec: {hosts: [cart]}}`)

	t.Run("a gateway that a Gateway selects", func(t *testing.T) {
		change, err := u.Session().Plan(t.Context(), ops.Uninstall([]string{"istio-ingressgateway"}, ops.Flags{}), ops.Observer{})
		require.NoError(t, err)
		assert.ErrorContains(t, change.Err(), "istio-ingressgateway: is still needed by 1 Gateway\n  | Gateway shop/web")
		u.Do(ops.Uninstall([]string{"istio-ingressgateway"}, ops.Flags{Accept: []problem.Check{"gateway-in-use"}}))
	})

	refusal := u.Refusal(u.Config(config + "mode: ambient}"))
	assert.Regexp(t, `AuthorizationPolicy shop/no-admin: .*would stop denying.*\n.*paths\n  next: .*targetRefs`, refusal)
	assert.Contains(t, refusal, "VirtualService shop/cart: ")
	u.Do(u.Again(ops.Flags{Accept: []problem.Check{"ambient-policies"}}))
	u.RequireSettled()

	status := u.Status()
	assert.Contains(t, status.Findings.Report(), "error: AuthorizationPolicy shop/no-admin: ")
	assert.Contains(t, status.Findings.Report(), "warning: VirtualService shop/cart: ")
	u.Delete(object.Ref{APIVersion: "security.istio.io/v1", Kind: "AuthorizationPolicy", Namespace: "shop", Name: "no-admin"})
	assert.NotContains(t, u.Status().Findings.Report(), "no-admin")

	t.Log("the node proxy stays while a pod is enrolled")
	u.Create(opstest.App("shop", "cart", "cart:1", ""))
	opstest.Eventually(t, "a pod", func() bool { return len(u.List("v1", "Pod", "shop", "")) > 0 })
	refusal = u.Refusal(ops.Uninstall(nil, ops.Flags{}))
	assert.Equal(t, 1, strings.Count(refusal, "ztunnel: is still in use\n  | Pod shop/cart-"), refusal)
}
