package istio_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

const minimal = "istio:\n  revisions:\n    - version: 1.29.6 # what we run\n  gateway:\n"

func newUser(t *testing.T) *opstest.User {
	t.Helper()
	sandboxtest.Mirror(t) // skip before a cluster is started for nothing
	return opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
}

func webhooks(kind, name string) object.Ref {
	return object.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: kind, Name: name}
}

func firstHook(u *opstest.User, ref object.Ref) map[string]any {
	return object.Maps(u.Get(ref).Object, "webhooks")[0]
}

var defaultValidator = webhooks(diff.ValidatingWebhooks, "istiod-default-validator")

func requireValidatorBacked(t *testing.T, u *opstest.User, service string) {
	t.Helper()
	require.Equal(t, service, object.Text(firstHook(u, defaultValidator), "clientConfig", "service", "name"))
	require.NotNil(t, u.Get(object.Ref{APIVersion: "v1", Kind: "Service", Namespace: "istio-system", Name: service}))
}

func TestInstall(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	gateway := opstest.Deployment("istio-ingress", "istio-ingressgateway")

	t.Log("no gateway until its tag can inject")
	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("istiod")})
	answer := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.LateWebhook})
	intent, done := u.Config(opstest.Example(t, "minimal-istio.yaml")), make(chan *ops.Result)
	go func() {
		result, _ := u.Try(t.Context(), intent)
		done <- result
	}()
	opstest.Eventually(t, "istiod's probe to fail", func() bool { return u.Said("runs but fails its probe") })
	require.Nil(t, u.Get(gateway))
	heal()
	opstest.Eventually(t, "the tag's probe to fail", func() bool { return u.Said("does not answer yet") })
	require.Nil(t, u.Get(gateway))
	answer()
	result := <-done
	require.True(t, result.OK(), result.Summary())
	for _, pod := range u.List("v1", "Pod", "istio-ingress", "") {
		require.Equal(t, "docker.io/istio/proxyv2:1.29.6", object.Containers(pod)[0]["image"])
	}
	u.Create(opstest.Namespace("shop", "istio.io/rev: prod-stable") +
		"---\n{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: p}, spec: {containers: [{name: app, image: app}]}}")
	require.Equal(t, "1-29-6", object.Annotation(u.List("v1", "Pod", "shop", "")[0], "istio.io/rev"))
	u.RequireSettled()

	t.Log("what istiod sets is not drift, and survives an upgrade")
	validators := []object.Ref{defaultValidator, webhooks(diff.ValidatingWebhooks, "istio-validator-1-29-6-istio-system")}
	before := map[object.Ref]string{}
	for _, ref := range validators {
		before[ref] = object.Text(firstHook(u, ref), "clientConfig", "caBundle")
		require.NotEmpty(t, before[ref])
		u.Patch(ref, `[{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}]`)
	}
	u.RequireSettled()
	result = u.Do(u.Config(minimal + "  istiod: {values: {pilot: {traceSampling: 5}}}\n"))
	require.Contains(t, result.Headline(), "1 changed, 4 unchanged")
	for _, ref := range validators {
		require.Equal(t, before[ref], object.Text(firstHook(u, ref), "clientConfig", "caBundle"))
		require.Equal(t, "Fail", firstHook(u, ref)["failurePolicy"])
	}
	u.RequireSettled()

	t.Log("a tag that was deleted comes back with its caBundle")
	tag := webhooks(diff.MutatingWebhooks, "istio-revision-tag-prod-stable")
	// The autoscaler adds a replica in its own time, which must not be while nothing injects.
	opstest.Eventually(t, "the gateway's second pod", func() bool { return len(u.List("v1", "Pod", "istio-ingress", "")) == 2 })
	u.Delete(tag)
	require.Contains(t, u.Status().Findings.Report(), `Namespace shop: follows "prod-stable", which is no tag or revision`)
	require.Equal(t, "Plan: 1 to repair · 4 unchanged", u.Plan(u.Again()).Summary())
	u.Do(u.Again())
	require.True(t, u.Status().Healthy)

	t.Log("an istiod that was stopped is one finding, and an apply starts it again")
	u.Patch(opstest.Deployment("istio-system", "istiod-1-29-6"), `{"spec": {"replicas": 0}}`)
	opstest.Eventually(t, "its webhooks to fail", func() bool { return strings.Contains(u.Status().Findings.Report(), "has no backend") })
	faults := u.Status().Findings.Errors()
	require.Len(t, faults, 1, faults.Report())
	require.Contains(t, faults[0].Headline(), "Deployment istio-system/istiod-1-29-6: is scaled to 0")
	u.Do(u.Again())
	require.True(t, u.Status().Healthy)

	t.Log("a new version in the file moves the default validator only once its istiod exists")
	u.Sandbox.ResetRequests()
	u.Do(u.Config(strings.Replace(minimal, "1.29.6", "1.30.3", 1), ops.Flags{SkipCanary: true}))
	writes := strings.Join(u.Writes(), "\n")
	require.Regexp(t, `(?s)customresourcedefinitions.*POST /apis/apps/v1/namespaces/istio-system/deployments.*istiod-default-validator`, writes)
	requireValidatorBacked(t, u, "istiod-1-30-3")
	require.NotContains(t, fmt.Sprint(u.Status().Components), "istio-crds", "a step of one upgrade is no lasting component")
	require.Contains(t, u.Plan(u.Again()).Plan.AllProblems().Report(), "istiod-1-29-6: is installed but no longer in the file")
	require.Contains(t, u.Refusal(u.Again(ops.Flags{Prune: true})), "istiod-1-29-6: is still in use\n  | Pod shop/p runs on it")
	u.RequireSettled()

	t.Log("a stale file cannot undo that")
	require.Contains(t, u.Refusal(u.Config(minimal)), "istio-tag-prod-stable: 1.29.6 is older than the installed 1.30.3")
}
