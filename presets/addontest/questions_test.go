package addontest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/presets/addontest"
	"meshup/presets/config"
	"meshup/presets/ops/interview"
	"meshup/presets/ops/opstest"
)

func TestAnswersReachTheManifests(t *testing.T) {
	everything := "istio: {}\naddons: {prometheus: {}, kiali: {}, knative: {}, fission: {}, agones: {}}\n"
	base, err := config.Load(opstest.Write(t, t.TempDir(), "meshup.yaml", opstest.Header+everything))
	require.NoError(t, err)
	wizard := interview.New(base, true, nil, "")
	for _, answer := range [][2]string{
		{"more", "true"},
		{"addons.prometheus.url/undetected", "http://thanos:9090"},
		{"addons.kiali.version", "1.77.0"}, {"addons.kiali.namespaces", "demo.*"}, {"addons.kiali.viewOnly", "false"},
		{"addons.knative.serviceType", "NodePort"}, {"addons.knative.version", ""},
		{"addons.fission.additionalNamespaces", "a, b"}, {"addons.fission.storage.size", "9Gi"},
		{"addons.agones.allocatorServiceType", "LoadBalancer"}, {"addons.agones.allocatorAddress", "192.0.2.7"},
		{"addons.agones.minPort", "9000"}, {"addons.agones.maxPort", "9100"}, {"addons.agones.pingUDP", "false"},
	} {
		require.NoError(t, wizard.Answer(answer[0], answer[1]), answer[0])
	}
	assert.ErrorContains(t, wizard.Answer("addons.agones.maxPort", "8000"), "starts at 9000")

	p := opstest.Render(t, string(wizard.Config().Doc.Bytes()))
	addontest.Expect(t, p, map[string]string{
		"Kiali/kiali .spec.external_services.prometheus.url":                "http://thanos:9090",
		"Kiali/kiali .spec.deployment.accessible_namespaces[*]":             "demo.* istio-system",
		"Kiali/kiali .spec.deployment.view_only_mode":                       "false",
		"KnativeServing/knative-serving .spec.ingress.kourier.service-type": "NodePort",
		"PersistentVolumeClaim/fission-storage-pvc .spec.resources.*.*":     "9Gi",
		"Service/agones-allocator .spec.loadBalancerIP":                     "192.0.2.7",
		addontest.Env("router", "FISSION_RESOURCE_NAMESPACES"):              "default,a,b",
		addontest.Env("agones-controller", "MAX_PORT"):                      "9100",
	})
	assert.NotContains(t, addontest.Names(p, "Service"), "agones-ping-udp-service")
}
