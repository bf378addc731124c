package operators

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/sandbox/internal/cluster"
	"meshup/engine/sandbox/internal/pki"
)

// hooks does the work of the charts' Jobs that others depend on. Any other Job just succeeds.
type hooks struct {
	*cluster.Cluster
	bundles             *bundles
	gameServers, fleets *cluster.Custom
}

func (h hooks) run(ctx context.Context, pod *corev1.Pod) error {
	main := &pod.Spec.Containers[0]
	image := cluster.ParseImage(main.Image).Name
	switch {
	case image == "kube-webhook-certgen" && slices.Contains(main.Args, "create"):
		return h.createWebhookCertificate(ctx, main)
	case image == "kube-webhook-certgen" && slices.Contains(main.Args, "patch"):
		return h.patchWebhooks(ctx, main)
	case image == "cert-manager-startupapicheck", image == "cert-manager-ctl":
		return h.checkCertManager(ctx, pod.Namespace)
	case strings.HasSuffix(pod.Labels[batchv1.JobNameLabel], "delete-agones-resources"):
		return h.deleteGameServers(ctx, slices.Concat(main.Command, main.Args))
	default:
		return nil
	}
}

func (h hooks) createWebhookCertificate(ctx context.Context, job *corev1.Container) error {
	ca, err := pki.NewCA("webhook")
	if err != nil {
		return err
	}
	cert, err := ca.Serving(strings.Split(flag(job, "host"), ",")...)
	if err != nil {
		return err
	}
	return h.EnsureSecret(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: flag(job, "namespace"), Name: flag(job, "secret-name")},
		Data:       map[string][]byte{"ca": ca.CertPEM, "cert": cert.CertPEM, "key": cert.KeyPEM},
	})
}

func (h hooks) patchWebhooks(ctx context.Context, job *corev1.Container) error {
	secret, err := h.Client.CoreV1().Secrets(flag(job, "namespace")).Get(ctx, flag(job, "secret-name"), metav1.GetOptions{})
	if err != nil {
		return err
	}
	var errs []error
	for _, caller := range h.bundles.callers() {
		if caller.GetName() == flag(job, "webhook-name") {
			errs = append(errs, h.bundles.fill(ctx, caller, "kube-webhook-certgen", func(slot) []byte { return secret.Data["ca"] }))
		}
	}
	return errors.Join(errs...)
}

// checkCertManager passes once a dry run gets through cert-manager's webhook.
func (h hooks) checkCertManager(ctx context.Context, namespace string) error {
	issuers := schema.GroupVersionResource{Group: "cert-manager.io", Version: "v1", Resource: "issuers"}
	_, err := h.Dynamic.Resource(issuers).Namespace(namespace).Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "cert-manager.io/v1", "kind": "Issuer",
		"metadata": map[string]any{"generateName": "check-"},
		"spec":     map[string]any{"selfSigned": map[string]any{}},
	}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

// deleteGameServers is Agones' pre-delete hook, which spares no Allocated server in the namespaces it is given.
func (h hooks) deleteGameServers(ctx context.Context, namespaces []string) error {
	var errs []error
	for _, resource := range []*cluster.Custom{h.fleets, h.gameServers} {
		for _, object := range resource.List() {
			if slices.Contains(namespaces, object.GetNamespace()) {
				errs = append(errs, resource.Delete(ctx, object), fmt.Errorf("%s %s is still there", object.GetKind(), object.GetName()))
			}
		}
	}
	return errors.Join(errs...)
}
