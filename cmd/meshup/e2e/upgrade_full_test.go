//go:build full

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/engine/traffic"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// quickGate keeps the tests short. Their loads are heavy enough to be judged in that time.
const quickGate = "  gate: {window: 3s}\n"

var busy = sandbox.Load{PerSecond: 2000, ErrorShare: 0.02}

// withApps gives staging, shop and payments an application each, with traffic.
func withApps(t *testing.T, config string) *opstest.User {
	t.Helper()
	t.Parallel()
	u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	u.Do(u.Config(config))
	u.AwaitInjection("staging", "shop", "payments")
	u.Create(opstest.App("staging", "web", "app:1", "") + opstest.App("shop", "cart", "app:1", "") + opstest.App("payments", "ledger", "app:1", ""))
	u.AwaitRest()
	u.Sandbox.Drive(busy)
	return u
}

func proxyImage(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if strings.HasSuffix(container.Name, "-proxy") {
			return container.Image
		}
	}
	return ""
}

// worseOn gives an application another load once its proxy's image has a tag.
func worseOn(u *opstest.User, app, tag string, load sandbox.Load) (stop func()) {
	load.Match = func(pod *corev1.Pod) bool { return pod.Labels["app"] == app && strings.HasSuffix(proxyImage(pod), tag) }
	return u.Sandbox.Drive(load)
}

