package opstest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/event"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/ops"
	"meshup/presets/ops/monitor"
)

// Chart writes a small chart into the user's folder, as ./name. A file's name
// without a folder is a template's; values.yaml and crds/ go where Helm expects them.
func (u *User) Chart(name, version string, files map[string]string) {
	u.t.Helper()
	dir := filepath.Join(u.Dir, name)
	require.NoError(u.t, os.RemoveAll(dir))
	Write(u.t, dir, "Chart.yaml", fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version))
	for file, content := range files {
		if filepath.Dir(file) == "." && !strings.HasPrefix(file, "values.") {
			file = filepath.Join("templates", file)
		}
		Write(u.t, dir, file, content)
	}
}

// App is a Deployment of one pod. more is added to its pod's spec, in flow style.
func App(namespace, name, image, more string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[2]s, namespace: "%[1]s"}
spec:
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec: {containers: [{name: app, image: "%[3]s"}], %[4]s}
`, namespace, name, image, more)
}

// Namespace is a namespace with labels in flow style.
func Namespace(name, labels string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}\n", name, labels)
}

// PodsOf matches, for a fault, the pods that have the label app=name.
func PodsOf(name string) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool { return pod.Labels["app"] == name }
}

// Shared returns a user of the test binary's shared sandbox, whose records are
// wiped afterwards. Such tests must not run in parallel, and each needs names of its own.
func Shared(t *testing.T) *User {
	t.Helper()
	u := NewUser(t, sandboxtest.Shared(t))
	t.Cleanup(func() {
		u.Sandbox.Intercept(nil)
		refs := []object.Ref{record.InventoryRef, record.ConfigRef}
		ids, err := record.RunIDs(context.Background(), u.Cluster)
		require.NoError(t, err)
		for _, id := range ids {
			refs = append(refs, record.RunRef(id))
		}
		for _, ref := range refs {
			require.NoError(t, u.Cluster.Delete(context.Background(), ref))
		}
	})
	return u
}

// Outcome returns one row of a result, with its problems, as text.
func Outcome(t testing.TB, result *ops.Result, name string) string {
	t.Helper()
	i := slices.IndexFunc(result.Outcomes, func(o event.Outcome) bool { return o.Name == name })
	require.GreaterOrEqual(t, i, 0, "no row %s in:\n%s", name, result.Summary())
	return fmt.Sprintf("%s: %s\n%s", result.Outcomes[i].State, result.Outcomes[i].Message, result.Outcomes[i].Problems.Error())
}

// Status returns the monitor's first whole picture.
func (u *User) Status() *monitor.Picture {
	u.t.Helper()
	ctx, stop := context.WithCancel(u.t.Context())
	defer stop()
	watcher, _, err := u.Session().Monitor(ctx)
	require.NoError(u.t, err)
	picture, err := watcher.Once(ctx)
	require.NoError(u.t, err)
	return picture
}

// AwaitRest waits until no workload is rolling or failing.
func (u *User) AwaitRest() {
	u.t.Helper()
	Eventually(u.t, "the workloads to come to rest", func() bool { return len(u.Status().Rollouts) == 0 })
}
