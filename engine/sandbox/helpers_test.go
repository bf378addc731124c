package sandbox_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

// fixture is one test's namespace on the shared sandbox.
type fixture struct {
	*sandbox.Sandbox
	t         *testing.T
	client    kubernetes.Interface
	dynamic   dynamic.Interface
	namespace string
}

func newFixture(t *testing.T) *fixture {
	s := sandboxtest.Shared(t)
	f := &fixture{Sandbox: s, t: t, client: kubernetes.NewForConfigOrDie(s.RESTConfig()), dynamic: dynamic.NewForConfigOrDie(s.RESTConfig())}
	namespace, err := f.client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	f.namespace = namespace.Name
	f.eventually(func(c *assert.CollectT) {
		_, err := f.client.CoreV1().ServiceAccounts(f.namespace).Get(t.Context(), "default", metav1.GetOptions{})
		assert.NoError(c, err)
	})
	return f
}

func clientOf(t *testing.T, kubeconfig []byte) kubernetes.Interface {
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	require.NoError(t, err)
	return kubernetes.NewForConfigOrDie(config)
}

func (f *fixture) eventually(check func(*assert.CollectT)) {
	f.t.Helper()
	require.EventuallyWithT(f.t, check, time.Minute, 25*time.Millisecond)
}

func (f *fixture) inject(fault sandbox.Fault) (heal func()) {
	fault.Match = func(pod *corev1.Pod) bool { return pod.Namespace == f.namespace }
	fault.MatchService = func(service *corev1.Service) bool { return service.Namespace == f.namespace }
	return f.Inject(fault)
}

func newPod(name, image string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}},
	}
}

func (f *fixture) create(pod *corev1.Pod) *corev1.Pod {
	f.t.Helper()
	pod, err := f.client.CoreV1().Pods(f.namespace).Create(f.t.Context(), pod, metav1.CreateOptions{})
	require.NoError(f.t, err)
	return pod
}

// await waits for a pod's first container to be Ready, Unready, or waiting or terminated for a reason.
func (f *fixture) await(name, want string) (status corev1.ContainerStatus) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		pod, err := f.client.CoreV1().Pods(f.namespace).Get(f.t.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		require.NotEmpty(c, pod.Status.ContainerStatuses)
		status = pod.Status.ContainerStatuses[0]
		got := "Unready"
		switch {
		case status.Ready:
			got = "Ready"
		case status.State.Waiting != nil:
			got = status.State.Waiting.Reason
		case status.State.Terminated != nil:
			got = status.State.Terminated.Reason
		}
		assert.Equal(c, want, got)
	})
	return status
}

func (f *fixture) awaitEvent(reason, message string) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		events, err := f.client.CoreV1().Events(f.namespace).List(f.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		require.NoError(c, err)
		assert.True(c, slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, message) }), events.Items)
	})
}

func (f *fixture) logs(pod string, options corev1.PodLogOptions) string {
	f.t.Helper()
	text, err := f.client.CoreV1().Pods(f.namespace).GetLogs(pod, &options).DoRaw(f.t.Context())
	require.NoError(f.t, err)
	return string(text)
}
