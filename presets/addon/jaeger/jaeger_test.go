package jaeger_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/component"
	"meshup/engine/yamldoc"
	"meshup/presets/addon/jaeger"
	"meshup/presets/addontest"
	"meshup/presets/spec"
)

const affinity = "{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}}"

const requiredKeys = ".affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[*].key"

func TestChart(t *testing.T) {
	addontest.EachVersion(t, "jaeger", func(t *testing.T, version string) {
		p := addontest.Render(t, version, `
istio: {}
addons:
  jaeger: {version: VERSION, releaseName: traces, image: "example.com/own/jaeger:2.1", affinity: `+affinity+"}")
		addontest.Expect(t, p, map[string]string{
			"Deployment/traces-jaeger .spec.template.spec.containers[0].image": "example.com/own/jaeger:2.1",
			"Deployment/traces-jaeger .spec.template.spec" + requiredKeys:      "disk",
			"Service/traces-jaeger .spec.ports[?(@.port==4317)].port":          "4317",
			"Service/traces-jaeger .spec.ports[?(@.port==16685)].port":         "16685",
		})
		assert.Contains(t, addontest.Field(t, p, "ConfigMap/istio-1-30-3 .data.mesh"), "service: traces-jaeger.observability.svc.cluster.local")
		assert.Empty(t, addontest.Step(t, p, "jaeger").Needs)
	})
}

func TestOperator(t *testing.T) {
	addontest.EachVersion(t, "jaeger-operator", func(t *testing.T, version string) {
		p := addontest.Render(t, version, `
addons:
  certManager: {}
  jaeger:
    chart: jaeger-operator
    version: VERSION
    affinity: `+affinity+`
    spec: {storage: {type: badger, options: null}}`+addontest.Stack)
		app := map[string]string{"2.49.0": "1.49.0", "2.57.0": "1.61.0"}[version]
		addontest.Expect(t, p, map[string]string{
			"Deployment/jaeger-operator .spec.template.spec.containers[0].image": "mirror.example.com/all/jaegertracing/jaeger-operator:" + app,
			"Jaeger/jaeger .spec.allInOne.image":                                 "mirror.example.com/all/jaegertracing/all-in-one:" + app,
			"Jaeger/jaeger .spec" + requiredKeys:                                 "disk pool",
			"Jaeger/jaeger .spec.storage":                                        `{"type":"badger"}`, "Jaeger/jaeger .spec.ingress.enabled": "false",
			"Jaeger/jaeger .spec.labels": "", "Jaeger/jaeger .spec.tolerations[*].key": "dedicated", "Jaeger/jaeger .spec.imagePullSecrets[*].name": "pull",
		})
		assert.Contains(t, addontest.Names(p, "ClusterRole"), "jaeger-operator")
		assert.Equal(t, []string{"cert-manager"}, addontest.Step(t, p, "jaeger-operator").Needs)
		assert.Equal(t, []string{"jaeger-operator"}, addontest.Step(t, p, "jaeger").Needs)
	})
}

func TestJoinsLinkerd(t *testing.T) {
	doc, err := yamldoc.Parse("meshup.yaml", []byte("addons: {jaeger: {}}"))
	require.NoError(t, err)
	marks := map[string]string{"linkerd.io/inject": "enabled"}
	env := &spec.Env{Doc: doc, Key: jaeger.Definition.Key, Offers: &spec.Offers{Mesh: &spec.MeshOffer{
		Name: spec.Linkerd, Needs: []string{"control-plane"},
		Join: func(name string) component.Namespace { return component.Namespace{Name: name, Annotations: marks} },
	}}}
	c := jaeger.Definition.New().Components(t.Context(), env)[0]
	assert.Equal(t, []component.Namespace{{Name: "observability", Annotations: marks}}, c.Namespaces)
	assert.Equal(t, []string{"control-plane"}, c.Needs)
}

func TestBadInput(t *testing.T) {
	addontest.Refuses(t, "jaeger", "", map[string]string{
		"chart: jaeger-operator":     "cert-manager",
		"spec: {strategy: allinone}": "operator's Jaeger resource",
		"image: Not An Image":        "not an image",
		"version: 3.4.1":             "before 4.0",
	})
}
