package operators

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"meshup/engine/sandbox/internal/cluster"
)

var (
	mutatorResource    = admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")
	validatorResource  = admissionv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations")
	crdResource        = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
	apiServiceResource = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}
)

// caller is an object that makes the API server call Services.
type caller struct {
	metav1.Object
	resource schema.GroupVersionResource
	slots    []slot
}

// slot is one caBundle field.
type slot struct {
	path    string // a JSON pointer
	bundle  []byte
	service types.NamespacedName
}

// bundles fills caBundle fields, as cainjector does and as programs that make their own certificate do.
type bundles struct {
	*cluster.Cluster
	apiServices  *cluster.Cache[*unstructured.Unstructured]
	certificates *cluster.Custom
	cainjector   *cluster.Program
}

func registerBundles(c *cluster.Cluster, certificates *cluster.Custom) *bundles {
	b := &bundles{c, c.WatchUntyped(apiServiceResource), certificates, c.ProgramByImage("cert-manager-cainjector")}
	c.Loop(b.reconcile, c.Mutators, c.Validators, c.CRDs, b.apiServices, c.Pods, c.Services, c.Secrets, certificates)
	return b
}

func (b *bundles) reconcile(ctx context.Context) error {
	var errs []error
	for _, caller := range b.callers() {
		certificate := caller.GetAnnotations()["cert-manager.io/inject-ca-from"]
		secret := caller.GetAnnotations()["cert-manager.io/inject-ca-from-secret"]
		switch {
		case certificate != "" || secret != "":
			errs = append(errs, b.fill(ctx, caller, "cert-manager-cainjector", func(slot) []byte { return b.injectedCA(certificate, secret) }))
		case caller.GetLabels()[istioRev] == "": // istiod fills its own
			errs = append(errs, b.fill(ctx, caller, "webhook", b.ownCA))
		}
	}
	return errors.Join(errs...)
}

// injectedCA follows one of cainjector's two namespace/name annotations.
func (b *bundles) injectedCA(certificate, secretName string) []byte {
	namespace, name, _ := strings.Cut(secretName, "/")
	if certificate != "" {
		namespace, name, _ = strings.Cut(certificate, "/")
		object, ok := b.certificates.Get(namespace, name)
		if !ok {
			return nil
		}
		name = text(object, "spec", "secretName")
	}
	secret, ok := b.Secrets.Get(namespace, name)
	if !ok || !b.cainjector.Up() {
		return nil
	}
	if certificate == "" && secret.Annotations[allowInjection] != "true" { // a Secret that is named directly must allow it
		return nil
	}
	return secret.Data[caCertKey]
}

// ownCA is what a ready program publishes, when nobody has given it a certificate or a bundle.
func (b *bundles) ownCA(s slot) []byte {
	service, ok := b.Services.Get(s.service.Namespace, s.service.Name)
	if !ok || len(bytes.TrimSpace(s.bundle)) > 0 {
		return nil
	}
	if pod := b.Backend(service); pod == nil || b.ServingSecret(service, pod) != nil {
		return nil
	}
	return b.CA.CertPEM
}

type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// fill sets each slot for which wanted has a bundle.
func (b *bundles) fill(ctx context.Context, c caller, manager string, wanted func(slot) []byte) error {
	patch := []patchOperation{{"replace", "/metadata/resourceVersion", c.GetResourceVersion()}}
	for _, s := range c.slots {
		if bundle := wanted(s); len(bundle) > 0 && !bytes.Equal(bundle, s.bundle) {
			patch = append(patch, patchOperation{"add", s.path, bundle})
		}
	}
	if len(patch) == 1 {
		return nil
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = b.Dynamic.Resource(c.resource).Patch(ctx, c.GetName(), types.JSONPatchType, body, metav1.PatchOptions{FieldManager: manager})
	return err
}

func (b *bundles) callers() []caller {
	var callers []caller
	for _, config := range b.Mutators.List() {
		c := caller{Object: config, resource: mutatorResource}
		for i, webhook := range config.Webhooks {
			c.slots = append(c.slots, webhookSlot(i, webhook.ClientConfig))
		}
		callers = append(callers, c)
	}

	for _, config := range b.Validators.List() {
		c := caller{Object: config, resource: validatorResource}
		for i, webhook := range config.Webhooks {
			c.slots = append(c.slots, webhookSlot(i, webhook.ClientConfig))
		}
		callers = append(callers, c)
	}

	for _, crd := range b.CRDs.List() {
		if webhook := crd.Spec.Conversion.Webhook; webhook != nil && webhook.ClientConfig.Service != nil {
			config := webhook.ClientConfig
			service := types.NamespacedName{Namespace: config.Service.Namespace, Name: config.Service.Name}
			callers = append(callers, caller{crd, crdResource, []slot{{"/spec/conversion/webhook/clientConfig/caBundle", config.CABundle, service}}})
		}
	}

	for _, api := range b.apiServices.List() {
		service := types.NamespacedName{Namespace: text(api, "spec", "service", "namespace"), Name: text(api, "spec", "service", "name")}
		if insecure, _, _ := unstructured.NestedBool(api.Object, "spec", "insecureSkipTLSVerify"); service.Name != "" && !insecure {
			bundle, _ := base64.StdEncoding.DecodeString(text(api, "spec", "caBundle")) // the API server wrote it
			callers = append(callers, caller{api, apiServiceResource, []slot{{"/spec/caBundle", bundle, service}}})
		}
	}
	return callers
}

func webhookSlot(index int, config admissionv1.WebhookClientConfig) slot {
	s := slot{path: fmt.Sprintf("/webhooks/%d/clientConfig/caBundle", index), bundle: config.CABundle}
	if config.Service != nil {
		s.service = types.NamespacedName{Namespace: config.Service.Namespace, Name: config.Service.Name}
	}
	return s
}
