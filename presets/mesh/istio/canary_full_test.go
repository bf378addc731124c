//go:build full

package istio_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/diff"
	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// Three ways to join the mesh, each with a workload.
var (
	tagged  = opstest.Namespace("tagged", "istio.io/rev: prod-stable") + opstest.App("tagged", "a", "app:1", "")
	enabled = opstest.Namespace("enabled", "istio-injection: enabled") + opstest.App("enabled", "b", "app:1", "")
	pinned  = opstest.Namespace("pinned", "istio.io/rev: 1-29-6") + opstest.App("pinned", "c", "app:1", "")
)

// layout says, for each namespace, how it is labelled and what its pods run.
func layout(u *opstest.User, namespaces ...string) string {
	var parts []string
	for _, name := range namespaces {
		namespace := u.Get(object.Namespace(name))
		var proxies []string
		for _, pod := range u.List("v1", "Pod", name, "") {
			if pod.GetDeletionTimestamp() == nil {
				proxies = append(proxies, object.Annotation(pod, "istio.io/rev"))
			}
		}
		slices.Sort(proxies)
		running := strings.Join(slices.Compact(proxies), "+")
		parts = append(parts, fmt.Sprintf("%s%s:%s", object.Label(namespace, "istio-injection"), object.Label(namespace, "istio.io/rev"), running))
	}
	return strings.Join(parts, " ")
}

func TestFullCanaryHasNoGapAndKeepsWhatLabelsMean(t *testing.T) {
	t.Parallel()
	u := installed(t, "# our mesh\n"+minimal, tagged+enabled+pinned+opstest.Namespace("plain", ""))
	all := []string{"tagged", "enabled", "pinned", "istio-ingress"}
	stop := u.KeepCreatingPods(all[:3]...)
	tag := webhooks(diff.MutatingWebhooks, "istio-revision-tag-prod-stable")
	tagUID := u.Get(tag).GetUID()
	step := func(intent ops.Intent, wantLayout, wantValidator string) {
		t.Helper()
		u.Do(intent)
		require.Equal(t, wantLayout, layout(u, all...), intent.Command)
		requireValidatorBacked(t, u, wantValidator)
		require.Nil(t, u.Status().Step)
		u.RequireSettled()
	}

	require.Contains(t, u.Refusal(ops.CanaryPromote(none)), "there is no canary revision")
	require.Contains(t, u.Refusal(ops.CanaryStart("1.32.0", none)), "go 1.29.6 → 1.31 → 1.32.0")
	require.Contains(t, u.Refusal(ops.CanaryStart("1.30.4", none)), "1.30.3")
	step(ops.CanaryStart("1.30.3", none), "prod-stable:1-29-6 enabled:1-29-6 1-29-6:1-29-6 :1-29-6", "istiod-1-29-6")
	require.Contains(t, u.Refusal(ops.CanaryStart("1.30.3", none)), "is already the canary")
	require.Contains(t, u.Refusal(ops.CanaryShift([]string{"plain"}, none)), "Namespace plain: is not in the mesh")

	step(ops.CanaryShift([]string{"enabled", "pinned"}, none), "prod-stable:1-29-6 prod-canary:1-30-3 prod-canary:1-30-3 :1-29-6", "istiod-1-29-6")
	require.Contains(t, u.Refusal(ops.CanaryRetire()), "shifted: enabled, pinned")

	shiftedPod, before := u.List("v1", "Pod", "enabled", "")[0].GetUID(), len(u.Events())
	step(ops.CanaryPromote(none), "prod-stable:1-30-3 enabled:1-30-3 1-30-3:1-30-3 :1-30-3", "istiod-1-30-3")
	require.Equal(t, shiftedPod, u.List("v1", "Pod", "enabled", "")[0].GetUID(), "what is on the right proxy is not restarted")
	require.Nil(t, u.Get(webhooks(diff.MutatingWebhooks, "istio-revision-tag-prod-canary")))
	events := u.Events()[before:]
	application := slices.IndexFunc(events, func(e event.Event) bool { return e.Component == "tagged/deploy/a" && e.State == event.Done })
	require.NotEqual(t, -1, application, "the application was never restarted")
	require.Less(t, application, slices.IndexFunc(events, func(e event.Event) bool { return e.Component == "istio-ingressgateway" }), "gateways go last")

	step(ops.CanaryRollback(none), "prod-stable:1-29-6 enabled:1-29-6 1-29-6:1-29-6 :1-29-6", "istiod-1-29-6")
	require.Equal(t, "1.30.3", u.Plan(u.Again()).Plan.Step("istio-base").Version, "the CRDs stay at the newer version")

	// Now the pinned namespace is not shifted, so it stays where its owner put it.
	step(ops.CanaryPromote(none), "prod-stable:1-30-3 enabled:1-30-3 1-29-6:1-29-6 :1-30-3", "istiod-1-30-3")
	require.Regexp(t, `istiod-1-29-6: is still in use\n  \| Namespace pinned names 1-29-6\n  \| Pod pinned/c-\S+ runs on it`, u.Refusal(ops.CanaryRetire()))
	u.Patch(object.Namespace("pinned"), `{"metadata": {"labels": {"istio.io/rev": "prod-stable"}}}`)
	require.Contains(t, u.Status().Findings.Report(), "stale proxies: 1-29-6, where new pods get 1-30-3\n  | pinned/deploy/c")
	u.Do(ops.Restart(nil, none))
	u.Create("{apiVersion: networking.istio.io/v1beta1, kind: ProxyConfig, metadata: {name: tuned, namespace: pinned, labels: {istio.io/rev: 1-29-6}}}")
	require.Contains(t, u.Refusal(ops.CanaryRetire()), "ProxyConfig pinned/tuned names 1-29-6", "no other istiod would read it")
	u.Delete(object.Ref{APIVersion: "networking.istio.io/v1beta1", Kind: "ProxyConfig", Namespace: "pinned", Name: "tuned"})
	step(ops.CanaryRetire(), "prod-stable:1-30-3 enabled:1-30-3 prod-stable:1-30-3 :1-30-3", "istiod-1-30-3")

	t.Logf("%d pods were injected", stop())
	require.Equal(t, tagUID, u.Get(tag).GetUID())
	require.NotContains(t, u.Helm("list", "-A"), "1.29.6")
	saved, err := os.ReadFile(u.Options.File)
	require.NoError(t, err)
	require.Equal(t, opstest.Header+"# our mesh\nistio:\n  revisions:\n    - version: 1.30.3\n      role: stable\n  gateway:\n", string(saved))
}

