package knative_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/versions"
	"meshup/presets/addontest"
)

const serving = "KnativeServing/knative-serving "

func TestKourier(t *testing.T) {
	addontest.EachVersion(t, "knative", func(t *testing.T, version string) {
		p := addontest.Render(t, version, `
addons:
  knative: {version: VERSION, serviceType: NodePort, domain: apps.test, spec: {high-availability: {replicas: 3}}}`+addontest.Stack)
		const gateway = serving + `.spec.workloads[?(@.name=="3scale-kourier-gateway")]`
		images := "mirror.example.com/all/knative-releases/knative.dev/"
		bundled := map[string]string{"v1.23.0": "v1.23.0", "v1.22.3": "v1.22.1"}[version]
		addontest.Expect(t, p, map[string]string{
			serving + ".metadata.namespace":                "knative-serving",
			serving + ".spec.version":                      versions.Minor(version),
			serving + ".spec.high-availability.replicas":   "3",
			serving + ".spec.ingress":                      `{"kourier":{"enabled":true,"service-type":"NodePort"}}`,
			serving + ".spec.config.domain":                `{"apps.test":""}`,
			serving + ".spec.config.network.ingress-class": "kourier.ingress.networking.knative.dev",
			gateway + ".nodeSelector.pool":                 "system", gateway + ".labels": `{"team":"platform"}`, gateway + ".tolerations[*].key": "dedicated",
			serving + ".spec.registry.imagePullSecrets[*].name":                   "pull",
			serving + ".spec.registry.override.net-kourier-controller/controller": images + "net-kourier/cmd/kourier:" + bundled,
			serving + ".spec.config.deployment.queue-sidecar-image":               images + "serving/cmd/queue:" + bundled,
		})
		assert.Equal(t, []string{"knative-operator"}, addontest.Step(t, p, "knative").Needs)
	})
}

func TestIstioGateway(t *testing.T) {
	addontest.EachVersion(t, "knative", func(t *testing.T, version string) {
		p := addontest.Render(t, version, "istio: {gateway: {namespace: edge, releaseName: front}}\naddons: {knative: {version: VERSION}}")
		label := addontest.Field(t, p, "Deployment/front .spec.template.metadata.labels.istio")
		addontest.Expect(t, p, map[string]string{
			serving + ".spec.ingress.istio.knative-ingress-gateway.selector.istio": label,
			serving + ".spec.ingress.istio.knative-local-gateway.selector.istio":   label,
			serving + ".spec.ingress.kourier":                                      "",
			serving + ".spec.workloads":                                            "",
		})
		assert.YAMLEq(t, `
gateway.knative-serving.knative-ingress-gateway: front.edge.svc.cluster.local
local-gateway.knative-serving.knative-local-gateway: knative-local-gateway.edge.svc.cluster.local`, addontest.Field(t, p, serving+".spec.config.istio"))
		assert.Contains(t, addontest.Step(t, p, "knative").Needs, "istio-ingressgateway")
	})
}

func TestTheUsersGatewaysAreNotMixedWithOurs(t *testing.T) {
	p := addontest.Render(t, "", "istio: {gateway: {}}\naddons: {knative: {spec: {config: {istio: {local-gateways: '[]'}}}}}")
	addontest.Expect(t, p, map[string]string{serving + ".spec.config.istio": `{"local-gateways":"[]"}`})
}

func TestImagesFollowTheServingThatIsAskedFor(t *testing.T) {
	const releases = "gcr.io/knative-releases/knative.dev/"
	for wanted, images := range map[string][]string{
		"latest": {releases + "serving/cmd/queue:v1.22.1", releases + "net-kourier/cmd/kourier:v1.22.1", "docker.io/envoyproxy/envoy:v1.37-latest"},
		"1.22.0": {releases + "serving/cmd/queue:v1.22.0", releases + "net-kourier/cmd/kourier:v1.22.1"},
		"1.21":   {releases + "serving/cmd/queue:v1.21.0", releases + "net-kourier/cmd/kourier:v1.21.0", "docker.io/envoyproxy/envoy:v1.36-latest"},
	} {
		p := addontest.Render(t, wanted, "addons: {knative: {version: v1.22.3, spec: {version: 'VERSION'}}}")
		assert.Subset(t, p.Images(), images, wanted)
	}
}

func TestKourierBesideIstio(t *testing.T) {
	for _, config := range []string{"istio: {}\naddons: {knative: {}}", "istio: {gateway: {}}\naddons: {knative: {ingress: kourier}}"} {
		addontest.Expect(t, addontest.Render(t, "", config), map[string]string{serving + ".spec.ingress": `{"kourier":{"enabled":true}}`})
	}
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "knative", "", map[string]string{
		"ingress: istio":            "this file has none",
		"domain: https://a.test":    "not a domain name",
		"servingNamespace: serving": "Kourier's gateway looks for its controller only in knative-serving",
		"servingNamespace: a_b":     "not a valid name",
	})
}

func TestServingMayMoveWhereKouriersBootstrapIsNotInTheWay(t *testing.T) {
	for _, config := range []string{
		"istio: {gateway: {}}\naddons: {knative: {servingNamespace: serving}}",
		"addons: {knative: {servingNamespace: serving, spec: {ingress: {kourier: {bootstrap-configmap: own}}}}}",
	} {
		addontest.Expect(t, addontest.Render(t, "", config), map[string]string{serving + ".metadata.namespace": "serving"})
	}
}
