package sandbox_test

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/sandbox"
)

func TestPodsShowAFaultAndRecover(t *testing.T) {
	for kind, want := range map[sandbox.FaultKind]struct{ state, reason, message string }{
		sandbox.ImagePull:  {"ImagePullBackOff", "Failed", "the message"},
		sandbox.CrashLoop:  {"CrashLoopBackOff", "BackOff", "restarting failed container"},
		sandbox.OOMKill:    {"CrashLoopBackOff", "BackOff", "restarting failed container"},
		sandbox.NeverReady: {"Unready", "Unhealthy", "the message"},
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			heal := f.inject(sandbox.Fault{Kind: kind, Message: "the message"})
			f.create(newPod("web", "web:1"))
			status := f.await("web", want.state)
			f.awaitEvent(want.reason, want.message)
			if want.state == "CrashLoopBackOff" {
				assert.Equal(t, kind == sandbox.OOMKill, status.LastTerminationState.Terminated.Reason == "OOMKilled")
				assert.Contains(t, f.logs("web", corev1.PodLogOptions{Previous: true}), "the message")
				f.eventually(func(c *assert.CollectT) {
					assert.Greater(c, f.await("web", want.state).RestartCount, status.RestartCount)
				})
			}
			heal()
			f.await("web", "Ready")
		})
	}
}

func TestSomeImagesCannotBePulled(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for name, image := range map[string]string{"a": "auto", "b": "hub:5000/web:missing", "c": "web:2.99"} {
		f.create(newPod(name, image))
		assert.Contains(t, f.await(name, "ImagePullBackOff").State.Waiting.Message, image)
	}
}

func TestJobPodsFinishOrFail(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	job := newPod("good", "job:1")
	job.Spec.RestartPolicy = corev1.RestartPolicyNever
	f.create(job)
	f.await("good", "Completed")

	f.inject(sandbox.Fault{Kind: sandbox.FailJob})
	job.Name = "bad"
	f.create(job)
	assert.EqualValues(t, 1, f.await("bad", "Error").State.Terminated.ExitCode)
}

func TestAPodWaitsForWhatItRefersTo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	pod, core := newPod("web", "web:1"), f.client.CoreV1()
	pod.Spec.Volumes = []corev1.Volume{{Name: "tls", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "tls"}}}}
	fromConfigMap := &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "env"}}
	pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: fromConfigMap}}
	f.create(pod)
	f.await("web", "ContainerCreating")
	f.awaitEvent("FailedMount", `secret "tls" not found`)

	_, err := core.Secrets(f.namespace).Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "tls"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, `configmap "env" not found`, f.await("web", "CreateContainerConfigError").State.Waiting.Message)

	_, err = core.ConfigMaps(f.namespace).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "env"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	f.await("web", "Ready")
}

func TestLogsHonourTheirOptions(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.create(newPod("web", "web:1"))
	f.await("web", "Ready")
	require.NoError(t, f.Log(f.namespace, "web", "main", "one\n\x1b[2J\xff"))
	assert.Error(t, f.Log(f.namespace, "web", "other", "text"))
	assert.Equal(t, "one\n\x1b[2J\xff\n", f.logs("web", corev1.PodLogOptions{TailLines: new(int64(2))}))
	assert.Empty(t, f.logs("web", corev1.PodLogOptions{SinceTime: new(metav1.NewTime(time.Now().Add(time.Hour)))}))
	stamp, _, _ := strings.Cut(f.logs("web", corev1.PodLogOptions{Timestamps: true}), " ")
	_, err := time.Parse(time.RFC3339Nano, stamp)
	assert.NoError(t, err)

	pods := clientOf(t, f.Kubeconfig()).CoreV1().Pods(f.namespace)
	stream, err := pods.GetLogs("web", &corev1.PodLogOptions{Follow: true, TailLines: new(int64(1))}).Stream(t.Context())
	require.NoError(t, err)
	defer func() { _ = stream.Close() }()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	require.NoError(t, f.Flood(ctx, f.namespace, "web", "main", 50_000))
	lines := bufio.NewScanner(stream)
	for range 1 + 5000 {
		require.True(t, lines.Scan())
	}
	assert.Contains(t, lines.Text(), "flood line 5000:")

	require.NoError(t, pods.Delete(t.Context(), "web", metav1.DeleteOptions{}))
	_, err = io.Copy(io.Discard, stream)
	assert.NoError(t, err, "the stream ends with its pod")
}

func TestLoadBalancersAndClaimsAreServed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	ctx, core := t.Context(), f.client.CoreV1()
	heal := f.inject(sandbox.Fault{Kind: sandbox.NoLoadBalancerAddress})
	f.expose("web", corev1.ServiceTypeLoadBalancer)
	addresses := func(t require.TestingT) []corev1.LoadBalancerIngress {
		service, err := core.Services(f.namespace).Get(ctx, "web", metav1.GetOptions{})
		require.NoError(t, err)
		return service.Status.LoadBalancer.Ingress
	}

	_, err := core.PersistentVolumeClaims(f.namespace).Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	f.eventually(func(c *assert.CollectT) {
		claim, err := core.PersistentVolumeClaims(f.namespace).Get(ctx, "data", metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, corev1.ClaimBound, claim.Status.Phase)
	})

	assert.Empty(t, addresses(t))
	heal()
	f.eventually(func(c *assert.CollectT) { assert.NotEmpty(c, addresses(c)) })
}