func TestFullCanaryInAmbientModeWithNoFile(t *testing.T) {
	t.Parallel()
	u := installed(t, "istio: {mode: ambient, inject: [shop], revisions: [{version: 1.29.6}]}", tagged)
	u.RequireSettled()
	u.Create(`{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {namespace: shop, name: waypoint},
  spec: {gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]}}`)
	require.NoError(t, os.Remove(u.Options.File))
	u.KeepCreatingPods("tagged")
	waypoint := object.Ref{APIVersion: "gateway.networking.k8s.io/v1", Kind: "Gateway", Namespace: "shop", Name: "waypoint"}
	step := func(intent ops.Intent, agents, waypointFollows string) {
		t.Helper()
		u.Do(intent)
		for _, name := range []string{"ztunnel", "istio-cni-node"} {
			agent := u.Get(object.Ref{APIVersion: "apps/v1", Kind: "DaemonSet", Namespace: "istio-system", Name: name})
			require.Contains(t, object.Containers(agent)[0]["image"], ":"+agents, intent.Command)
		}
		require.Equal(t, waypointFollows, object.Label(u.Get(waypoint), "istio.io/rev"), intent.Command)
		require.Empty(t, object.Label(u.Get(object.Namespace("shop")), "istio.io/rev"), "an ambient namespace must not start getting sidecars")
	}
	step(ops.CanaryStart("1.30.3", none), "1.29.6", "")
	step(ops.CanaryShift([]string{"shop", "tagged"}, none), "1.29.6", "prod-canary")
	require.Contains(t, u.Plan(ops.CanaryPromote(none)).Plan.AllProblems().Report(), "each node's mesh connections drop")
	step(ops.CanaryPromote(none), "1.30.3", "")
	step(ops.CanaryRollback(none), "1.29.6", "")
	step(ops.CanaryPromote(none), "1.30.3", "")
	step(ops.CanaryRetire(), "1.30.3", "")
	require.Equal(t, "prod-stable:1-30-3", layout(u, "tagged"))
	require.NoFileExists(t, u.Options.File)
	require.True(t, u.Status().Healthy, u.Status().Findings.Report())
	u.Create("{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: cart}, spec: {containers: [{name: app, image: app}]}}")
	require.Contains(t, u.Refusal(ops.Uninstall(nil, none)), "ztunnel: is still in use\n  | Pod shop/cart runs on it")
}

