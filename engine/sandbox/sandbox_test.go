package sandbox_test

import (
	"net/http"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
)

func TestStartExplainsWhatIsWrong(t *testing.T) {
	_, err := sandbox.Start(t.Context(), sandbox.Options{Nodes: -1, NodeCPU: "lots"})
	if runtime.GOOS != "linux" {
		require.ErrorContains(t, err, "Linux only")
		return
	}
	assert.ErrorContains(t, err, "-1 nodes")
	assert.ErrorContains(t, err, `"lots"`)

	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("PATH", "")
	_, err = sandbox.Start(t.Context(), sandbox.Options{})
	assert.ErrorContains(t, err, "make tools")
}

func TestOwnSandboxSurvivesARestartAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := sandboxtest.Start(t, sandbox.Options{Nodes: 1, NodeCPU: "2", NodeLabels: map[string]string{"tier": "system"}, NoDefaultStorageClass: true})
	f := &fixture{Sandbox: s, t: t, client: clientOf(t, s.Kubeconfig()), namespace: "default"}
	require.NoError(t, s.RestartAPIServer(t.Context()))

	nodes, err := f.client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: "tier=system"})
	require.NoError(t, err)
	require.Len(t, nodes.Items, 1)
	assert.Equal(t, "2", nodes.Items[0].Status.Allocatable.Cpu().String())
	classes, err := f.client.StorageV1().StorageClasses().List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, classes.Items)
	f.create(newPod("web", "web:1"))
	f.await("web", "Ready")

	s.Stop()
	assert.NoFileExists(t, s.KubeconfigPath())
}

func TestRequestsAreRecordedAndIntercepted(t *testing.T) {
	f := newFixture(t)
	ctx, client := t.Context(), clientOf(t, f.Kubeconfig())
	configMaps, dryRun := client.CoreV1().ConfigMaps(f.namespace), []string{metav1.DryRunAll}
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "one"}}
	f.ResetRequests()

	_, err := configMaps.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun})
	require.NoError(t, err)
	_, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
	require.NoError(t, err)
	require.NoError(t, configMaps.Delete(ctx, "one", metav1.DeleteOptions{DryRun: dryRun}))
	require.NoError(t, configMaps.Delete(ctx, "one", metav1.DeleteOptions{}))
	_, err = client.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx,
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: f.namespace}}, metav1.CreateOptions{})
	require.NoError(t, err)
	f.create(newPod("uncounted", "web:1"))
	var writes []bool
	for _, request := range f.Requests() {
		writes = append(writes, request.Write)
	}
	assert.Equal(t, []bool{false, true, false, true, false}, writes)

	f.Intercept(func(sandbox.Request) int { return http.StatusConflict })
	_, err = configMaps.Create(ctx, object, metav1.CreateOptions{})
	assert.True(t, apierrors.IsConflict(err), err)
	f.Intercept(nil)
	_, err = configMaps.Get(ctx, "one", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), err)
}

func TestALimitedUserMeetsRBAC(t *testing.T) {
	t.Parallel()
	_, err := clientOf(t, sandboxtest.Shared(t).KubeconfigFor("ada", "viewers")).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	assert.ErrorContains(t, err, `User "ada" cannot list`)
}
