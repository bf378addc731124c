package operators

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
	// loaded holds the CA of each pod that has started.
	loaded map[types.UID]meshCA
}

func registerIstiod(c *cluster.Cluster) {
	isIstiod := func(pod *corev1.Pod) bool { return pod.Labels["app"] == "istiod" }
	i := istiod{Cluster: c, program: c.Program("istiod", isIstiod), loaded: map[types.UID]meshCA{}}
	c.Loop(func(ctx context.Context) error {
		if err := i.loadAuthorities(ctx); err != nil {
			return err
		}
		return errors.Join(i.patchWebhooks(ctx), i.publishRoot(ctx))
	}, i.program, c.Mutators, c.Validators, c.Namespaces, c.Secrets)
	registerGatewayDeployer(i)
}

func revisionOf(istiod *corev1.Pod) string { return cmp.Or(istiod.Labels[istioRev], defaultRevision) }

// patchWebhooks gives the CA to the webhooks of each ready revision, and makes its validators fail closed.
func (i istiod) patchWebhooks(ctx context.Context) error {
	roots := map[string][]byte{}
	for _, pod := range i.started() {
		roots[revisionOf(pod)] = i.loaded[pod.UID].roots
	}
	client := i.Client.AdmissionregistrationV1()
	options := metav1.UpdateOptions{FieldManager: istioManager}
	var errs []error
	for _, config := range i.Mutators.List() {
		root, ready := roots[config.Labels[istioRev]]
		if !ready {
			continue
		}
		config, changed := config.DeepCopy(), false
		for n := range config.Webhooks {
			changed = trust(&config.Webhooks[n].ClientConfig, root) || changed
		}
		if changed {
			_, err := client.MutatingWebhookConfigurations().Update(ctx, config, options)
			errs = append(errs, err)
		}
	}

	for _, config := range i.Validators.List() {
		root, ready := roots[config.Labels[istioRev]]
		if !ready {
			continue
		}
		config, changed := config.DeepCopy(), false
		for n := range config.Webhooks {
			webhook := &config.Webhooks[n]
			changed = trust(&webhook.ClientConfig, root) || *webhook.FailurePolicy != admissionv1.Fail || changed
			webhook.FailurePolicy = new(admissionv1.Fail)
		}
		if changed {
			_, err := client.ValidatingWebhookConfigurations().Update(ctx, config, options)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func trust(config *admissionv1.WebhookClientConfig, roots []byte) (changed bool) {
	changed = !bytes.Equal(config.CABundle, roots)
	config.CABundle = roots
	return changed
}

// publishRoot stores a CA that istiod made, and gives every namespace the root that ztunnel mounts.
func (i istiod) publishRoot(ctx context.Context) error {
	pods := i.started()
	if len(pods) == 0 {
		return nil
	}
	var errs []error
	for _, pod := range pods {
		if i.loaded[pod.UID].plugged == nil {
			errs = append(errs, i.EnsureSecret(ctx, &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "istio-ca-secret"},
				Type:       "istio.io/ca-root",
				Data:       map[string][]byte{"ca-cert.pem": i.CA.CertPEM, "ca-key.pem": i.CA.KeyPEM, "root-cert.pem": i.CA.CertPEM},
			}))
		}
	}

	ca := i.loaded[pods[len(pods)-1].UID]
	wanted := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: istioRootCert, Labels: map[string]string{"istio.io/config": "true"}},
		Data:       map[string]string{"root-cert.pem": string(ca.roots)},
	}
	if ca.plugged != nil {
		wanted.Annotations = map[string]string{SignedBy: ca.plugged.TLS.Leaf.Subject.CommonName}
	}

	for _, namespace := range i.Namespaces.List() {
		client := i.Client.CoreV1().ConfigMaps(namespace.Name)
		live, exists := i.ConfigMaps.Get(namespace.Name, istioRootCert)
		switch {
		case namespace.DeletionTimestamp != nil:
		case !exists:
			_, err := client.Create(ctx, wanted.DeepCopy(), metav1.CreateOptions{FieldManager: istioManager})
			errs = append(errs, cluster.IgnoreExists(err))
		case !maps.Equal(live.Data, wanted.Data) || live.Annotations[SignedBy] != wanted.Annotations[SignedBy]:
			_, err := client.Update(ctx, wanted.DeepCopy(), metav1.UpdateOptions{FieldManager: istioManager})
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