func TestFullAWorkloadThatCrashesOnTheCanaryStopsItsBatch(t *testing.T) {
	t.Parallel()
	as := func(kind, name, spec string) string { return workload(kind, "shop", name, spec) }
	u := installed(t, minimal, opstest.Namespace("shop", "istio-injection: enabled")+
		as("DaemonSet", "agent", "minReadySeconds: 0")+as("Deployment", "fine", "replicas: 2")+
		as("StatefulSet", "fragile", "serviceName: x")+as("StatefulSet", "later", "serviceName: x")+
		as("StatefulSet", "manual", "updateStrategy: {type: OnDelete}")+as("Deployment", "paused", "replicas: 1")+
		"---\n{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: bare}, spec: {containers: [{name: app, image: app}]}}")
	u.Patch(opstest.Deployment("shop", "paused"), `{"spec": {"paused": true}}`)
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.NeverReady, Match: opstest.PodsOf("report")})
	u.Create("{apiVersion: batch/v1, kind: Job, metadata: {namespace: shop, name: report}, " +
		"spec: {template: {metadata: {labels: {app: report}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}")
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Message: "cannot reach the database", Match: func(pod *corev1.Pod) bool {
		return pod.Labels["app"] == "fragile" && pod.Annotations["istio.io/rev"] == "1-30-3"
	}})
	careful := ops.Flags{AllowDowntime: true, BatchSize: 1, Soak: new(200 * time.Millisecond)}

	t.Log("a canary that is unhealthy takes no traffic")
	u.Do(ops.CanaryStart("1.30.3", none))
	heal := u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: func(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, "istiod-1-30-3") }})
	opstest.Eventually(t, "the canary to fail", func() bool {
		return object.Map(u.Get(opstest.Deployment("istio-system", "istiod-1-30-3")).Object, "status")["availableReplicas"] == nil
	})
	require.Contains(t, u.Refusal(ops.CanaryPromote(none)), "revision 1-30-3 is unhealthy")
	require.Contains(t, u.Refusal(ops.CanaryShift([]string{"shop"}, none)), "revision 1-30-3 is unhealthy")
	heal()
	opstest.Eventually(t, "the canary to recover", func() bool { picture := u.Status(); return picture.Healthy && len(picture.Rollouts) == 0 })

	shift := ops.CanaryShift([]string{"shop"}, careful)
	for range 2 { // running it again must not get past the workload that failed
		result := u.Fail(shift)
		require.Regexp(t, `(?s)^failed: container app keeps crashing.*\| cannot reach the database`, opstest.Outcome(t, result, "shop/sts/fragile"))
		require.Contains(t, opstest.Outcome(t, result, "shop/sts/later"), "blocked")
		require.Equal(t, "canary rollback", result.Undo.String())
		var left []string
		for _, w := range result.LeftAlone {
			left = append(left, w.Row())
		}
		require.Equal(t, []string{"shop/deploy/paused", "shop/job/report", "shop/pod/bare", "shop/sts/manual"}, left)
	}
	require.Equal(t, "1-29-6", object.Annotation(u.List("v1", "Pod", "shop", "app=later")[0], "istio.io/rev"))
	require.Contains(t, u.Refusal(u.Again()), "`canary shift` is under way")
	require.Contains(t, u.Refusal(ops.CanaryPromote(none)), "`meshup canary shift shop --allow-downtime --batch-size 1 --soak 200ms`, or undo it")

	t.Log("the way back works with the canary down too")
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: func(pod *corev1.Pod) bool { return strings.HasPrefix(pod.Name, "istiod-1-30-3") }})
	t.Log("and with a workload that is broken on any proxy")
	heal = u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: opstest.PodsOf("fine")})
	require.Contains(t, opstest.Outcome(t, u.Fail(ops.CanaryRollback(careful)), "shop/deploy/fine"), "failed")
	require.Nil(t, u.Status().Step)
	heal()
	u.Do(ops.CanaryRollback(none))
	require.Equal(t, "enabled:1-29-6", layout(u, "shop"))
	u.Do(ops.CanaryRetire())
	u.RequireSettled()
}

