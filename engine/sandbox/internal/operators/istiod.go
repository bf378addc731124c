package operators

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"meshup/engine/sandbox/internal/cluster"
)

const (
	istioRev      = "istio.io/rev"
	istioManager  = "pilot-discovery"
	istioRootCert = "istio-ca-root-cert"
)

type istiod struct {
	*cluster.Cluster
	program *cluster.Program
}

func registerIstiod(c *cluster.Cluster) {
	i := istiod{c, c.Program("istiod", func(pod *corev1.Pod) bool { return pod.Labels["app"] == "istiod" })}
	c.Loop(i.patchWebhooks, i.program, c.Mutators, c.Validators)
	c.Loop(i.publishRoot, i.program, c.Namespaces)
	registerGatewayDeployer(i)
}

// patchWebhooks gives the CA to the webhooks of each ready revision, and makes its validators fail closed.
func (i istiod) patchWebhooks(ctx context.Context) error {
	ready := map[string]bool{}
	for _, pod := range i.program.Ready() {
		ready[cmp.Or(pod.Labels[istioRev], "default")] = true
	}
	client, options := i.Client.AdmissionregistrationV1(), metav1.UpdateOptions{FieldManager: istioManager}
	var errs []error
	for _, config := range i.Mutators.List() {
		if !ready[config.Labels[istioRev]] {
			continue
		}
		config, changed := config.DeepCopy(), false
		for n := range config.Webhooks {
			changed = i.trust(&config.Webhooks[n].ClientConfig) || changed
		}
		if changed {
			_, err := client.MutatingWebhookConfigurations().Update(ctx, config, options)
			errs = append(errs, err)
		}
	}
	for _, config := range i.Validators.List() {
		if !ready[config.Labels[istioRev]] {
			continue
		}
		config, changed := config.DeepCopy(), false
		for n := range config.Webhooks {
			webhook := &config.Webhooks[n]
			changed = i.trust(&webhook.ClientConfig) || *webhook.FailurePolicy != admissionv1.Fail || changed
			webhook.FailurePolicy = new(admissionv1.Fail)
		}
		if changed {
			_, err := client.ValidatingWebhookConfigurations().Update(ctx, config, options)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (i istiod) trust(config *admissionv1.WebhookClientConfig) (changed bool) {
	changed = !bytes.Equal(config.CABundle, i.CA.CertPEM)
	config.CABundle = i.CA.CertPEM
	return changed
}

// publishRoot stores the mesh's CA, and gives every namespace the root that ztunnel mounts.
func (i istiod) publishRoot(ctx context.Context) error {
	pods := i.program.Ready()
	if len(pods) == 0 {
		return nil
	}
	var errs []error
	for _, pod := range pods {
		errs = append(errs, i.EnsureSecret(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "istio-ca-secret"},
			Type:       "istio.io/ca-root",
			Data:       map[string][]byte{"ca-cert.pem": i.CA.CertPEM, "ca-key.pem": i.CA.KeyPEM, "root-cert.pem": i.CA.CertPEM},
		}))
	}
	for _, namespace := range i.Namespaces.List() {
		if _, ok := i.ConfigMaps.Get(namespace.Name, istioRootCert); ok || namespace.DeletionTimestamp != nil {
			continue
		}
		_, err := i.Client.CoreV1().ConfigMaps(namespace.Name).Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Name: istioRootCert, Labels: map[string]string{"istio.io/config": "true"}},
			Data:       map[string]string{"root-cert.pem": string(i.CA.CertPEM)},
		}, metav1.CreateOptions{FieldManager: istioManager})
		errs = append(errs, cluster.IgnoreExists(err))
	}
	return errors.Join(errs...)
}
