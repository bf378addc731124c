package istio_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/presets/catalogue"
	"meshup/presets/ops/opstest"
)

func TestMain(m *testing.M) { sandboxtest.Main(m) }

func shown(t *testing.T, p *plan.Plan, kind, name string) string {
	t.Helper()
	return object.YAML(opstest.Find(t, p, kind, name).Object)
}

func TestEverySettingReachesTheManifestsOnEveryVersion(t *testing.T) {
	t.Parallel()
	for _, version := range catalogue.All()["istiod"].Tested {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := opstest.Render(t, `
platform: gcp
imageRegistry: registry.example.com/mirror
imagePullSecrets: [pull]
nodeSelector: {pool: system}
istio:
  namespace: mesh
  rootNamespace: mesh-config
  tags: {stable: live}
  revisions: [{name: blue, version: `+version+`, values: {pilot: {traceSampling: 7}}}]
  istiod: {values: {pilot: {traceSampling: 3}, meshConfig: {accessLogFile: /dev/stdout}}}
  base: {values: {base: {validationURL: "https://validator.example.com"}}}
  cni: {namespace: agents}
  inject: [shop]
  gateway:
    namespace: edge
    serviceType: NodePort
    serviceAnnotations: {example.com/team: net}
    shared: {name: https, namespace: routes, credentialName: wildcard, hosts: ["*.example.com"]}
`)
			for what, wants := range map[[2]string][]string{
				{"Deployment", "istiod-blue"}: {
					"namespace: mesh\n", "image: registry.example.com/mirror/istio/pilot:" + version, "pool: system", "- name: pull",
					"- name: PILOT_TRACE_SAMPLING\n          value: \"7\"",
				},
				{"HorizontalPodAutoscaler", "istiod-blue"}:                       {"minReplicas: 2"},
				{"ConfigMap", "istio-blue"}:                                      {"rootNamespace: mesh-config", "accessLogFile: /dev/stdout"},
				{"ConfigMap", "istio-sidecar-injector-blue"}:                     {`"hub": "registry.example.com/mirror/istio"`, `"pull"`},
				{"ValidatingWebhookConfiguration", "istiod-default-validator"}:   {"istio.io/rev: blue", "url: https://validator.example.com"},
				{"MutatingWebhookConfiguration", "istio-revision-tag-live-mesh"}: {"istio.io/tag: live", "name: istiod-blue"},
				{"DaemonSet", "istio-cni-node"}: {
					"namespace: agents",
					"path: /home/kubernetes/bin",
					"image: registry.example.com/mirror/istio/install-cni:" + version,
				},
				{"ResourceQuota", "istio-cni-resource-quota"}: {"system-node-critical"},
				{"Deployment", "istio-ingressgateway"}:        {"namespace: edge", "istio.io/rev: live", "image: auto", "pool: system"},
				{"Service", "istio-ingressgateway"}: {
					"type: NodePort",
					"example.com/team: net",
					`cloud.google.com/backend-config: '{"default":"istio-ingressgateway"}'`,
				},
				{"BackendConfig", "istio-ingressgateway"}: {"namespace: edge", "requestPath: /healthz/ready"},
				{"Gateway", "https"}:                      {"namespace: routes", "credentialName: wildcard", "'*.example.com'", "istio: ingressgateway"},
				{"Namespace", "shop"}:                     {"istio.io/rev: live"},
				{"Namespace", "agents"}:                   {"pod-security.kubernetes.io/enforce: privileged"},
			} {
				for _, want := range wants {
					assert.Contains(t, shown(t, p, what[0], what[1]), want, what)
				}
			}
			require.NotContains(t, shown(t, p, "DaemonSet", "istio-cni-node"), "pool: system")
			var injector map[string]any
			stored := opstest.Find(t, p, "ConfigMap", "istio-sidecar-injector-blue")
			require.NoError(t, json.Unmarshal([]byte(object.Text(stored.Object, "data", "values")), &injector))
			require.Contains(t, []any{object.Map(injector, "istio_cni")["enabled"], object.Map(injector, "pilot", "cni")["enabled"]}, true)
			for _, o := range p.Step("istiod-blue").Content.Objects {
				require.Empty(t, object.Label(o, "istio.io/tag"), "an istiod release must never hold a tag")
			}
		})
	}
}

func TestAmbientAndPlatformsOnEveryVersion(t *testing.T) {
	t.Parallel()
	for _, version := range catalogue.All()["ztunnel"].Tested {
		p := opstest.Render(t, "platform: k3s\nistio: {mode: ambient, inject: [shop], revisions: [{name: blue, version: "+version+"}]}")
		assert.Contains(t, shown(t, p, "DaemonSet", "ztunnel"), "image: docker.io/istio/ztunnel:"+version)
		assert.Contains(t, shown(t, p, "DaemonSet", "ztunnel"), "istiod-blue.istio-system.svc:15012")
		assert.Contains(t, shown(t, p, "Deployment", "istiod-blue"), "PILOT_ENABLE_AMBIENT")
		assert.Contains(t, shown(t, p, "ConfigMap", "istio-cni-config"), `AMBIENT_ENABLED: "true"`)
		assert.Contains(t, shown(t, p, "DaemonSet", "istio-cni-node"), "/var/lib/rancher/k3s/data/cni")
		assert.Contains(t, shown(t, p, "Namespace", "shop"), "istio.io/dataplane-mode: ambient")
		assert.NotNil(t, opstest.Find(t, p, object.KindCRD, "gateways.gateway.networking.k8s.io"))
		assert.ElementsMatch(t, []string{"istiod-blue", "istio-cni", "ztunnel"}, p.Step("istio-tag-prod-stable").Needs)
	}
	for platform, path := range map[string]string{
		"k3d":       "path: /bin\n",
		"microk8s":  "/var/snap/microk8s",
		"openshift": "/etc/cni/multus/net.d",
		"minikube":  "/opt/cni/bin",
	} {
		for _, version := range []string{"1.20.2", "1.30.3"} {
			p := opstest.Render(t, fmt.Sprintf("platform: %s\nistio: {cni: {}, revisions: [{version: %s}]}", platform, version))
			assert.Contains(t, shown(t, p, "DaemonSet", "istio-cni-node"), path, platform+" "+version)
		}
	}
}

