//go:build full

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/assets"
	"meshup/engine/object"
	"meshup/engine/sandbox"
	"meshup/engine/sandbox/sandboxtest"
	"meshup/engine/values"
	"meshup/presets/addontest"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func addonUser(t *testing.T, options sandbox.Options) *opstest.User {
	return opstest.NewUserWithCharts(t, sandboxtest.Start(t, options))
}

// writeOrder returns where, among meshup's writes so far, the first and last that contain a text are.
func writeOrder(t *testing.T, u *opstest.User, text string) (first, last int) {
	t.Helper()
	first = -1
	for i, write := range u.Writes() {
		if strings.Contains(write, text) {
			if last = i; first < 0 {
				first = i
			}
		}
	}
	require.GreaterOrEqual(t, first, 0, "nothing wrote to %s", text)
	return first, last
}

func TestFullIstioExample(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	intent := u.Config(opstest.Example(t, "full-istio.yaml"))
	planned := u.Plan(intent).Plan
	assert.Subset(t, append(addontest.Names(planned, "Kiali"), addontest.Names(planned, "KnativeServing")...), []string{"kiali", "knative-serving"},
		"an empty cluster can be planned for, though it serves neither kind yet")
	assert.Empty(t, u.Writes())

	u.Do(intent)
	u.RequireSettled()
	for _, service := range u.List("v1", "Service", "", "") {
		assert.Equal(t, service.GetName() == "istio-ingressgateway", object.Text(service.Object, "spec", "type") == "LoadBalancer", service.GetName())
	}

	u.Create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: services.serving.knative.dev},
  spec: {group: serving.knative.dev, scope: Namespaced,
  names: {kind: Service, plural: services}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: hello, namespace: default}}`)
	assert.Contains(t, u.Refusal(ops.Uninstall([]string{"knative"}, ops.Flags{})), "1 Knative Service")
	u.Delete(object.Ref{APIVersion: "serving.knative.dev/v1", Kind: "Service", Namespace: "default", Name: "hello"})
	u.Create("{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: shop, namespace: default}, " +
		"spec: {secretName: shop, commonName: shop, issuerRef: {name: none}}}")
	assert.Contains(t, u.Refusal(ops.Uninstall(nil, ops.Flags{})), "Certificate default/shop")
	u.Delete(object.Ref{APIVersion: "cert-manager.io/v1", Kind: "Certificate", Namespace: "default", Name: "shop"})
	u.Do(ops.Uninstall(nil, ops.Flags{}))
	assert.Empty(t, u.List("kiali.io/v1alpha1", "Kiali", "", ""))
	assert.Empty(t, u.List("operator.knative.dev/v1beta1", "KnativeServing", "", ""))
}

func TestFullTwoRevisionsExampleAndPrometheusUpgrade(t *testing.T) {
	u := addonUser(t, sandbox.Options{})
	example := opstest.Example(t, "two-revisions.yaml")
	u.Do(u.Config(example))
	u.RequireSettled()

	monitor := object.Ref{APIVersion: "monitoring.coreos.com/v1", Kind: "PodMonitor", Namespace: "default", Name: "own"}
	u.Create("{apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, metadata: {name: own, namespace: default}, spec: {selector: {}}}")
	password := object.Secret("monitoring", "kube-prometheus-stack-grafana-admin")
	before := []object.Object{u.Get(monitor), u.Get(password)}
	u.Sandbox.ResetRequests()
	u.Do(u.Config(strings.Replace(example, "55.5.0", "88.5.3", 1)))

	_, lastCRD := writeOrder(t, u, "/customresourcedefinitions")
	operator, _ := writeOrder(t, u, "/deployments/kube-prometheus-stack-operator")
	assert.Less(t, lastCRD, operator, "the CRDs go before the operator")
	for _, crd := range u.List("apiextensions.k8s.io/v1", object.KindCRD, "", "") {
		if strings.HasSuffix(crd.GetName(), ".monitoring.coreos.com") {
			assert.Equal(t, "0.93.1", object.Annotation(crd, "operator.prometheus.io/version"), crd.GetName())
		}
	}
	assert.Equal(t, before[0].GetUID(), u.Get(monitor).GetUID())
	assert.Equal(t, before[1].Object["data"], u.Get(password).Object["data"])
	u.RequireSettled()

	own := u.Plan(u.Config(strings.Replace(example, "{version: 55.5.0}", "{url: 'http://own.example.com:9090'}", 1)))
	require.NoError(t, own.Err())
	assert.False(t, own.Plan.Step("prometheus-mesh").Writes(), "the monitors stay where they are")
}

func TestFullStackSettingsReachEveryPod(t *testing.T) {
	for _, example := range []string{"full-istio.yaml", "two-revisions.yaml"} {
		lines := slices.DeleteFunc(strings.Split(opstest.Example(t, example), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "domain:") || strings.HasPrefix(line, "nodeSelector:")
		})
		p := opstest.Render(t, strings.Replace(strings.Join(lines, "\n"), "agones: {", "agones: {cleanupOnDelete: true, ", 1)+addontest.Stack)
		assert.NotEmpty(t, addontest.Names(p, "Job"))
		for _, o := range opstest.Objects(p) {
			name := object.RefOf(o).String()
			assert.NotContains(t, object.YAML(object.Map(o.Object, "spec", "selector")), "team", name)
			template := object.PodTemplate(o)
			if template == nil {
				continue
			}
			pod := object.Map(template, "spec")
			assert.Equal(t, "platform", object.Label(o, "team"), name)
			assert.Equal(t, "platform", object.Text(template, "metadata", "labels", "team"), name)
			assert.Equal(t, o.GetKind() != "DaemonSet", object.Text(pod, "nodeSelector", "pool") == "system", name)
			assert.Contains(t, pod["tolerations"], map[string]any{"key": "dedicated", "operator": "Exists"}, name)
			assert.Equal(t, []any{map[string]any{"name": "pull"}}, pod["imagePullSecrets"], name)
			for _, container := range object.Containers(o) {
				assert.Regexp(t, `^(auto$|mirror\.example\.com/all/)`, container["image"], name)
				assert.NotRegexp(t, `(docker|quay|ghcr|gcr|k8s)\.io/[a-z-]+/[a-z/-]+:|pkg\.dev`, object.YAML([]any{container["env"], container["args"]}), name)
			}
		}
	}
}

func TestFullStartersApplyOnOneNode(t *testing.T) {
	for _, name := range []string{"serverless", "game-servers", "istio-production"} {
		t.Run(name, func(t *testing.T) {
			text, err := assets.Starters.ReadFile("starters/" + name + ".yaml")
			require.NoError(t, err)
			u := addonUser(t, sandbox.Options{Nodes: 1})
			u.Do(u.Config(string(text)))
			u.RequireSettled()
			for _, d := range u.List("apps/v1", "Deployment", "", "") {
				assert.EqualValues(t, 1, object.Map(d.Object, "spec")["replicas"], d.GetName())
			}
		})
	}
}

// The API server silently drops what a CRD's schema does not know, so a misspelt key shows only here.
func TestFullOperatorsKnowEveryKey(t *testing.T) {
	u := addonUser(t, sandbox.Options{NodeLabels: map[string]string{"pool": "system"}})
	for _, ingress := range []string{"istio", "kourier, serviceType: NodePort"} {
		intent := u.Config(`
istio: {gateway: {}}
addons:
  certManager: {}
  kiali: {namespaces: [shop]}
  jaeger: {chart: jaeger-operator}
  knative: {domain: apps.test, ingress: ` + ingress + "}" + addontest.Stack)
		planned := u.Plan(intent).Plan
		u.Do(intent)
		for kind, name := range map[string]string{"Kiali": "kiali", "Jaeger": "jaeger", "KnativeServing": "knative-serving"} {
			wanted := opstest.Find(t, planned, kind, name)
			live := object.Map(u.Get(object.RefOf(wanted)).Object, "spec")
			overlaid := object.Plain(live)
			values.Overlay(overlaid, object.Map(wanted.Object, "spec"))
			assert.Equal(t, object.YAML(live), object.YAML(overlaid), kind)
		}
	}
	u.RequireSettled()
}
