package prometheus_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/presets/addontest"
	"meshup/presets/ops/opstest"
)

func TestRender(t *testing.T) {
	addontest.EachVersion(t, "prometheus", func(t *testing.T, version string) {
		p := addontest.Render(t, version, `
istio: {}
addons:
  kiali: {}
  prometheus:
    version: VERSION
    releaseName: metrics
    retention: 30d
    storage: {size: 50Gi, storageClass: fast}
    monitorLabels: {scraped: "yes"}`+addontest.Stack)
		const prometheus, alertmanager = "Prometheus/metrics-kube-prometheus-st-prometheus ", "Alertmanager/metrics-kube-prometheus-st-alertmanager "
		for _, resource := range []string{prometheus, alertmanager} {
			addontest.Expect(t, p, map[string]string{
				resource + ".spec.nodeSelector.pool": "system", resource + ".spec.tolerations[*].key": "dedicated",
				resource + ".spec.podMetadata.labels.team": "platform", resource + ".spec.imagePullSecrets[*].name": "pull",
			})
			assert.Contains(t, addontest.Field(t, p, resource+".spec.image"), "mirror.example.com/all/prometheus/")
		}
		addontest.Expect(t, p, map[string]string{
			prometheus + ".spec.retention": "30d", prometheus + ".spec.externalUrl": "https://prometheus.example.com",
			prometheus + ".spec.storage.volumeClaimTemplate.spec.resources.requests.storage": "50Gi",
			prometheus + ".spec.storage.volumeClaimTemplate.spec.storageClassName":           "fast",
			prometheus + ".spec.podMonitorSelector":                                          "{}",
			prometheus + ".spec.serviceMonitorSelector":                                      "{}",
			prometheus + ".spec.ruleSelector":                                                "{}",
			alertmanager + ".spec.replicas":                                                  "2",
			"ServiceMonitor/istiod .metadata.labels.scraped":                                 "yes",
			"PodMonitor/istio-proxies .metadata.namespace":                                   "monitoring",

			"Kiali/kiali .spec.external_services.prometheus.url": "http://metrics-kube-prometheus-st-prometheus.monitoring.svc:9090",

			"Service/metrics-kube-prometheus-st-prometheus .spec.type":          "ClusterIP",
			"Service/metrics-grafana .spec.type":                                "ClusterIP",
			"ConfigMap/istio-mesh-dashboard .metadata.labels.grafana_dashboard": "1",
			`Deployment/metrics-grafana .spec.template.spec.containers[?(@.name=="grafana")]` +
				`.env[?(@.name=="GF_SECURITY_ADMIN_PASSWORD")].valueFrom.secretKeyRef.name`: "metrics-grafana-admin",
		})
		assert.Contains(t, addontest.Field(t, p, "ConfigMap/istio-mesh-dashboard .data.*"), `"legendFormat": "{{destination_service}}"`)
		assert.Contains(t, addontest.Field(t, p, "Deployment/metrics-kube-prometheus-st-operator .spec.template.spec.containers[0].args"),
			"--prometheus-config-reloader=mirror.example.com/all/")
		for _, line := range []string{"reporting_enabled = false", "check_for_updates = false", "root_url = https://grafana.example.com"} {
			assert.Contains(t, addontest.Field(t, p, `ConfigMap/metrics-grafana .data.grafana\.ini`), line)
		}
		assert.NotContains(t, addontest.Names(p, "Secret"), "metrics-grafana", "the chart's own password")
		assert.NotEmpty(t, addontest.Field(t, p, "Secret/metrics-grafana-admin .data.admin-password"))
		assert.NotContains(t, addontest.Names(p, "ServiceMonitor"), "metrics-kube-prometheus-st-kube-etcd")
	})
}

func TestAnExistingOneIsUsed(t *testing.T) {
	p := opstest.Render(t, "istio: {}\naddons: {kiali: {}, prometheus: {url: 'http://thanos.metrics:9090'}}")
	assert.Empty(t, addontest.Names(p, "Prometheus"))
	addontest.Expect(t, p, map[string]string{"Kiali/kiali .spec.external_services.prometheus.url": "http://thanos.metrics:9090"})
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "prometheus", "", map[string]string{
		"url: prometheus:9090":          "not an http",
		"url: http://me:pw@prometheus":  "credentials",
		"retention: two weeks":          "not a time",
		"storage: {size: 50GB}":         "not a volume's size",
		"storage: {size: '50'}":         "not a volume's size",
		"storage: {storageClass: fast}": "no size",
	})
}

func TestDashboardsCountWhatUsersSend(t *testing.T) {
	linkerd := addontest.Field(t, addontest.Render(t, "", "linkerd: {}\naddons: {prometheus: {}}"), "ConfigMap/linkerd-mesh-dashboard .data.*")
	assert.Equal(t, strings.Count(linkerd, "inbound"), strings.Count(linkerd, `target_port!=\"4191\"`), "probes and scrapes are no traffic")
	assert.Contains(t, linkerd, "inbound")

	istio := addontest.Field(t, addontest.Render(t, "", "istio: {}\naddons: {prometheus: {}}"), "ConfigMap/istio-mesh-dashboard .data.*")
	assert.Contains(t, istio, "grpc_response_status")
}
