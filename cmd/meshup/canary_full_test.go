//go:build full

package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/monitor"
	"meshup/presets/ops/opstest"
)

func TestFullCanaryByCommands(t *testing.T) {
	example := opstest.Example(t, "minimal-istio.yaml")
	s := newShell(t, opstest.NewUserWithCharts(t, sandboxtest.Start(t, sandbox.Options{})))
	s.Config(example)
	s.meshup(0, "apply --yes")
	s.Create(opstest.Namespace("shop", "istio-injection: enabled") + opstest.App("shop", "cart", "cart:1", ""))
	opstest.Eventually(t, "the workload", func() bool { return len(s.Status().Rollouts) == 0 })
	stop := s.KeepCreatingPods("shop")
	roles := func() string {
		out, _ := s.meshup(0, "status -o json")
		var picture struct{ Roles monitor.Roles }
		require.NoError(t, json.Unmarshal([]byte(out), &picture))
		r := picture.Roles
		return r.Stable.Version + " " + r.Canary.Version + " " + r.OldStable.Revision + " " + r.Gateway.Version
	}
	step := func(line, want string) {
		out, _ := s.meshup(0, "canary "+line+" --yes -o json")
		types, result := jsonLines(t, out)
		require.Equal(t, "plan", types[0])
		require.Equal(t, true, result["ok"])
		require.Equal(t, want, roles(), line)
	}
	step("start v1.30.3", "1.29.6 1.30.3  1.29.6")

	heal := s.Sandbox.Inject(sandbox.Fault{Kind: sandbox.CrashLoop, Match: func(pod *corev1.Pod) bool {
		return pod.Namespace == "shop" && pod.Annotations["istio.io/rev"] == "1-30-3"
	}})
	out, _ := s.meshup(1, "canary shift shop --yes --rollback-on-failure")
	require.Regexp(t, `(?s)Failed: canary shift.*keeps crashing.*Done: canary rollback`, out)
	require.Equal(t, "enabled", object.Label(s.Get(object.Namespace("shop")), "istio-injection"))
	heal()

	step("shift shop --batch-size 1 --soak 100ms", "1.29.6 1.30.3  1.29.6")
	step("promote", "1.30.3  1-29-6 1.30.3")
	step("rollback", "1.29.6 1.30.3  1.29.6")
	step("promote", "1.30.3  1-29-6 1.30.3")
	step("retire", "1.30.3   1.30.3")
	require.Positive(t, stop())
	s.meshup(0, "plan --detailed-exitcode")
}
