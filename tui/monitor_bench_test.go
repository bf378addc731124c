package tui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops/opstest"
)

const benchNamespaces, benchDeployments = 200, 500

// BenchmarkMonitor runs the monitor in a process of its own, since the sandbox's simulation lives in this one.
func BenchmarkMonitor(b *testing.B) {
	user := opstest.NewUserWithCharts(b, sandboxtest.Start(b, sandbox.Options{}))
	user.Do(user.Config("istio:"))
	for n := range benchNamespaces {
		user.Create(opstest.Namespace(benchNamespace(n), "istio.io/rev: prod-stable"))
	}
	// A simulated sidecar is lighter than a real one, so the app makes up the weight.
	var env []string
	for i := range 40 {
		env = append(env, fmt.Sprintf("{name: SETTING_%d, value: %s}", i, strings.Repeat("x", 60)))
	}
	for d := range benchDeployments {
		manifest := opstest.App(benchNamespace(d), fmt.Sprint("app-", d), "app:1", "")
		user.Create(strings.Replace(manifest, "name: app,", "name: app, env: ["+strings.Join(env, ", ")+"],", 1))
	}
	b.Run("pods=50000,replayed", func(b *testing.B) {
		const pods = 50_000
		scale(b, user, 1)
		measure(b, user, probeTask{Proxies: pods, Kubeconfig: replaying(b, user, pods/benchDeployments)})
	})
	for _, pods := range []int{500, 5000} {
		b.Run(fmt.Sprint("pods=", pods), func(b *testing.B) {
			scale(b, user, pods/benchDeployments)
			measure(b, user, probeTask{Proxies: pods})
		})
	}
	b.Run("flood", func(b *testing.B) {
		const namespace = "zz" // the monitor's last row
		user.Create(opstest.Namespace(namespace, "istio.io/rev: prod-stable") +
			"---\n{apiVersion: v1, kind: Pod, metadata: {name: loud, namespace: zz}, spec: {containers: [{name: app, image: 'app:1'}]}}")
		opstest.Eventually(b, "the pod", func() bool { return user.Sandbox.Flood(b.Context(), namespace, "loud", "app", 50_000) == nil })
		measure(b, user, probeTask{Flood: true})
	})
}

func benchNamespace(n int) string { return fmt.Sprintf("team-%03d", n%benchNamespaces) }

// scale returns when every Deployment has that many ready pods.
func scale(b *testing.B, user *opstest.User, replicas int) {
	each := func(do func(object.Ref)) {
		for d := range benchDeployments {
			do(opstest.Deployment(benchNamespace(d), fmt.Sprint("app-", d)))
		}
	}
	each(func(ref object.Ref) { user.Patch(ref, fmt.Sprintf(`{"spec": {"replicas": %d}}`, replicas)) })
	each(func(ref object.Ref) {
		isReady := func() bool { return object.Map(user.Get(ref).Object, "status")["availableReplicas"] == int64(replicas) }
		for deadline := time.Now().Add(10 * time.Minute); !isReady(); time.Sleep(time.Second) {
			require.True(b, time.Now().Before(deadline), "%s is not ready", ref)
		}
	})
}

// measure reports the median of each figure over the runs, and the slowest full picture.
func measure(b *testing.B, user *opstest.User, task probeTask) {
	runs := map[string][]float64{}
	task.Kubeconfig, task.Mirror, task.CacheDir = cmp.Or(task.Kubeconfig, user.Sandbox.KubeconfigPath()), user.Options.Mirror, user.Options.CacheDir
	for b.Loop() {
		task.Launched = time.Now()
		encoded, err := json.Marshal(task)
		require.NoError(b, err)
		probe := exec.CommandContext(b.Context(), os.Args[0])
		probe.Env, probe.Stderr = append(os.Environ(), probeVariable+"="+string(encoded), "CLICOLOR_FORCE=1", "GOGC="), os.Stderr
		out, err := probe.Output()
		require.NoError(b, err)
		var figures map[string]float64
		require.NoError(b, json.Unmarshal(out, &figures))
		figures["cpu-ms"] = milliseconds(probe.ProcessState.UserTime() + probe.ProcessState.SystemTime())
		for unit, figure := range figures {
			runs[unit] = append(runs[unit], figure)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, figures := range runs {
		slices.Sort(figures)
		b.ReportMetric(figures[len(figures)/2], unit)
		if unit == "full-picture-ms" {
			b.ReportMetric(slices.Max(figures), "slowest-"+unit)
		}
	}
}
