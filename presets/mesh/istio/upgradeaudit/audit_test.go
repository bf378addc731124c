package upgradeaudit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/presets/kit/precheck"
	"meshup/presets/spec"
)

var notes = precheck.Load(spec.Istio)

func parse(t *testing.T, documents []string) []object.Object {
	t.Helper()
	objects, err := object.Parse([]byte("---\n" + strings.Join(documents, "\n---\n")))
	require.NoError(t, err)
	return objects
}

func clusterOf(t *testing.T, documents ...string) precheck.Cluster {
	t.Helper()
	cluster := precheck.Cluster{Objects: map[precheck.Kind][]object.Object{}}
	for _, o := range parse(t, documents) {
		kind := precheck.Kind{APIVersion: o.GetAPIVersion(), Name: o.GetKind()}
		cluster.Objects[kind] = append(cluster.Objects[kind], o)
		if kind.Name == "Pod" {
			cluster.Pods = append(cluster.Pods, kube.MetadataOf(object.RefOf(o), o))
		}
	}
	return cluster
}

func resource(apiVersion, kind, name, metadata, content string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: shop, name: %s, %s}, spec: {%s}}", apiVersion, kind, name, metadata, content)
}

func filter(name, metadata string, patches ...string) string {
	return resource(envoyFilters.APIVersion, "EnvoyFilter", name, metadata, "configPatches: ["+strings.Join(patches, ", ")+"]")
}

func patch(proxy, value string) string {
	return "{applyTo: HTTP_FILTER, match: {context: SIDECAR_INBOUND, proxy: {" + proxy + "}}, patch: {operation: INSERT_FIRST, value: {" + value + "}}}"
}

func crd(plural, bundle string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s.gateway.networking.k8s.io, annotations: {gateway.networking.k8s.io/bundle-version: %q}}}",
		CRDs.APIVersion, CRDs.Name, plural, bundle)
}

func TestWhatAnUpgradeDrops(t *testing.T) {
	const (
		onOld, onNew = "labels: {istio.io/rev: old}", "labels: {istio.io/rev: new}"
		is29, is30   = `proxyVersion: '^1\.29.*'`, `proxyVersion: '^1\.30.*'`
		authz        = "name: authz"
	)
	policy := func(name, metadata, action string) string {
		return resource(security, "AuthorizationPolicy", name, metadata, "action: "+action)
	}
	tlsRoute := resource(gatewayV1, "TLSRoute", "db", "", "parentRefs: [{name: edge}]")
	edge := resource(gatewayV1, "Gateway", "edge", "", "gatewayClassName: fast")
	classBy := func(controller string) string {
		return "{apiVersion: " + gatewayV1 + ", kind: GatewayClass, metadata: {name: fast}, spec: {controllerName: " + controller + "}}"
	}

	for name, c := range map[string]struct {
		from, to         string
		objects, written []string
		blocks           problem.Check
		says             string
	}{
		"an empty cluster": {},
		"a pattern for the old version": {
			objects: []string{filter("f", "", patch("", "name: other"), patch(is29, authz))},
			blocks:  CheckFilters, says: `configPatches[1], on HTTP_FILTER, asks for proxyVersion ^1\.29.*`,
		},
		"a pattern is not anchored":        {objects: []string{filter("f", "", patch("proxyVersion: '29'", authz))}, blocks: CheckFilters},
		"a pattern for proxies that trail": {objects: []string{filter("f", "", patch(`proxyVersion: '^1\.28'`, authz))}, blocks: CheckFilters},
		"a pattern that is dead already":   {objects: []string{filter("f", "", patch(`proxyVersion: '^1\.20'`, authz))}},
		"a pattern for both":               {objects: []string{filter("f", "", patch(`proxyVersion: '^1\.(29|30)'`, authz))}, says: "were not checked"},
		"a pattern that does not compile":  {objects: []string{filter("f", "", patch("proxyVersion: '1.29('", authz))}, says: "were not checked"},
		"a patch release":                  {to: "1.29.7", objects: []string{filter("f", "", patch(is29, authz))}},
		"metadata that pins a patch release": {
			to: "1.29.7", objects: []string{filter("f", "", patch("metadata: {ISTIO_VERSION: 1.29.6}", authz))}, blocks: CheckFilters,
		},
		"a successor in another filter": {
			objects: []string{filter("f", "", patch(is29, authz)), filter("g", "", patch(is30, authz+", disabled: false"))}, says: "were not checked",
		},
		"another patch for the new version": {objects: []string{filter("f", "", patch(is29, authz), patch(is30, "name: lua"))}, blocks: CheckFilters},
		"a neighbour that applies already":  {objects: []string{filter("f", "", patch(is29, "a: 1"), patch("", "b: 2"))}, blocks: CheckFilters},
		"a successor for the old revision": {
			objects: []string{filter("f", "", patch(is29, authz)), filter("g", onOld, patch(is30, authz))}, blocks: CheckFilters,
		},
		"a filter for the old revision": {objects: []string{filter("f", onOld, patch("", authz))}, blocks: CheckLabels, says: "EnvoyFilter shop/f"},

		"a policy for the old revision": {objects: []string{policy("p", onOld, "DENY")}, blocks: CheckLabels, says: "AuthorizationPolicy shop/p"},
		"a policy and its copy":         {objects: []string{policy("p", onOld, "DENY"), policy("q", onNew, "DENY")}},
		"a policy and another":          {objects: []string{policy("p", onOld, "DENY"), policy("q", onNew, "ALLOW")}, blocks: CheckLabels},
		"a policy that names a tag":     {objects: []string{policy("p", "labels: {istio.io/rev: prod-stable}", "DENY")}},
		"a route for the old revision":  {objects: []string{resource(gatewayV1, "HTTPRoute", "r", onOld, "")}, blocks: CheckLabels},
		"telemetry for the old one":     {objects: []string{resource("telemetry.istio.io/v1", "Telemetry", "logs", onOld, "")}, says: "Telemetry shop/logs"},

		"a bundle too old for the new version": {
			objects: []string{crd("tlsroutes", "v1.4.1"), tlsRoute, edge, classBy("istio.io/gateway-controller")},
			blocks:  CheckBundle, says: "ignored by Istio 1.30.3, since their CRD is from bundle v1.4.1",
		},
		"a bundle that the upgrade raises": {
			objects: []string{crd("tlsroutes", "v1.2.1"), tlsRoute}, written: []string{crd("tlsroutes", "v1.5.1")},
			blocks: CheckBundle, says: "ignored by the running Istio 1.29.6",
		},
		"a bundle that only the new one reads": {objects: []string{crd("tlsroutes", "v1.5.0-rc.1"), tlsRoute}, says: "take effect on 1.30.3"},
		"a patch release that gains a bound":   {from: "1.29.1", to: "1.29.6", objects: []string{crd("tlsroutes", "v1.5.1"), tlsRoute}, blocks: CheckBundle},
		"a CRD with no objects":                {objects: []string{crd("tlsroutes", "v1.4.1")}},
		"another implementation's routes":      {objects: []string{crd("tlsroutes", "v1.4.1"), tlsRoute, edge, classBy("example.com/other")}},
		"a CRD that names no bundle": {
			from: "1.27.1", to: "1.28.10", objects: []string{crd("backendtlspolicies", ""), resource(gatewayV1, "BackendTLSPolicy", "tls", "", "")},
			blocks: CheckBundle, says: "first install a Gateway API bundle",
		},
	} {
		t.Run(name, func(t *testing.T) {
			move := spec.Move{From: cmp.Or(c.from, "1.29.6"), To: cmp.Or(c.to, "1.30.3"), FromRevision: "old", ToRevision: "new", Proxies: []string{"1.28.10"}}
			found := Audit(Upgrade{Move: move, Objects: clusterOf(t, c.objects...).Objects, Written: parse(t, c.written), Bounds: notes.GatewayAPI})
			assertFound(t, found, c.blocks, c.says)
		})
	}
}

