package istio_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

// The CPU time includes the sandbox's proxy, which is in the same process.
func BenchmarkPlanningAnUninstallAmong5000Pods(b *testing.B) {
	u := opstest.NewUserWithCharts(b, sandboxtest.Start(b, sandbox.Options{}))
	u.Do(u.Config("istio: {revisions: [{version: 1.30.3}]}"))
	var creates errgroup.Group
	creates.SetLimit(16)
	for i := range 5000 {
		creates.Go(func() error {
			_, err := u.Cluster.Typed.CoreV1().Pods("default").Create(b.Context(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("unrelated-", i)},
				Spec:       corev1.PodSpec{SchedulerName: "none", Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
			}, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(b, creates.Wait())

	cpu := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := cpu()
	for b.Loop() {
		u.Plan(ops.Uninstall(nil, ops.Flags{}))
	}
	b.ReportMetric((cpu()-before).Seconds()/float64(b.N), "cpu-s/op")
}