// proxyTags lists the tags of the proxies that run in some namespaces.
func proxyTags(t *testing.T, u *opstest.User, namespaces ...string) (tags []string) {
	for _, namespace := range namespaces {
		for _, o := range u.List("v1", "Pod", namespace, "") {
			pod, err := object.As[corev1.Pod](o)
			require.NoError(t, err)
			if image := proxyImage(pod); image != "" && pod.DeletionTimestamp == nil {
				tags = append(tags, image[strings.LastIndex(image, ":")+1:])
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(tags)))
}

// throughKills kills an intent at seeded points, and runs it again each time until it ends by itself.
func throughKills(t *testing.T, u *opstest.User, intent ops.Intent, seed uint64, mostWrites int) *ops.Result {
	random := rand.New(rand.NewPCG(seed, seed))
	for range 3 {
		at := 1 + random.IntN(mostWrites)
		if result := u.Kill(intent, at); result != nil {
			return result
		}
		t.Logf("killed at write %d, in %+v", at, u.Status().Step)
	}
	result, err := u.Try(t.Context(), intent)
	require.NoError(t, err)
	return result
}

func verdictOf(t *testing.T, result *ops.Result, row string) traffic.Verdict {
	t.Helper()
	at := slices.IndexFunc(result.Outcomes, func(o event.Outcome) bool { return o.Name == row && o.Traffic != nil })
	require.NotEqual(t, -1, at, "no verdict on %s in:\n%s", row, result.Summary())
	return *result.Outcomes[at].Traffic
}

func productionIstio(t *testing.T) string {
	return strings.Replace(opstest.Example(t, "production-istio.yaml"), "inject: [staging, shop]", "inject: [staging, shop, payments]", 1) + quickGate
}

func TestFullAnIstioUpgradeIsJudgedByItsTraffic(t *testing.T) {
	u := withApps(t, productionIstio(t))
	everywhere := []string{"staging", "shop", "payments", "istio-ingress"}
	upgrade := ops.Upgrade("1.30.3", ops.Flags{})
	untouched := u.List("v1", "Pod", "payments", "")[0].GetUID()
	planned := u.Plan(upgrade)
	assert.Contains(t, planned.Gate(), "pods/portforward")
	assert.Nil(t, planned.Plan.Step("istio-crds"), "the preview shows only what will run")

	t.Log("a workload that is ready but worse takes everything back, kills or not, and later waves are never touched")
	mend := worseOn(u, "cart", "1.30.3", sandbox.Load{PerSecond: 2000, ErrorShare: 0.3})
	for _, result := range []*ops.Result{throughKills(t, u, upgrade, 1, 25), u.Fail(upgrade)} {
		require.False(t, result.OK())
		require.True(t, result.WayBack.OK(), result.Summary())
		assert.Equal(t, []string{"1.29.6"}, proxyTags(t, u, everywhere...))
		assert.Nil(t, u.Status().Step)
	}
	assert.True(t, u.Said("errors among requests received rose from 2.0% to"))
	assert.Equal(t, untouched, u.List("v1", "Pod", "payments", "")[0].GetUID())
	mend()

	t.Log("a good one ends on the new version, with its gateways judged too")
	result := throughKills(t, u, upgrade, 2, 30)
	require.True(t, result.OK(), result.Summary())
	assert.Equal(t, []string{"1.30.3"}, proxyTags(t, u, everywhere...))
	assert.True(t, u.Said("istio-ingress/deploy/istio-ingressgateway: on 1-30-3; passed"))
	u.RequireSettled()

	u.Do(ops.Upgrade("1.30.3", ops.Flags{Retire: true}))
	assert.Nil(t, u.Get(opstest.Deployment("istio-system", "istiod-1-29-6")))
	u.RequireSettled()
}

func TestFullALinkerdUpgradeIsJudgedByItsTraffic(t *testing.T) {
	u := withApps(t, "linkerd: {version: 2025.10.7, inject: [staging, shop, payments]}\nrollout:\n  waves: [[staging], [shop]]\n"+quickGate)
	everywhere := []string{"staging", "shop", "payments", "linkerd"}
	upgrade := ops.Upgrade("2026.6.3", ops.Flags{})
	untouched := u.List("v1", "Pod", "payments", "")[0].GetUID()

	mend := worseOn(u, "cart", "edge-26.6.3", sandbox.Load{PerSecond: 2000, ErrorShare: 0.3})
	result := throughKills(t, u, upgrade, 3, 70)
	require.False(t, result.OK())
	require.True(t, result.WayBack.OK(), result.Summary())
	assert.Equal(t, []string{"edge-25.10.7"}, proxyTags(t, u, everywhere...))
	assert.Equal(t, untouched, u.List("v1", "Pod", "payments", "")[0].GetUID())
	u.RequireSettled()
	mend()

	result = throughKills(t, u, upgrade, 4, 40)
	require.True(t, result.OK(), result.Summary())
	assert.Equal(t, []string{"edge-26.6.3"}, proxyTags(t, u, everywhere...))
	u.RequireSettled()
}

func TestFullTheGateCatchesWhatReadinessMisses(t *testing.T) {
	const config = "istio: {revisions: [{version: 1.29.6}], inject: [staging, shop, payments]}\nrollout:\n"
	u := withApps(t, config+quickGate)
	u.Create(opstest.App("shop", "idle", "app:1", ""))
	u.Sandbox.Drive(sandbox.Load{Match: opstest.PodsOf("idle")})
	u.AwaitRest()
	u.Do(ops.CanaryStart("1.30.3", ops.Flags{}))
	shift := ops.CanaryShift([]string{"shop"}, ops.Flags{RollbackOnFailure: true})

	for want, load := range map[string]sandbox.Load{
		"and now up to 500 ms":                            {PerSecond: 2000, Latency: 300 * time.Millisecond},
		"requests received a second, and now has none":    {},
		"rejected its configuration: Listener: no filter": {PerSecond: 2000, RejectedConfig: "no filter"},
	} {
		mend := worseOn(u, "cart", "1.30.3", load)
		result := u.Fail(shift)
		assert.Contains(t, verdictOf(t, result, "shop/deploy/cart").Reason, want)
		assert.Equal(t, traffic.NotJudged, verdictOf(t, result, "shop/deploy/idle").Outcome)
		assert.Contains(t, result.Headline(), "1 not judged by traffic")
		mend()
	}

	t.Log("an istiod that cannot be asked about the proxy's configuration is no pass")
	u.Sandbox.Intercept(func(r sandbox.Request) int {
		if strings.Contains(r.Path, "/pods/istiod-") && strings.HasSuffix(r.Path, "/portforward") {
			return http.StatusForbidden
		}
		return 0
	})
	unasked := verdictOf(t, u.Do(ops.CanaryShift([]string{"staging"}, ops.Flags{})), "staging/deploy/web")
	assert.Equal(t, traffic.NotJudged, unasked.Outcome)
	assert.Contains(t, unasked.Reason, "the control plane did not say")
	u.Sandbox.Intercept(nil)
	u.Do(ops.CanaryRollback(ops.Flags{}))

	t.Log("the user's own check gets the batch, with no shell")
	script := opstest.Write(t, u.Dir, "smoke.sh", "#!/bin/sh\necho \"$1 $MESHUP_WORKLOADS\"\necho \"$KUBECONFIG\"\nexit 3\n")
	require.NoError(t, os.Chmod(script, 0o700))
	file, err := os.ReadFile(u.Options.File)
	require.NoError(t, err)
	u.Do(u.Config(strings.Replace(string(file), "{window: 3s}", "{window: 3s, command: [./smoke.sh, $HOME]}", 1)))
	checked := opstest.Outcome(t, u.Fail(shift), "shop/deploy/cart")
	assert.Contains(t, checked, "exit status 3\n  | $HOME shop/deploy/cart shop/deploy/idle")
	assert.Contains(t, checked, u.Sandbox.KubeconfigPath())

	t.Log("but never one that only the cluster names")
	colleague := opstest.NewUserWithCharts(t, u.Sandbox)
	assert.Contains(t, colleague.Refusal(shift), "--accept gate-command")

	t.Log("and an upgrade does not start blind")
	u.Create(fmt.Sprintf(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s}, rules: [{apiGroups: ["*"], resources: ["*"], verbs: [list, watch]},
  {apiGroups: [""], resources: [secrets, configmaps, namespaces, services, serviceaccounts], verbs: [get]},
  {apiGroups: [apps, autoscaling, policy, rbac.authorization.k8s.io, admissionregistration.k8s.io, apiextensions.k8s.io], resources: ["*"], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {kind: ClusterRole, name: %[1]s}, subjects: [{kind: User, name: %[1]s}]}
`, "blind"))
	u.AwaitRight("blind", "list", "pods", "")
	u.Options.Connection.Kubeconfig = opstest.Write(t, u.Dir, filepath.Join("blind", "kubeconfig"), string(u.Sandbox.KubeconfigFor("blind")))
	assert.Regexp(t, "would run blind\n  \\| you may not create pods/portforward", u.Refusal(ops.Upgrade("1.30.3", ops.Flags{})))
}

func TestFullAnUpgradeCarriesASecretValueAndItsUndoSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	undo := func(id int) ops.Intent {
		intent, err := u.Session().Undo(t.Context(), id, ops.Flags{})
		require.NoError(t, err)
		return intent
	}
	const istiod = "istiod: {secretValues: {env.PHRASE: {file: secret}}}"
	opstest.Write(t, u.Dir, "secret", "two words")
	u.Do(u.Config("istio: {revisions: [{version: 1.29.6}], " + istiod + "}"))
	u.Do(u.Config("istio: {" + istiod + "}"))

	u.Do(ops.Upgrade("1.30.3", ops.Flags{}))
	assert.Contains(t, u.Helm("get", "values", "istiod-1-30-3", "--namespace", "istio-system"), "two words")
	assert.Contains(t, u.Do(undo(3)).Summary(), "`meshup undo 3` takes back the rest")
	assert.NotContains(t, u.Plan(undo(3)).Plan.AllProblems().Report(), "does not go back")

	t.Log("a config that names no revision cannot bring back a retired one")
	u.Do(ops.Upgrade("1.30.3", ops.Flags{Retire: true}))
	assert.Contains(t, u.Plan(undo(3)).Plan.AllProblems().Report(), "its version was 1.29.6, and will be 1.30.3")
}

func TestFullAPromotionIsNotDoneUntilZtunnelHasPassed(t *testing.T) {
	t.Parallel()
	u := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	u.Do(u.Config("istio: {mode: ambient, inject: [shop], revisions: [{version: 1.29.6}]}\nrollout:\n" + quickGate))
	u.Sandbox.Drive(busy)
	u.Do(ops.CanaryStart("1.30.3", ops.Flags{}))
	mend := worseOn(u, "ztunnel", "1.30.3", sandbox.Load{PerSecond: 2000, ErrorShare: 0.5})
	promote := ops.CanaryPromote(ops.Flags{})

	for range 2 {
		assert.Contains(t, verdictOf(t, u.Fail(promote), "istio-system/ds/ztunnel").Reason, "errors among connections accepted rose")
	}

	mend()
	result := u.Do(promote)
	assert.Equal(t, traffic.Passed, verdictOf(t, result, "istio-system/ds/ztunnel").Outcome)
	assert.Contains(t, result.Headline(), "1 judged again")
}