func assertFound(t *testing.T, found problem.List, blocks problem.Check, says string) {
	t.Helper()
	assert.Contains(t, found.Report(), says)
	switch {
	case blocks != "":
		assert.Equal(t, []problem.Check{blocks}, found.Checks(), found.Report())
	case says != "":
		assert.NoError(t, found.Err())
	default:
		assert.Empty(t, found)
	}
}

func TestNotesAreReportedOnlyWhereTheyHold(t *testing.T) {
	pod := func(namespace, metadata string) string {
		return "{apiVersion: v1, kind: Pod, metadata: {namespace: " + namespace + ", name: p, " + metadata + "}}"
	}
	entry := func(namespace, year, more string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: ServiceEntry, metadata: {namespace: %s, name: api, creationTimestamp: '%s-01-01T00:00:00Z'}, "+
			"spec: {hosts: [api.example.com], %s}}", networking, namespace, year, more)
	}
	set := func(component, key string, value any) []precheck.Setting {
		return []precheck.Setting{{Component: component, Key: key, Value: value}}
	}
	const enrolled = "annotations: {ambient.istio.io/redirection: enabled}"
	route := resource(networking, "VirtualService", "api", "", "http: [{route: [{destination: {host: api.example.com}}]}]")
	contested := []string{route, entry("a", "2026", ""), entry("b", "2020", "")}
	compressed := []string{pod("shop", "annotations: {sidecar.istio.io/statsCompression: gzip}")}
	kiali := "labels: {app.kubernetes.io/name: kiali}"
	dryRun := []string{resource(security, "AuthorizationPolicy", "try", "annotations: {istio.io/dry-run: 'true'}", "")}
	admission := func(expression string) []string {
		return []string{resource("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "meshed", "", "validations: [{expression: "+expression+"}]")}
	}

	for name, c := range map[string]struct {
		move     string
		ambient  bool
		objects  []string
		settings []precheck.Setting
		blocks   problem.Check
		says     string
	}{
		"a plain mesh":                {move: "1.26.0 1.31.0"},
		"a version beyond the notes":  {move: "1.31.0 1.32.0", says: "were not all checked"},
		"a version before the notes":  {move: "1.19.4 1.20.2", says: "were not all checked"},
		"a downgrade":                 {move: "1.30.3 1.29.6", objects: compressed, says: "were not all checked"},
		"a removed annotation":        {move: "1.28.10 1.30.3", objects: compressed, says: "Pod shop/p"},
		"one that was removed before": {move: "1.29.6 1.30.3", objects: compressed},
		"a removed value": {
			move: "1.27.1 1.28.10", settings: set("istiod", "meshConfig.defaultConfig.proxyMetadata.METRIC_ROTATION_INTERVAL", "1m"),
			says: "the value meshConfig.defaultConfig.proxyMetadata.METRIC_ROTATION_INTERVAL of istiod",
		},
		"the same in a pod's proxy config": {
			move: "1.27.1 1.28.10", says: "statsEvictionInterval",
			objects: []string{pod("shop", "annotations: {proxy.istio.io/config: 'proxyMetadata: {METRIC_ROTATION_INTERVAL: 1m}'}")},
		},
		"a mirror": {
			move: "1.27.1 1.28.10", objects: []string{resource(networking, "VirtualService", "v", "", "http: [{mirror: {host: b}}]")}, says: "-shadow",
		},
		"an alpha InferencePool": {
			move: "1.27.1 1.28.10", objects: []string{resource("inference.networking.x-k8s.io/v1alpha2", "InferencePool", "llm", "", "")}, blocks: "inference-pools",
		},
		"no resolution, in ambient mode": {move: "1.27.1 1.28.10", ambient: true, objects: []string{entry("a", "2020", "")}, says: "resolution NONE"},
		"no resolution, with sidecars":   {move: "1.27.1 1.28.10", objects: []string{entry("a", "2020", "")}},
		"a resolution, in ambient mode":  {move: "1.27.1 1.28.10", ambient: true, objects: []string{entry("a", "2020", "resolution: DNS")}},
		"a policy on containers":         {move: "1.26.0 1.27.1", objects: admission("containers has istio-proxy"), says: "init containers"},
		"a policy on both lists":         {move: "1.26.0 1.27.1", objects: admission("containers or initContainers has istio-proxy")},
		"Kiali elsewhere":                {move: "1.28.3 1.29.6", objects: []string{pod("kiali", kiali)}, says: "Pod kiali/p"},
		"Kiali beside istiod":            {move: "1.28.3 1.29.6", objects: []string{pod("istio-system", kiali)}},
		"an alert on a circuit breaker": {
			move: "1.28.10 1.29.6", says: "go quiet",
			objects: []string{resource("monitoring.coreos.com/v1", "PrometheusRule", "r", "", "groups: [{expr: envoy_cluster_circuit_breakers_default_remaining_cx}]")},
		},
		"a dry-run policy": {move: "1.28.10 1.29.6", ambient: true, objects: dryRun, says: "rewrites the rules"},
		"a dry-run policy that is sent on": {
			move: "1.28.10 1.29.6", ambient: true, objects: dryRun, blocks: "dry-run-policies",
			settings: set("istiod", "env.AMBIENT_ENABLE_DRY_RUN_AUTHORIZATION_POLICY", "true"),
		},
		"a contested host":       {move: "1.29.6 1.30.3", objects: contested, says: "api.example.com: from ServiceEntry a/api to ServiceEntry b/api"},
		"the same, settled":      {move: "1.29.6 1.30.3", objects: contested, settings: set("istiod", "compatibilityVersion", "1.29")},
		"the same, never routed": {move: "1.29.6 1.30.3", objects: contested[1:]},
		"the same entry wins":    {move: "1.29.6 1.30.3", objects: []string{route, entry("a", "2020", ""), entry("b", "2026", "")}},
		"a private entry":        {move: "1.29.6 1.30.3", objects: []string{route, entry("a", "2026", "exportTo: [.]"), entry("b", "2020", "")}},
		"an excluded ambient pod": {
			move: "1.29.6 1.30.3", ambient: true, objects: []string{pod("kube-system", enrolled), pod("shop", enrolled)}, blocks: "excluded-namespaces",
		},
		"an ambient pod that is let in": {
			move: "1.29.6 1.30.3", ambient: true, objects: []string{pod("kube-system", enrolled)}, settings: set("istio-cni", "excludeNamespaces", []any{}),
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := clusterOf(t, c.objects...)
			cluster.Settings = c.settings
			from, to, _ := strings.Cut(c.move, " ")
			assertFound(t, notes.Judge(from, to, cluster, Findings(cluster, "istio-system", c.ambient)), c.blocks, c.says)
		})
	}
}

func TestTheNotesNameOnlyWhatTheCodeFinds(t *testing.T) {
	findings := Findings(precheck.Cluster{}, "", false)
	findings[""] = nil
	for _, note := range notes.Notes {
		assert.Contains(t, findings, note.Finding)
		assert.Contains(t, findings, note.Requires)
	}
	for _, bound := range notes.GatewayAPI {
		assert.True(t, slices.Contains(bounded, precheck.Kind{APIVersion: gatewayV1, Name: bound.Kind}), bound.Kind)
	}
}
