//go:build full

package tui

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
	"meshup/presets/ops/scene"
)

func TestFullCanaryByKeys(t *testing.T) {
	t.Parallel()
	user := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	user.Do(user.Config("istio: {revisions: [{version: 1.29.6}], gateway: {}}"))
	user.Create(opstest.Namespace("payments", "istio.io/rev: prod-stable") + opstest.App("payments", "ledger", "app:1", "") +
		opstest.Namespace("shop", "istio-injection: enabled") + opstest.App("shop", "cart", "app:1", ""))
	opstest.Eventually(t, "the workloads", func() bool { return len(user.Status().Rollouts) == 0 })
	stop := user.KeepCreatingPods("shop", "payments")

	term := open(t, user.Session(), Start{Screen: Canary})
	// step takes one step from its key to its end on the canary screen, and checks that nothing is written before y.
	step := func(key, command string, previewed []string, afterwards ...string) {
		t.Helper()
		user.Sandbox.ResetRequests()
		term.press(key)
		term.see(append(previewed, "Plan:", "y confirm")...)
		require.Empty(t, user.Writes())
		term.press("y")
		term.see(append(afterwards, "Done: canary "+command)...)
	}
	term.see("Istio 1.29.6 → 1.30.3", "● check")
	term.press("t") // no port forward counts as a write
	step("I", "start", []string{"+ istiod-1-30-3"}, "● shift", "[ ] shop")

	heal := user.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Message: "panic: new proxy", Match: func(pod *corev1.Pod) bool {
		return pod.Namespace == "shop" && pod.Annotations["istio.io/rev"] == "1-30-3"
	}})
	term.press("down", "space", "s")
	term.see("Plan:", "shop/deploy/cart")
	term.press("y")
	term.see("Failed: canary shift", "Caught", "keeps crashing", "panic: new proxy", "Press b")
	step("b", "rollback", nil, "● shift", "shop")
	assert.Equal(t, "enabled", object.Label(user.Get(object.Namespace("shop")), "istio-injection"))

	unasked := open(t, user.Session(), Start{Screen: Preview, Intent: ops.CanaryShift([]string{"shop"}, ops.Flags{RollbackOnFailure: true})})
	unasked.see("Plan:")
	unasked.press("y")
	unasked.see("Failed: canary shift")
	unasked.press("q")
	results := unasked.exit().Results
	require.Len(t, results, 1)
	assert.True(t, results[0].WayBack.OK(), results[0].Summary())
	heal()

	step("s", "shift", []string{"shop/deploy/cart"}, "→  shop")
	term.press("x")
	term.see("Refused", "is still in use", "shifted: shop", "press b")
	step("p", "promote", []string{"istio-tag-prod-stable"}, "● retire", "Press x")
	step("b", "rollback", nil, "● shift")
	step("p", "promote", nil, "● retire")
	step("x", "retire", []string{"- istiod-1-29-6"}, "Istio 1.30.3", "No version newer")
	assert.Positive(t, stop())
	user.RequireSettled()
}

func TestFullTheSceneShowsABadUpgradeBeingCaught(t *testing.T) {
	t.Parallel()
	user := opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{}))
	require.NoError(t, scene.Upgrade(t.Context(), user.Sandbox, user.Options))

	term := open(t, user.Session(), Start{Screen: Canary, Intro: scene.Intro})
	term.see("simulated", "Press A")
	term.press("A")
	term.see("Plan:")
	term.press("y")
	term.see("Applying", "Namespaces")
	term.press("d")
	term.see("Applying", "Components and workloads")
	term.press("c")
	term.see("judging")
	term.see("Caught", "shop/"+scene.Breaks)
	term.see("Everything is back on " + scene.From)
	term.press("q")
	require.Len(t, term.exit().Results, 1)
	assert.True(t, term.exit().Results[0].WayBack.OK())
}