func TestVersionsFollowTheMesh(t *testing.T) {
	t.Parallel()
	p := opstest.Render(t, `
istio:
  revisions: [{version: v1.29.6, role: stable}, {version: 1.30.3, role: canary}, {name: 128, version: 1.28.10}]
  cni:
  gateway: {role: canary}
`)
	versions := map[string]string{}
	for _, step := range p.Steps {
		versions[step.Name] = step.Version
	}
	require.Equal(t, map[string]string{
		"istio-base": "1.30.3", "istiod-1-29-6": "1.29.6", "istiod-1-30-3": "1.30.3", "istiod-128": "1.28.10", "istio-cni": "1.29.6",
		"istio-tag-prod-stable": "1.29.6", "istio-tag-default": "1.29.6", "istio-tag-prod-canary": "1.30.3", "istio-ingressgateway": "1.30.3",
	}, versions)
	require.NotContains(t, object.Manifest(p.Step("istiod-1-30-3").Content.Objects), "image: registry.istio.io")

	p = opstest.Render(t, "istio: {revisions: [{version: 1.30.3}], gateway: {version: 1.29.6}}")
	require.Equal(t, "1.29.6", p.Step("istio-ingressgateway").Version)
}

func TestBadInputIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]string{
		"istio:\n  revisions:\n    - {version: 1.29.6, role: stable}\n    - {version: 1.30.3, role: stable}": "" +
			"meshup.yaml:5: istio.revisions[1].role: two revisions are stable: 1-29-6 and 1-30-3",

		"istio:\n  revisions: [{version: 1.29.6}, {version: 1.30.3}]": "meshup.yaml:3: istio.revisions: none of them is stable",

		"istio:\n  revisions: [{version: 1.30}]": "meshup.yaml:3: istio.revisions[0].version: \"1.30\" is not a full version\n" +
			"  next: write all three numbers, such as 1.30.3",

		"istio:\n  revisions: [{version: 1.29.60}]":            "1.29.6",
		"istio:\n  revisions: [{name: 1.30, version: 1.30.3}]": "a revision's name cannot have dots\n  next: write 1-30",
		"istio:\n  gatewya: {}":                                `did you mean "gateway"?`,
		"istio:\n  tags: {stable: default}":                    "meshup.yaml:3: istio.tags.stable",

		"istio:\n  gateway: {role: canary}": "meshup.yaml:3: istio.gateway.role: no revision has the role canary",

		"istio:\n  inject: [shop, kube-system]":                   "istio.inject[1]: kube-system is a namespace of Kubernetes",
		"istio:\n  istiod:\n    values:\n      revisionTags: [x]": "meshup.yaml:5: value revisionTags: is meshup's to set",

		"istio:\n  mode: ambient\n  revisions: [{version: 1.20.2}]": "meshup.yaml:4: istio.revisions[0].version: ambient mode needs Istio 1.24",

		"istio:\n  revisions: [{version: 1.20.2, role: stable}, {version: 1.28.10, role: canary}]": "go 1.20.2 → 1.22 → 1.24 → 1.26 → 1.28.10",
		"platform: openshift\nistio: {cni: {enabled: false}}":                                      "istio.cni.enabled: OpenShift does not allow",
	} {
		_, err := opstest.TryRender(t, config)
		assert.ErrorContains(t, err, want, config)
	}
}

func TestAMisspeltGatewayValueIsRefused(t *testing.T) {
	t.Parallel()
	for _, version := range catalogue.All()["istiod"].Tested {
		_, err := opstest.TryRender(t, "istio:\n  revisions: [{version: "+version+"}]\n  gateway:\n    values:\n      replicaCuont: 2")
		require.ErrorContains(t, err, "meshup.yaml:6: value replicaCuont: chart gateway "+version+" has no such key\n  next: did you mean \"replicaCount\"?")
	}
}

func TestEitherSpellingOfAnIstiodValueOverridesMeshups(t *testing.T) {
	for values, wanted := range map[string]int64{"autoscaleMin: 3": 3, "pilot: {autoscaleMin: 4}": 4, "autoscaleMin: null": 1} {
		rendered := opstest.Render(t, "istio: {revisions: [{version: 1.30.3, values: {"+values+"}}]}")
		assert.Equal(t, wanted, object.Map(opstest.Find(t, rendered, "HorizontalPodAutoscaler", "istiod-1-30-3").Object, "spec")["minReplicas"], values)
	}
}
