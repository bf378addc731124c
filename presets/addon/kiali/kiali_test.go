package kiali_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/versions"
	"meshup/presets/addontest"
	"meshup/presets/ops/opstest"
)

const kiali = "Kiali/kiali .spec."

func TestSettings(t *testing.T) {
	addontest.EachVersion(t, "kiali", func(t *testing.T, version string) {
		p := addontest.Render(t, version, `
istio: {revisions: [{version: 1.30.3, name: blue}], gateway: {}}
addons:
  jaeger: {}
  kiali: {version: VERSION, namespaces: [shop], viewOnly: false, spec: {deployment: {replicas: 2}}}`+addontest.Stack)
		addontest.Expect(t, p, map[string]string{
			kiali + "auth.strategy": "token", kiali + "deployment.view_only_mode": "false", kiali + "deployment.replicas": "2",
			kiali + "deployment.node_selector.pool": "system", kiali + "deployment.tolerations[*].key": "dedicated",
			kiali + "deployment.pod_labels": `{"team":"platform"}`, kiali + "deployment.image_pull_secrets[*]": "pull",
			kiali + "deployment.image_name": "mirror.example.com/all/kiali/kiali", addontest.Env("kiali-operator", "ALLOW_AD_HOC_KIALI_IMAGE"): "true",
		})
		const shown, query, link = "istio-ingress istio-system shop", "http://jaeger.observability.svc:16685", "https://jaeger.example.com"
		want := map[string]string{
			kiali + "deployment.accessible_namespaces[*]":      shown,
			kiali + "external_services.tracing.in_cluster_url": query, kiali + "external_services.tracing.url": link,
			kiali + "external_services.istio.istiod_deployment_name": "istiod-blue", kiali + "external_services.istio.config_map_name": "istio-blue",
		}
		if versions.AtLeast(version, "2.0") {
			want = map[string]string{
				kiali + "deployment.discovery_selectors.default[0].matchExpressions[0].values[*]": shown,
				kiali + "external_services.tracing.internal_url":                                  query,
				kiali + "external_services.tracing.external_url":                                  link,
				kiali + "external_services.istio":                                                 "",
				kiali + "deployment.accessible_namespaces":                                        "",
			}
		}
		addontest.Expect(t, p, want)
		assert.Contains(t, addontest.Step(t, p, "kiali").Needs, "kiali-operator")
	})
}

func TestReadOnlyByDefault(t *testing.T) {
	addontest.EachVersion(t, "kiali", func(t *testing.T, version string) {
		render := func(settings string) (viewOnly, rules string) {
			p := addontest.Render(t, version, "istio: {}\naddons: {kiali: {version: VERSION"+settings+"}}")
			return addontest.Field(t, p, kiali+"deployment.view_only_mode"), addontest.Field(t, p, "ClusterRole/kiali-operator .rules")
		}
		viewOnly, few := render("")
		_, many := render(", viewOnly: false")
		assert.Equal(t, "true", viewOnly)
		assert.Less(t, len(few), len(many), "the operator's rights")
	})
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "kiali", "istio: {}", map[string]string{
		"namespaces: ['demo.*']":       "takes no patterns",
		"namespaces: ['(']":            "not a name or a regular expression",
		"values: {cr: {create: true}}": "makes the Kiali resource itself",
	})
	_, err := opstest.TryRender(t, "addons:\n  kiali: {}")
	assert.ErrorContains(t, err, "meshup.yaml:3: addons.kiali: Kiali works only with Istio")
}

func TestKialiIsToldOfGrafana(t *testing.T) {
	const grafana = kiali + "external_services.grafana."
	p := addontest.Render(t, "", "domain: example.com\nistio: {}\naddons: {kiali: {}, prometheus: {}}")
	service := addontest.Field(t, p, "Service/kube-prometheus-stack-grafana .spec.ports[0].port")
	addontest.Expect(t, p, map[string]string{
		grafana + "enabled": "true", grafana + "external_url": "https://grafana.example.com",
		grafana + "internal_url": "http://kube-prometheus-stack-grafana.monitoring.svc:" + service,
	})

	p = addontest.Render(t, "", "istio: {}\naddons: {kiali: {}, prometheus: {url: 'http://prometheus.test'}}")
	addontest.Expect(t, p, map[string]string{grafana + "enabled": "false"})
}
