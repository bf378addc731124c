//go:build full

package istio_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func withGatewayAPI(t *testing.T, u *opstest.User) {
	t.Helper()
	bundle, err := os.ReadFile(u.Options.Mirror + "/github.com/kubernetes-sigs/gateway-api/releases/download/v1.2.1/standard-install.yaml")
	require.NoError(t, err)
	u.Create(string(bundle))
}

func managedGateway(namespace, name string) string {
	return fmt.Sprintf("\n---\n{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {namespace: %s, name: %s}, "+
		"spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}}", namespace, name)
}

func TestFullOneIstiodOwnsAGatewayAtEveryMoment(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]string{
		"from a revision named default": "istio: {revisions: [{name: default, version: 1.29.6}]}",
		"ambient, outside istio-system": "istio: {mode: ambient, namespace: mesh, revisions: [{version: 1.29.6}]}",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			withGatewayAPI(t, u)
			u.Do(u.Config(config))
			u.Create(opstest.Namespace("shop", "istio-injection: enabled") + managedGateway("default", "public") + managedGateway("shop", "private"))
			opstest.Eventually(t, "the gateways", func() bool { return proxiesOf(u, "default", "") != "" && proxiesOf(u, "shop", "") != "" })
			u.Do(ops.CanaryStart("1.30.3", none))

			crashing := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: func(pod *corev1.Pod) bool {
				return pod.Namespace == "shop" && pod.Annotations["istio.io/rev"] == "1-30-3"
			}})
			shift := ops.CanaryShift([]string{"shop"}, none)
			assert.Equal(t, "shop/deploy/private-istio", u.Plan(shift).Restarts()[0][0].Row(), "istiod rolls it, and it is listed and judged all the same")
			assert.Contains(t, opstest.Outcome(t, u.Fail(shift), "shop/deploy/private-istio"), "keeps crashing")
			crashing()
			u.AwaitRest()
			u.Do(shift)

			assert.Contains(t, u.Plan(ops.CanaryPromote(none)).Plan.AllProblems().Report(), "default/public-istio: rolls as soon as its tag moves")
			u.Do(ops.CanaryPromote(none))
			u.RequireSettled()
			for _, ref := range []object.Ref{opstest.Deployment("default", "public-istio"), opstest.Deployment("shop", "private-istio")} {
				assert.Equal(t, "1-30-3", proxiesOf(u, ref.Namespace, ""))
				assert.LessOrEqual(t, u.Get(ref).GetGeneration(), int64(6), "two istiods rewrote %s in turn", ref)
			}
		})
	}
}

// undoRestarts is an operator that puts a Deployment's template back whenever someone edits it.
func undoRestarts(ctx context.Context, u *opstest.User, namespace, name string) {
	deployments := u.Cluster.Typed.AppsV1().Deployments(namespace)
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if d, err := deployments.Get(ctx, name, metav1.GetOptions{}); err == nil && len(d.Spec.Template.Annotations) > 0 {
			undo := []byte(`{"spec": {"template": {"metadata": {"annotations": null}}}}`)
			_, _ = deployments.Patch(ctx, name, types.MergePatchType, undo, metav1.PatchOptions{})
		}
	}
}

func TestFullStepsRespectIstiodsSettingsAndOtherControllers(t *testing.T) {
	t.Parallel()
	const config = `istio:
  revisions: [{version: 1.29.6}]
  istiod:
    values:
      meshConfig: {discoverySelectors: [{matchLabels: {istio-injection: enabled}}, {matchLabels: {mesh: "yes"}}]}
      sidecarInjectorWebhook: {neverInjectSelector: [{matchLabels: {app: batch}}]}
`
	annotated := "metadata: {annotations: {inject.istio.io/templates: grpc-simple}, labels"
	proxyless := strings.Replace(opstest.App("shop", "grpc", "app:1", ""), "metadata: {labels", annotated, 1)
	u := installed(t, config, opstest.Namespace("shop", "istio-injection: enabled")+proxyless+
		opstest.App("shop", "batch", "app:1", "")+opstest.App("shop", "owned", "app:1", "")+opstest.App("shop", "stuck", "app:1", ""))

	t.Log("a pod that istiod passes over on purpose is not stale")
	assert.Empty(t, u.Status().Findings)
	assert.False(t, u.Plan(ops.Restart(nil, none)).Writes())

	t.Log("no namespace is put, or left, where istiod does not watch it")
	assert.Contains(t, u.Refusal(u.Config(config+"  inject: [search]")), "Namespace search: would match none of the discoverySelectors of 1-29-6")
	u.Config(config)
	u.Create(opstest.Namespace("unseen", "istio.io/rev: prod-stable"))
	assert.Contains(t, u.Status().Findings.Report(), "Namespace unseen: is in the mesh, but matches none")
	u.Do(ops.CanaryStart("1.30.3", none))
	shift := ops.CanaryShift([]string{"shop"}, none)
	assert.Contains(t, u.Refusal(shift), "Namespace shop: would match none of the discoverySelectors of 1-30-3")
	u.Patch(object.Namespace("shop"), `{"metadata": {"labels": {"mesh": "yes"}}}`)

	t.Log("neither a rollout that was stuck before, nor an owner that undoes restarts, holds up a step")
	u.Patch(opstest.Deployment("shop", "stuck"), `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "app:missing"}]`)
	opstest.Eventually(t, "the rollout to stick", func() bool { return strings.Contains(u.Status().Findings.Error(), "app:missing") })
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.SlowPull, Match: func(pod *corev1.Pod) bool {
		return pod.Labels["app"] == "owned" && pod.Annotations["istio.io/rev"] == "1-30-3"
	}})
	go undoRestarts(t.Context(), u, "shop", "owned")
	summary := u.Do(shift).Summary()
	assert.Contains(t, summary, "left alone: shop/deploy/stuck, since it was failing before")
	assert.Contains(t, summary, "left alone: shop/deploy/owned, since its owner undoes a restart")
	u.Do(ops.CanaryRollback(none))
}