func TestFullTheStableTagSurvivesHelmUninstallOfTheOldRevision(t *testing.T) {
	t.Parallel()
	for name, tags := range map[string]string{"installed by meshup": "", "installed with revisionTags": "{prod-stable}"} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			tag := webhooks(diff.MutatingWebhooks, "istio-revision-tag-prod-stable")
			if charts := u.Options.Mirror + "/blob.istio.io/istio-release/charts/"; tags == "" {
				u.Do(u.Config(minimal))
			} else {
				u.Helm("install", "istio-base", charts+"base-1.29.6.tgz", "-n", "istio-system", "--create-namespace", "--set", "defaultRevision=1-29-6")
				u.Helm("install", "istiod-1-29-6", charts+"istiod-1.29.6.tgz", "-n", "istio-system", "--wait", "--set", "revision=1-29-6,revisionTags="+tags)
			}
			uid := u.Get(tag).GetUID()
			u.Create(opstest.Namespace("shop", "istio.io/rev: prod-stable") + opstest.App("shop", "a", "app:1", ""))
			opstest.Eventually(t, "a pod", func() bool { return len(u.List("v1", "Pod", "shop", "")) > 0 })
			u.KeepCreatingPods("shop") // a moment without a caBundle would refuse one

			u.Do(u.Config(minimal))
			u.Do(ops.CanaryStart("1.30.3", none))
			u.Do(ops.CanaryPromote(none))
			u.Helm("uninstall", "istiod-1-29-6", "-n", "istio-system", "--wait")

			require.Equal(t, uid, u.Get(tag).GetUID())
			require.Equal(t, "istiod-1-30-3", object.Text(firstHook(u, tag), "clientConfig", "service", "name"))
			require.Contains(t, u.Status().Findings.Report(), "Deployment istio-system/istiod-1-29-6: is missing")
			u.Do(ops.CanaryRetire())
			u.RequireSettled()
		})
	}
}

func TestFullAGatewayThatRollsAtOnceIsNamedFirst(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	bundle, err := os.ReadFile(u.Options.Mirror + "/github.com/kubernetes-sigs/gateway-api/releases/download/v1.2.1/standard-install.yaml")
	require.NoError(t, err)
	u.Create(string(bundle) + "\n---\n{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {namespace: default, name: public}, " +
		"spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}}")
	u.Do(u.Config("istio: {revisions: [{version: 1.28.10, role: stable}, {version: 1.29.6, role: canary}]}"))
	opstest.Eventually(t, "the gateway", func() bool { return proxiesOf(u, "default", "") != "" })
	before, err := os.ReadFile(u.Options.File)
	require.NoError(t, err)

	u.Sandbox.ResetRequests()
	_, err = u.Session().Do(t.Context(), ops.CanaryPromote(none), func(change *ops.Change) (bool, error) {
		require.Contains(t, change.Plan.AllProblems().Report(), "warning: Deployment default/public-istio: rolls as soon as its tag moves")
		require.Contains(t, change.Plan.AllProblems().Report(), "under istiod 1.28.10 its old pods lose their routes")
		return false, nil
	}, func(event.Event) {})
	require.ErrorIs(t, err, ops.ErrDeclined)
	require.Empty(t, u.Writes())
	after, err := os.ReadFile(u.Options.File)
	require.NoError(t, err)
	require.Equal(t, before, after)
}

// die reports false if the step needed no more than n writes, and succeeded.
func die(t *testing.T, u *opstest.User, intent ops.Intent, n int) (killed bool) {
	result := u.Kill(intent, n)
	if result != nil {
		require.True(t, result.OK(), result.Summary())
	}
	return result == nil
}

func TestFullAnySequenceOfStepsAndKillsLeavesEveryTagLive(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{1, 2} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, seed))
			u := installed(t, minimal, tagged+enabled)
			u.KeepCreatingPods("tagged", "enabled")
			requireTagsLive := func() {
				for _, tag := range u.List("admissionregistration.k8s.io/v1", diff.MutatingWebhooks, "", "istio.io/tag") {
					istiod := opstest.Deployment("istio-system", "istiod-"+object.Label(tag, "istio.io/rev"))
					require.NotNil(t, u.Get(istiod), "tag %s names no live revision", tag.GetName())
				}
			}
			for range 6 {
				intent := legalStep(u, random)
				writes := 40 // about as many as a step makes
				if intent.Command == "canary shift" {
					writes = 6
				}
				killed := die(t, u, intent, random.IntN(writes))
				t.Logf("%s, killed: %t", intent.Command, killed)
				requireTagsLive()
				if step := u.Status().Step; killed && step != nil && random.IntN(4) == 0 && intent.Command != "canary retire" {
					intent = ops.CanaryRollback(none)
					t.Log("rolled back instead of resumed")
				}
				if killed {
					u.Do(intent)
				}
				requireTagsLive()
				picture := u.Status()
				require.Nil(t, picture.Step)
				for _, namespace := range picture.Namespaces {
					require.Zero(t, namespace.Stale, namespace.Name)
				}
				u.Do(u.Again()) // a start that was rolled back halfway is finished by an ordinary apply
			}
		})
	}
}

