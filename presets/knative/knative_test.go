package knative_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/presets/addontest"
	"meshup/presets/spec"
)

const serving = "KnativeServing/knative-serving "

func TestKourier(t *testing.T) {
	addontest.EachVersion(t, "knative", func(t *testing.T, version string) {
		p := addontest.Render(t, version, `
addons:
  knative: {version: VERSION, servingNamespace: serving, serviceType: NodePort, domain: apps.test, spec: {high-availability: {replicas: 3}}}`+addontest.Stack)
		const gateway = serving + `.spec.workloads[?(@.name=="3scale-kourier-gateway")]`
		images := "mirror.example.com/all/knative-releases/knative.dev/"
		addontest.Expect(t, p, map[string]string{
			serving + ".metadata.namespace": "serving", serving + ".spec.version": spec.Minor(version), serving + ".spec.high-availability.replicas": "3",
			serving + ".spec.ingress": `{"kourier":{"enabled":true,"service-type":"NodePort"}}`, serving + ".spec.config.domain": `{"apps.test":""}`,
			serving + ".spec.config.network.ingress-class": "kourier.ingress.networking.knative.dev",
			gateway + ".nodeSelector.pool":                 "system", gateway + ".labels.team": "platform", gateway + ".tolerations[*].key": "dedicated",
			serving + ".spec.registry.imagePullSecrets[*].name":                   "pull",
			serving + ".spec.registry.override.net-kourier-controller/controller": images + "net-kourier/cmd/kourier:v" + spec.Minor(version) + ".0",
			serving + ".spec.config.deployment.queue-sidecar-image":               images + "serving/cmd/queue:v" + spec.Minor(version) + ".0",
		})
		assert.Equal(t, []string{"knative-operator"}, addontest.Step(t, p, "knative").Needs)
	})
}

func TestIstioGateway(t *testing.T) {
	addontest.EachVersion(t, "knative", func(t *testing.T, version string) {
		p := addontest.Render(t, version, "istio: {gateway: {namespace: edge, releaseName: front}}\naddons: {knative: {version: VERSION}}")
		label := addontest.Field(t, p, "Deployment/front .spec.template.metadata.labels.istio")
		addontest.Expect(t, p, map[string]string{
			serving + ".spec.ingress.istio.knative-ingress-gateway.selector.istio": label, serving + ".spec.ingress.istio.knative-local-gateway.selector.istio": label,
			serving + ".spec.services[0].selector.istio": label, serving + ".spec.ingress.kourier": "", serving + ".spec.workloads": "",
		})
		assert.Contains(t, addontest.Field(t, p, serving+".spec.config.istio.external-gateways"), "service: front.edge.svc.cluster.local")
		assert.Contains(t, addontest.Field(t, p, serving+".spec.config.istio.local-gateways"), "service: knative-local-gateway.edge.svc.cluster.local")
		assert.Contains(t, addontest.Step(t, p, "knative").Needs, "istio-ingressgateway")
	})
}

func TestKourierBesideIstio(t *testing.T) {
	for _, config := range []string{"istio: {}\naddons: {knative: {}}", "istio: {gateway: {}}\naddons: {knative: {ingress: kourier}}"} {
		addontest.Expect(t, addontest.Render(t, "", config), map[string]string{serving + ".spec.ingress": `{"kourier":{"enabled":true}}`})
	}
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "knative", "", map[string]string{
		"ingress: istio":         "this file has none",
		"domain: https://a.test": "not a domain name",
		"servingNamespace: a_b":  "not a valid name",
	})
}
