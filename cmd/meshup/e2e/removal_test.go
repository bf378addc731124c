//go:build full

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestFullCRDsAreAdoptedAndOutliveTheMesh(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	const config = "istio: {revisions: [{version: 1.29.6}], inject: [shop]}"
	for _, o := range opstest.Objects(opstest.Render(t, config)) {
		if o.GetName() == "virtualservices.networking.istio.io" {
			u.Create(object.YAML(object.New(object.RefOf(o), map[string]any{"spec": o.Object["spec"]}).Object))
		}
	}
	u.Create("{apiVersion: networking.istio.io/v1, kind: VirtualService, metadata: {name: mine, namespace: default}, spec: {hosts: [a]}}")
	crd, route := object.CRD("virtualservices.networking.istio.io"), object.Ref{
		APIVersion: "networking.istio.io/v1",
		Kind:       "VirtualService",
		Namespace:  "default",
		Name:       "mine",
	}
	uids := func() []any { return []any{u.Get(crd).GetUID(), u.Get(route).GetUID()} }
	before := uids()

	for _, change := range u.Plan(u.Config(config)).Plan.Step("istio-base").Changes {
		assert.Equal(t, change.Ref == crd, change.Op == plan.Adopt, change.Title())
	}
	u.Do(u.Again())
	root := object.Secret("istio-system", "istio-ca-secret")
	rootUID := u.Get(root).GetUID()
	u.AwaitInjection("shop")
	u.Create(opstest.App("shop", "cart", "cart:1", ""))
	opstest.Eventually(t, "a meshed pod", func() bool { return len(u.List("v1", "Pod", "shop", "")) > 0 })
	assert.Regexp(t, `istiod-1-29-6: is still in use\s+\| Pod shop/cart-\S+ runs on it`, u.Refusal(ops.Uninstall(nil, ops.Flags{})))
	u.Delete(opstest.Deployment("shop", "cart"))
	opstest.Eventually(t, "the pod to go", func() bool { return len(u.List("v1", "Pod", "shop", "")) == 0 })

	u.Do(ops.Uninstall(nil, ops.Flags{}))
	assert.Equal(t, before, uids())
	assert.Empty(t, object.Label(u.Get(object.Namespace("shop")), "istio.io/rev"))
	u.Do(u.Again())
	assert.Equal(t, before, uids())
	assert.Equal(t, rootUID, u.Get(root).GetUID())

	u.Do(ops.Uninstall(nil, ops.Flags{DeleteData: true}))
	for _, ref := range []object.Ref{crd, root, object.Namespace("istio-system")} {
		assert.Nil(t, u.Get(ref), ref)
	}
	assert.NotNil(t, u.Get(object.Namespace("shop")), "a namespace of the user's workloads is never deleted")
}

func TestFullOperatorsOutliveTheirResources(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	u.Do(u.Config("istio: {}\naddons: {kiali: {}, knative: {}}"))
	for _, c := range []struct{ name, operator, resources, finalizer string }{
		{"kiali", "kiali-operator", "/kialis/", "kiali.io/finalizer"},
		{"knative", "knative-operator", "/knativeservings/", "knativeservings.operator.knative.dev"},
	} {
		heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: func(pod *corev1.Pod) bool { return pod.Namespace == c.operator }})
		opstest.Eventually(t, "the operator to fail", func() bool { return !u.Status().Healthy })
		u.Sandbox.ResetRequests()
		u.Options.Timeout = 3 * time.Second
		result := u.Fail(ops.Uninstall([]string{c.name}, ops.Flags{}))
		assert.Contains(t, opstest.Outcome(t, result, c.name), "is held by the finalizer "+c.finalizer)
		require.NotNil(t, u.Get(opstest.Deployment(c.operator, c.operator)))

		heal()
		u.Options.Timeout = time.Minute
		u.Do(ops.Uninstall([]string{c.name}, ops.Flags{}))
		_, resource := writeOrder(t, u, c.resources)
		operator, _ := writeOrder(t, u, "/deployments/"+c.operator)
		assert.Less(t, resource, operator)
	}
	for _, crd := range u.List("apiextensions.k8s.io/v1", object.KindCRD, "", "") {
		assert.Empty(t, object.Backends(crd), crd.GetName())
	}
}

func TestFullAnAllocatedGameServerKeepsAgones(t *testing.T) {
	t.Parallel()
	u := addonUser(t, sandbox.Options{})
	u.Do(u.Config("addons: {agones: {}}"))
	u.Create(`
apiVersion: agones.dev/v1
kind: GameServer
metadata: {name: match, namespace: default}
spec: {template: {spec: {containers: [{name: game, image: "game:1"}]}}}
status: {state: Allocated}`)
	assert.Contains(t, u.Refusal(ops.Uninstall([]string{"agones"}, ops.Flags{})), "GameServer default/match")

	server := object.Ref{APIVersion: "agones.dev/v1", Kind: "GameServer", Namespace: "default", Name: "match"}
	u.Delete(server)
	opstest.Eventually(t, "the server to go", func() bool { return u.Get(server) == nil })
	u.Do(ops.Uninstall([]string{"agones"}, ops.Flags{}))
	for _, service := range u.List("apiregistration.k8s.io/v1", "APIService", "", "") {
		assert.False(t, strings.Contains(service.GetName(), "allocation"), service.GetName())
		assert.Empty(t, object.Backends(service))
	}
}