func legalStep(u *opstest.User, random *rand.Rand) ops.Intent {
	roles := u.Status().Roles
	config, _ := os.ReadFile(u.Options.File)
	var steps []ops.Intent
	switch {
	case roles.OldStable.Revision != "":
		steps = []ops.Intent{ops.CanaryRollback(none), ops.CanaryRetire()}
	case roles.Canary.Revision == "":
		other := map[string]string{"1.29.6": "1.30.3", "1.30.3": "1.29.6"}[roles.Stable.Version]
		steps = []ops.Intent{ops.CanaryStart(other, ops.Flags{AllowDowngrade: true})}
	case strings.Contains(string(config), "shifted"):
		steps = []ops.Intent{ops.CanaryPromote(none), ops.CanaryRollback(none)}
	default:
		steps = []ops.Intent{ops.CanaryShift([]string{"tagged"}, none), ops.CanaryShift([]string{"enabled"}, none), ops.CanaryPromote(none), ops.CanaryRetire()}
	}
	return steps[random.IntN(len(steps))]
}

func TestFullStepsOnAClusterThatIsNotAllWell(t *testing.T) {
	t.Parallel()
	u := installed(t, minimal, tagged)
	u.Chart("own", "1.0.0", nil)
	const config = "istio: {revisions: [{version: 1.29.6}], cni: {}, gateway: {}, istiod: {values: {%s}}}\n" +
		"releases: [{name: own, chart: ./own, needs: [istio]}]"
	require.Contains(t, u.Plan(u.Config(fmt.Sprintf(config, "global: {tag: 1.29.6}"))).Plan.Step("istiod-1-29-6").Needs, "istio-cni", "the agent goes first")
	u.Do(u.Again())
	require.Contains(t, u.Refusal(ops.CanaryStart("1.30.3", none)), "value global.tag: would keep istiod-1-30-3 1.30.3 on the images of 1.29.6")
	u.Do(u.Config(fmt.Sprintf(config, "")))

	t.Log("one node's agent is down, one workload was failing already, and the colleague has neither the file nor its chart")
	node := object.Text(u.List("v1", "Pod", "istio-system", "k8s-app=istio-cni-node")[0].Object, "spec", "nodeName")
	u.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: func(pod *corev1.Pod) bool {
		return pod.Labels["k8s-app"] == "istio-cni-node" && pod.Spec.NodeName == node
	}})
	u.Create(opstest.App("tagged", "broken", "app:missing", ""))
	opstest.Eventually(t, "both to fail", func() bool {
		findings := u.Status().Findings.Error()
		return strings.Contains(findings, "istio-cni-node") && strings.Contains(findings, "app:missing")
	})
	colleague := opstest.NewUserWithCharts(t, u.Sandbox)
	colleague.Do(ops.CanaryStart("1.30.3", none))
	require.Contains(t, colleague.Do(ops.CanaryShift([]string{"tagged"}, none)).Summary(), "left alone: tagged/deploy/broken, since it was failing before")
	colleague.Do(ops.CanaryRollback(none))

	t.Log("what begins to use a revision after the preview keeps it")
	retire := colleague.Plan(ops.CanaryRetire())
	u.Create(opstest.Namespace("late", "istio.io/rev: prod-canary"))
	_, err := colleague.Session().Run(t.Context(), retire, func(event.Event) {})
	require.ErrorIs(t, err, ops.ErrStale)

	t.Log("and a sidecar that relies on the node agent keeps that")
	u.Create("{apiVersion: v1, kind: Pod, metadata: {namespace: default, name: relies, annotations: {sidecar.istio.io/status: '{}'}}," +
		" spec: {initContainers: [{name: istio-validation, image: app}], containers: [{name: app, image: app}]}}")
	require.Contains(t, u.Refusal(ops.Uninstall([]string{"istio-cni"}, none)), "istio-cni: is still in use\n  | Pod default/relies runs on it")
}
