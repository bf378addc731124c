package sandbox_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/internal/pki"
)

// expose makes a Service for the pod of the same name.
func (f *fixture) expose(name string, kind corev1.ServiceType) {
	_, err := f.client.CoreV1().Services(f.namespace).Create(f.t.Context(), &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Type: kind, Selector: map[string]string{"app": name}, Ports: []corev1.ServicePort{{Port: 443}}},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)
}

// hook sends the creation of this namespace's pods labelled app=probe to a Service.
func (f *fixture) hook(name, service string, labels map[string]string) {
	_, err := f.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(f.t.Context(), &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: f.namespace + "-" + name, Labels: labels},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name:         "hook.example.com",
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: f.namespace, Name: service, Path: new("/inject")}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: f.namespace}},
			ObjectSelector:          &metav1.LabelSelector{MatchLabels: map[string]string{"app": "probe"}},
			SideEffects:             new(admissionv1.SideEffectClassNone),
			TimeoutSeconds:          new(int32(1)),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	require.NoError(f.t, err)
}

// admitted repeats a dry run of pod until it is admitted in a form that passes check.
func (f *fixture) admitted(pod *corev1.Pod, check func(*assert.CollectT, *corev1.Pod)) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		pod, err := f.dryRun(pod)
		require.NoError(c, err)
		check(c, pod)
	})
}

func (f *fixture) refused(message string) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		_, err := f.dryRun(newPod("probe", "web:1"))
		assert.ErrorContains(c, err, message)
	})
}

func (f *fixture) dryRun(pod *corev1.Pod) (*corev1.Pod, error) {
	return f.client.CoreV1().Pods(f.namespace).Create(f.t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func unchanged(c *assert.CollectT, pod *corev1.Pod) {
	assert.Len(c, pod.Spec.Containers, 1)
	assert.Empty(c, pod.Spec.InitContainers)
}

func TestAWebhookNeedsAReadyPodAndTheRightCertificate(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.expose("hook", corev1.ServiceTypeClusterIP)
	f.hook("plain", "hook", nil)
	f.refused("connection refused")
	f.create(newPod("hook", "hook:1"))
	f.admitted(newPod("probe", "web:1"), unchanged)

	for kind, message := range map[sandbox.FaultKind]string{sandbox.LateWebhook: "connection refused", sandbox.HangingWebhook: "deadline exceeded"} {
		heal := f.inject(sandbox.Fault{Kind: kind})
		f.refused(message)
		heal()
	}
	f.admitted(newPod("probe", "web:1"), unchanged)

	stranger, err := newCA(t).Serving("hook." + f.namespace + ".svc")
	require.NoError(t, err)
	f.putSecret("hook-tls", stranger)
	f.refused("unknown authority")
}

func TestIstiodInjectsItsOwnRevision(t *testing.T) {
	for tag, native := range map[string]bool{"1.26.8": false, "1.27.0": true} {
		t.Run(tag, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			revision, image := map[string]string{"istio.io/rev": f.namespace}, "hub.example/istio/proxyv2:"+tag
			istiod := newPod("istiod", "hub.example/istio/pilot:"+tag)
			istiod.Labels["istio.io/rev"] = f.namespace
			f.create(istiod)
			f.expose("istiod", corev1.ServiceTypeClusterIP)
			f.hook("injector", "istiod", revision)

			f.admitted(newPod("probe", "web:1"), func(c *assert.CollectT, pod *corev1.Pod) {
				proxies := pod.Spec.Containers[1:]
				if native {
					proxies = pod.Spec.InitContainers
				}
				require.Len(c, proxies, 1)
				assert.Equal(c, image, proxies[0].Image)
				assert.Equal(c, f.namespace, pod.Annotations["istio.io/rev"])
			})
			gateway := newPod("probe", "auto")
			gateway.Spec.Containers[0].Name = "istio-proxy"
			f.admitted(gateway, func(c *assert.CollectT, pod *corev1.Pod) {
				unchanged(c, pod)
				assert.Equal(c, image, pod.Spec.Containers[0].Image)
			})
			optedOut := newPod("probe", "web:1")
			optedOut.Labels["sidecar.istio.io/inject"] = "false"
			f.admitted(optedOut, unchanged)

			f.hook("second", "istiod", revision)
			f.admitted(newPod("probe", "web:1"), func(c *assert.CollectT, pod *corev1.Pod) {
				assert.Contains(c, pod.Annotations, sandbox.InjectedTwice)
			})
		})
	}
}

func newCA(t *testing.T) *pki.Pair {
	ca, err := pki.NewCA(t.Name())
	require.NoError(t, err)
	return ca
}

func (f *fixture) putSecret(name string, pair *pki.Pair) {
	secret := corev1apply.Secret(name, f.namespace).WithData(map[string][]byte{corev1.TLSCertKey: pair.CertPEM, corev1.TLSPrivateKeyKey: pair.KeyPEM})
	_, err := f.client.CoreV1().Secrets(f.namespace).Apply(f.t.Context(), secret, metav1.ApplyOptions{FieldManager: "test"})
	require.NoError(f.t, err)
}
