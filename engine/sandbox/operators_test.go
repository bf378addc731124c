package sandbox_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"meshup/engine/sandbox"
	"meshup/engine/sandbox/internal/pki"
)

// apply applies one manifest, waiting for its CRD if need be, and returns its resource's client.
func (f *fixture) apply(manifest string, args ...any) dynamic.ResourceInterface {
	f.t.Helper()
	object := &unstructured.Unstructured{}
	require.NoError(f.t, yaml.Unmarshal(fmt.Appendf(nil, manifest, args...), object))
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	client := f.dynamic.Resource(resource).Namespace(f.namespace)
	if object.GetKind() == "CustomResourceDefinition" {
		client = f.dynamic.Resource(resource)
	}
	f.eventually(func(c *assert.CollectT) {
		_, err := client.Apply(f.t.Context(), object.GetName(), object, metav1.ApplyOptions{FieldManager: "test"})
		assert.NoError(c, err)
	})
	return client
}

func (f *fixture) define(group, kind string) {
	f.apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]ss.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss}, versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		group, kind, strings.ToLower(kind))
}

func (f *fixture) awaitField(client dynamic.ResourceInterface, name, want string, path ...string) {
	f.t.Helper()
	f.eventually(func(c *assert.CollectT) {
		object, err := client.Get(f.t.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		assert.Contains(c, fmt.Sprint(value), want)
	})
}

func TestOnlyAReadyOperatorClearsItsFinalizer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.define("kiali.io", "Kiali")
	f.create(newPod("operator", "hub.example/kiali-operator:v2"))
	t.Cleanup(func() { // an operator serves the whole cluster, so this one must not outlive the test
		assert.NoError(t, f.client.CoreV1().Pods(f.namespace).Delete(context.Background(), "operator", *metav1.NewDeleteOptions(0)))
	})
	kialis := f.apply(`{apiVersion: kiali.io/v1, kind: Kiali, metadata: {name: kiali}}`)
	f.awaitField(kialis, "kiali", "Successful", "status", "conditions")

	heal := f.inject(sandbox.Fault{Kind: sandbox.CrashLoop})
	f.await("operator", "CrashLoopBackOff")
	// A restart takes a further pass, by when the simulation has seen the operator fail.
	f.eventually(func(c *assert.CollectT) { assert.Positive(c, f.await("operator", "CrashLoopBackOff").RestartCount) })
	require.NoError(t, kialis.Delete(t.Context(), "kiali", metav1.DeleteOptions{}))
	f.eventually(func(c *assert.CollectT) {
		assert.Greater(c, f.await("operator", "CrashLoopBackOff").RestartCount, int32(1))
	})
	f.awaitField(kialis, "kiali", "kiali.io/finalizer", "metadata", "finalizers")

	heal()
	f.eventually(func(c *assert.CollectT) {
		_, err := kialis.Get(t.Context(), "kiali", metav1.GetOptions{})
		assert.True(c, apierrors.IsNotFound(err), err)
	})
}

func TestCertManagerIssuesAndReissues(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.define("cert-manager.io", "Issuer")
	f.define("cert-manager.io", "Certificate")
	f.create(newPod("controller", "hub.example/cert-manager-controller:v1"))
	ca, secrets := newCA(t), f.client.CoreV1().Secrets(f.namespace)
	f.putSecret("ca", ca)
	issuers := f.apply(`{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: ca}}}`)
	f.awaitField(issuers, "ca", "status:True", "status", "conditions")

	const certificate = `{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: web},
  spec: {secretName: web, dnsNames: [%s], duration: 48h, issuerRef: {name: ca}, privateKey: {algorithm: ECDSA, encoding: PKCS8}}}`
	issued := func(host, revision string) {
		f.awaitField(f.apply(certificate, host), "web", revision, "status", "revision")
		secret, err := secrets.Get(t.Context(), "web", metav1.GetOptions{})
		require.NoError(t, err)
		pair, err := pki.Parse(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		require.NoError(t, err)
		assert.Equal(t, []string{host}, pair.TLS.Leaf.DNSNames)
		assert.NoError(t, pair.TLS.Leaf.CheckSignatureFrom(ca.TLS.Leaf))
		assert.Equal(t, ca.CertPEM, secret.Data["ca.crt"])
	}
	issued("one.example", "1")
	issued("two.example", "2")
	require.NoError(t, secrets.Delete(t.Context(), "web", metav1.DeleteOptions{}))
	issued("two.example", "3")
}

func TestLinkerdInjectsTheRootsAndChecksItsIssuer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first, second := newCA(t), newCA(t)
	roots := string(first.CertPEM) + string(second.CertPEM)
	f.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: linkerd-identity-trust-roots}, data: {ca-bundle.crt: %q}}`, roots)
	f.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: linkerd-config}, data: {values: "{linkerdVersion: edge-1, proxy: {image: {name: proxy}}}"}}`)
	f.putSecret("linkerd-identity-issuer", first)
	deployments := f.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: linkerd-identity}, spec: {selector: {matchLabels: {app: identity}},
  template: {metadata: {labels: {app: identity, linkerd.io/control-plane-component: identity}}, spec: {containers: [{name: main, image: controller}]}}}}`)
	f.awaitField(deployments, "linkerd-identity", "1", "status", "readyReplicas")

	injector := newPod("injector", "controller")
	injector.Labels["linkerd.io/control-plane-component"] = "proxy-injector"
	f.create(injector)
	f.expose("injector", corev1.ServiceTypeClusterIP)
	f.hook("injector", "injector", nil)
	meshed := newPod("probe", "web:1")
	meshed.Annotations = map[string]string{"linkerd.io/inject": "enabled"}
	f.admitted(meshed, func(c *assert.CollectT, pod *corev1.Pod) {
		require.Len(c, pod.Spec.Containers, 2)
		assert.Equal(c, "proxy:edge-1", pod.Spec.Containers[1].Image)
		assert.Equal(c, roots, pod.Spec.Containers[1].Env[0].Value)
	})
	f.admitted(newPod("probe", "web:1"), unchanged)

	f.putSecret("linkerd-identity-issuer", second)
	f.awaitEvent("IssuerUpdated", "Updated")
	f.putSecret("linkerd-identity-issuer", newCA(t))
	f.awaitEvent("IssuerUpdateSkipped", "unknown authority")
}

func TestCertificateHookJobsMakeAWebhookTrusted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	run := func(verb, flag string) {
		job := newPod(verb, "hub.example/kube-webhook-certgen:1")
		job.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		job.Spec.Containers[0].Args = []string{verb, flag, "--namespace=" + f.namespace, "--secret-name=admission"}
		f.create(job)
		f.await(verb, "Completed")
	}
	run("create", "--host=hook,hook."+f.namespace+".svc")
	f.create(newPod("hook", "hook:1"))
	f.expose("hook", corev1.ServiceTypeClusterIP)
	f.hook("admission", "hook", nil)
	f.refused("unknown authority")

	run("patch", "--webhook-name="+f.namespace+"-admission")
	f.admitted(newPod("probe", "web:1"), unchanged)
}
