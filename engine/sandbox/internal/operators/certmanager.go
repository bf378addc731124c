package operators

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/pki"
)

const (
	caCertKey      = "ca.crt"
	allowInjection = "cert-manager.io/allow-direct-injection"
)

type certManager struct {
	*cluster.Cluster
	controller, webhook                   *cluster.Program
	issuers, clusterIssuers, certificates *cluster.Custom
	wakeAfter                             func(time.Duration)
}

// authority signs certificates. Without a pair it makes them self-signed.
type authority struct {
	pair *pki.Pair
	root []byte
}

func registerCertManager(c *cluster.Cluster) (certificates *cluster.Custom) {
	m := &certManager{
		Cluster:        c,
		controller:     c.ProgramByImage("cert-manager-controller"),
		webhook:        c.ProgramByImage("cert-manager-webhook"),
		issuers:        c.Custom("issuers.cert-manager.io"),
		clusterIssuers: c.Custom("clusterissuers.cert-manager.io"),
		certificates:   c.Custom("certificates.cert-manager.io"),
	}
	c.Loop(m.publishWebhookCA, m.webhook, c.Secrets)
	m.wakeAfter = c.Loop(m.reconcile, m.controller, m.issuers, m.clusterIssuers, m.certificates, c.Secrets)
	return m.certificates
}

// publishWebhookCA stores the CA of cert-manager's own webhook, for cainjector to pass on.
func (m *certManager) publishWebhookCA(ctx context.Context) error {
	pod := m.webhook.Newest()
	if pod == nil {
		return nil
	}
	name := flag(cluster.Running(pod, "cert-manager-webhook"), "dynamic-serving-ca-secret-name")
	if name == "" {
		return nil
	}
	return m.EnsureSecret(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name, Annotations: map[string]string{allowInjection: "true"}},
		Data:       map[string][]byte{caCertKey: m.CA.CertPEM, corev1.TLSCertKey: m.CA.CertPEM, corev1.TLSPrivateKeyKey: m.CA.KeyPEM},
	})
}

func (m *certManager) reconcile(ctx context.Context) error {
	pod := m.controller.Newest()
	if pod == nil {
		return nil
	}
	var errs []error
	for _, resource := range []*cluster.Custom{m.issuers, m.clusterIssuers} {
		for _, issuer := range resource.List() {
			ready := condition(issuer, "Ready", true, "IsReady", "")
			if _, err := m.authorityOf(issuer, pod.Namespace); err != nil {
				ready = condition(issuer, "Ready", false, "ErrInitIssuer", err.Error())
			}
			errs = append(errs, report(ctx, resource, issuer, certificateStatus{Conditions: []metav1.Condition{ready}}))
		}
	}
	for _, object := range m.certificates.List() {
		errs = append(errs, m.reconcileCertificate(ctx, object, pod.Namespace))
	}
	return errors.Join(errs...)
}

// report writes a status that differs from the object's.
func report(ctx context.Context, resource *cluster.Custom, object *unstructured.Unstructured, status certificateStatus) error {
	var current struct {
		Status certificateStatus `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &current); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(current.Status, status) {
		return nil
	}
	return resource.SetStatus(ctx, object, status)
}

// authorityOf reads an issuer. A ClusterIssuer's Secret is in cert-manager's own namespace.
func (m *certManager) authorityOf(issuer *unstructured.Unstructured, ownNamespace string) (authority, error) {
	if _, selfSigned, _ := unstructured.NestedFieldNoCopy(issuer.Object, "spec", "selfSigned"); selfSigned {
		return authority{}, nil
	}
	name := text(issuer, "spec", "ca", "secretName")
	if name == "" {
		return authority{}, errors.New("the sandbox simulates only selfSigned and CA issuers")
	}

	secret, ok := m.Secrets.Get(cmp.Or(issuer.GetNamespace(), ownNamespace), name)
	if !ok {
		return authority{}, fmt.Errorf("secret %q not found", name)
	}
	pair, err := pki.Parse(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return authority{}, fmt.Errorf("secret %q: %w", name, err)
	}
	if !pair.TLS.Leaf.IsCA {
		return authority{}, fmt.Errorf("the certificate in secret %q is not a CA", name)
	}
	if root := secret.Data[caCertKey]; len(root) > 0 {
		return authority{pair, root}, nil
	}
	return authority{pair, pair.CertPEM}, nil
}

func (m *certManager) authorityFor(c *certificate, ownNamespace string) (authority, error) {
	ref := c.Spec.IssuerRef
	issuer, ok := m.issuers.Get(c.Namespace, ref.Name)
	if ref.Kind == "ClusterIssuer" {
		issuer, ok = m.clusterIssuers.Get("", ref.Name)
	}
	if !ok {
		return authority{}, fmt.Errorf("%s %q not found", cmp.Or(ref.Kind, "Issuer"), ref.Name)
	}
	return m.authorityOf(issuer, ownNamespace)
}

// needsIssuing is true when the Secret is missing, broken or holds another key, the spec has changed,
// renewal is due or the condition Issuing asks. As in cert-manager, a change of CA alone is no reason.
func (c *certificate) needsIssuing(secret *corev1.Secret, pair *pki.Pair) bool {
	if pair == nil {
		return true
	}
	asRequested := secret.Annotations[specAnnotation] == c.fingerprint(pair)
	isDue := time.Now().After(c.renewal(pair))
	return !asRequested || isDue || meta.IsStatusConditionTrue(c.Status.Conditions, "Issuing")
}

func (m *certManager) reconcileCertificate(ctx context.Context, object *unstructured.Unstructured, ownNamespace string) error {
	c := &certificate{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, c); err != nil {
		return err
	}
	// The cache may be behind this loop's own last write, which would issue twice.
	secrets := m.Client.CoreV1().Secrets(c.Namespace)
	secret, err := secrets.Get(ctx, c.Spec.SecretName, metav1.GetOptions{})
	if cluster.IgnoreNotFound(err) != nil {
		return err
	}

	status := c.Status
	status.Conditions = slices.Clone(status.Conditions)
	pair, _ := pki.Parse(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]) // nil if missing or broken
	if c.needsIssuing(secret, pair) {
		signer, err := m.authorityFor(c, ownNamespace)
		if err == nil {
			pair, err = c.issue(secret, pair, signer)
		}
		if err != nil {
			meta.SetStatusCondition(&status.Conditions, condition(c, "Ready", false, "Pending", "cannot issue: "+err.Error()))
			return report(ctx, m.certificates, object, status)
		}
		if secret.UID == "" {
			_, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: "cert-manager"})
		} else {
			_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: "cert-manager"})
		}
		if err != nil {
			return err
		}
	}

	leaf := pair.TLS.Leaf
	m.wakeAfter(max(time.Second, time.Until(c.renewal(pair))))
	revision, _ := strconv.Atoi(secret.Annotations[revisionAnnotation])
	return report(ctx, m.certificates, object, certificateStatus{
		Conditions:  []metav1.Condition{condition(c, "Ready", true, "Ready", "the certificate is issued and current")},
		NotBefore:   metav1.NewTime(leaf.NotBefore),
		NotAfter:    metav1.NewTime(leaf.NotAfter),
		RenewalTime: metav1.NewTime(c.renewal(pair)),
		Revision:    revision,
	})
}
