package agones_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/object"
	"meshup/presets/addontest"
	"meshup/presets/ops/opstest"
)

func TestSettings(t *testing.T) {
	addontest.EachVersion(t, "agones", func(t *testing.T, version string) {
		p := addontest.Render(t, version, `
addons:
  agones:
    version: VERSION
    namespace: games
    gameServerNamespaces: [a, b, a]
    minPort: 7100
    maxPort: 7900
    featureGates: {ProcessorAllocator: true, PlayerTracking: false}
    pingServiceType: LoadBalancer
    pingUDP: false
    allocatorAddress: 192.0.2.7
    logLevel: warning
    registry: example.com
    pullPolicy: Always
    pullSecret: pull
    alwaysPullSidecar: true
    cleanupOnDelete: true`)
		const controller = "agones-controller"
		want := map[string]string{
			addontest.Env(controller, "MIN_PORT"): "7100", addontest.Env(controller, "MAX_PORT"): "7900",
			addontest.Env(controller, "FEATURE_GATES"): "PlayerTracking=false&ProcessorAllocator=true",
			addontest.Env(controller, "SIDECAR_IMAGE"): "example.com/agones-sdk:" + version, addontest.Env(controller, "ALWAYS_PULL_SIDECAR"): "true",
			"Service/agones-ping-http-service .spec.type": "LoadBalancer",
			"Service/agones-allocator .spec.type":         "LoadBalancer", "Service/agones-allocator .spec.loadBalancerIP": "192.0.2.7",
			addontest.Env("agones-allocator", "PROCESSOR_GRPC_ADDRESS"): "agones-processor.games.svc.cluster.local",
		}
		for _, part := range []string{"controller", "extensions", "allocator", "processor", "ping"} {
			want["Deployment/agones-"+part+" .spec.template.spec.containers[0].imagePullPolicy"] = "Always"
			want["Deployment/agones-"+part+" .spec.template.spec.imagePullSecrets[*].name"] = "pull"
			if part != "ping" {
				want[addontest.Env("agones-"+part, "LOG_LEVEL")] = "warning"
			}
		}
		addontest.Expect(t, p, want)
		assert.NotContains(t, addontest.Names(p, "Service"), "agones-ping-udp-service")
		assert.Len(t, addontest.Names(p, "Job"), 1, "the clean-up hook")
		var withSDK []string
		for _, o := range opstest.Objects(p) {
			if o.GetKind() == "ServiceAccount" && o.GetName() == "agones-sdk" {
				withSDK = append(withSDK, o.GetNamespace())
			}
		}
		assert.ElementsMatch(t, []string{"a", "b"}, withSDK)
	})
}

func TestDefaultsAreSafe(t *testing.T) {
	addontest.EachVersion(t, "agones", func(t *testing.T, version string) {
		p := addontest.Render(t, version, "addons: {agones: {version: VERSION}}"+addontest.Stack)
		step := addontest.Step(t, p, "agones")
		assert.Empty(t, addontest.Names(p, "Job"))
		for _, service := range addontest.Names(p, "Service") {
			assert.NotEqual(t, "LoadBalancer", addontest.Field(t, p, "Service/"+service+" .spec.type"), service)
		}
		for _, o := range step.Content.Objects {
			assert.NotEqual(t, "Secret", o.GetKind(), "%s is in Helm's history", o.GetName())
		}
		assert.NotContains(t, object.YAML(step.Content.Values), "PRIVATE KEY")
		assert.Contains(t, addontest.Names(p, "MutatingWebhookConfiguration"), "zzz-agones-mutation-webhook")
		addontest.Expect(t, p, map[string]string{

			addontest.Env("agones-controller", "SIDECAR_IMAGE"): "mirror.example.com/all/agones-images/release/agones-sdk:" + version,

			"Deployment/agones-allocator .spec.template.metadata.annotations.revision/tls-cert": "",
		})
	})
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "agones", "", map[string]string{
		"minPort: 9000":                 "runs backwards",
		"maxPort: 6000":                 "runs backwards",
		"maxPort: 70000":                "not a port",
		"minPort: 0":                    "not a port",
		"gameServerNamespaces: [A]":     "not a valid name",
		"allocatorAddress: games.test":  "not an IP address",
		"registry: https://example.com": "not a registry",
		"values: {gameservers: {additionalPortRanges: {big: [7500, 9000]}}}": "overlaps",
		"set: [agones.controller.tlsCert=x]":                                 "without agones.controller.tlsKey",
		"set: ['agones.allocator.tlsCert=x,agones.allocator.tlsKey=y']":      "without agones.allocator.clientCAs",
		"set: [agones.allocator.disableSecretCreation=false]":                "public",
	})
	_, err := opstest.TryRender(t, "addons:\n  agones: {featureGates: {NoSuchGate: true}}")
	assert.ErrorContains(t, err, "meshup.yaml:3:")
	assert.ErrorContains(t, err, `Unknown feature gate "NoSuchGate"`)
}
