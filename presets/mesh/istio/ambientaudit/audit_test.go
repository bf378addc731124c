package ambientaudit

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
)

func resource(t *testing.T, kind, namespace, name, rest string) object.Object {
	t.Helper()
	objects, err := object.Parse(fmt.Appendf(nil, "{apiVersion: test/v1, kind: %s, metadata: {namespace: %s, name: %s}, %s}", kind, namespace, name, rest))
	require.NoError(t, err)
	return objects[0]
}

// testMesh has two ambient namespaces: shop with no waypoint, and bank with one. The namespace old keeps its sidecars.
func testMesh(t *testing.T) Mesh {
	const waypoint = "spec: {gatewayClassName: istio-waypoint}, status: {conditions: [{type: Programmed, status: '%s'}]}"
	return Mesh{
		Ambient: []string{"bank", "shop"}, RootNamespace: "root", Running: true,
		NamespaceLabels: map[string]map[string]string{"shop": nil, "old": nil, "bank": {UseWaypointLabel: "gate"}},
		Services: []Member{
			{"bank", "direct", map[string]string{UseWaypointLabel: "none"}},
			{"bank", "waiting", map[string]string{UseWaypointLabel: "broken"}},
		},
		Pods: []Pod{
			{Namespace: "shop", Labels: map[string]string{"app": "cart"}},
			{Namespace: "shop", Labels: map[string]string{"app": "ingress"}, KeepsProxy: true},
		},
		Resources: []object.Object{
			resource(t, "Gateway", "bank", "gate", fmt.Sprintf(waypoint, "True")),
			resource(t, "Gateway", "bank", "broken", fmt.Sprintf(waypoint, "False")),
			resource(t, "Gateway", "shop", "unused", fmt.Sprintf(waypoint, "True")),
			resource(t, "Gateway", "shop", "ingress", "spec: {gatewayClassName: istio}"),
		},
	}
}

func TestWhatAmbientModeDoesToEachResource(t *testing.T) {
	const (
		policy   = "AuthorizationPolicy"
		denyPath = "action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]"
		fromShop = "rules: [{from: [{source: {namespaces: [shop]}}]}]"
		gate     = "[cluster.local/ns/bank/sa/gate]"
		kept     = ""
	)
	on := func(app string) string { return "selector: {matchLabels: {app: " + app + "}}, " }
	to := func(kind, name string) string { return "targetRefs: [{kind: " + kind + ", name: " + name + "}], " }

	for _, c := range []struct{ kind, namespace, spec, outcome string }{
		{policy, "shop", fromShop, kept},
		{policy, "shop", "", kept},
		{policy, "shop", "action: DENY, rules: [{when: [{key: destination.port, values: ['80']}]}]", kept},
		{policy, "shop", "rules: [{to: [{operation: {notMethods: [POST]}}]}]", "shut out"},
		{policy, "shop", denyPath, "stop denying"},
		{policy, "shop", "action: DENY, rules: [{from: [{source: {notRequestPrincipals: ['*']}}]}]", "stop denying"},
		{policy, "shop", "action: DENY, rules: [{to: [{operation: {ports: ['80']}}], when: [{key: 'request.headers[x]', values: [a]}]}]", "stop denying"},
		{policy, "shop", "action: DENY, rules: [{to: [{operation: {ports: ['80'], paths: [/admin]}}]}]", "deny whole connections"},
		{policy, "shop", "action: CUSTOM, rules: [{}]", "external authorizer"},
		{policy, "shop", "action: AUDIT, rules: [{}]", "stop auditing"},
		{policy, "shop", on("ingress") + denyPath, kept},
		{policy, "shop", on("scaled-to-zero") + denyPath, "stop denying"},
		{policy, "old", denyPath, kept},
		{policy, "root", denyPath, "stop denying"},
		{policy, "root", on("cart") + denyPath, "stop denying"},
		{policy, "root", on("main-gateway") + denyPath, kept},
		{policy, "bank", fromShop, "arrive as the waypoint"},
		{policy, "bank", "action: DENY, " + fromShop, "stop denying the callers"},
		{policy, "bank", "rules: [{from: [{source: {principals: " + gate + "}}]}]", kept},
		{policy, "bank", "action: DENY, rules: [{from: [{source: {notPrincipals: " + gate + "}}]}]", kept},
		{policy, "bank", to("Service", "ledger") + denyPath, kept},
		{policy, "bank", to("Gateway", "gate") + denyPath, kept},
		{policy, "bank", to("Service", "direct") + denyPath, "no traffic"},
		{policy, "bank", to("Service", "waiting") + denyPath, "no traffic"},
		{policy, "shop", to("Service", "cart") + denyPath, "no traffic"},
		{policy, "shop", to("Gateway", "unused") + denyPath, "no traffic"},
		{policy, "shop", to("Gateway", "ingress") + denyPath, kept},
		{policy, "root", to("GatewayClass", "istio-waypoint") + denyPath, "no traffic"},
		{"RequestAuthentication", "shop", on("cart"), "stop checking tokens"},
		{"RequestAuthentication", "bank", to("Service", "ledger"), kept},
		{"WasmPlugin", "shop", on("cart"), "stop running"},
		{"Telemetry", "shop", on("cart"), "stop applying"},
		{"Telemetry", "root", "", kept},
		{"EnvoyFilter", "root", "configPatches: [{match: {context: SIDECAR_INBOUND}}]", "stop running"},
		{"EnvoyFilter", "root", "configPatches: [{match: {context: GATEWAY}}]", kept},
		{"EnvoyFilter", "bank", to("Gateway", "gate"), "do not support"},
		{"Sidecar", "shop", "workloadSelector: {labels: {app: cart}}", "stop limiting"},
		{"Sidecar", "old", "", kept},
		{"VirtualService", "shop", "hosts: [cart]", "stop routing"},
		{"VirtualService", "shop", "hosts: [cart], gateways: [web]", kept},
		{"VirtualService", "shop", "hosts: [cart], gateways: [web, mesh]", "stop routing"},
		{"VirtualService", "shop", "hosts: [ledger.bank.svc.cluster.local]", kept},
		{"VirtualService", "old", "hosts: [legacy]", "stop routing"},
		{"VirtualService", "old", "hosts: [legacy], exportTo: [.]", kept},
		{"DestinationRule", "shop", "host: cart, trafficPolicy: {outlierDetection: {interval: 1s}}", "traffic policy"},
		{"DestinationRule", "shop", "host: cart, trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}", kept},
		{"DestinationRule", "bank", "host: ledger, trafficPolicy: {outlierDetection: {interval: 1s}}", kept},
		{"ServiceEntry", "old", "hosts: [example.com], exportTo: [.]", "exportTo"},
		{"ServiceEntry", "old", "hosts: [example.com]", kept},
		{"NetworkPolicy", "shop", "ingress: [{ports: [{port: 80}]}]", "15008"},
		{"NetworkPolicy", "shop", "ingress: [{ports: [{port: 80}, {port: 15000, endPort: 15010}]}]", kept},
		{"NetworkPolicy", "shop", "ingress: [{from: [{podSelector: {}}]}]", kept},
		{"PeerAuthentication", "shop", "mtls: {mode: STRICT}", kept},
	} {
		mesh := testMesh(t)
		mesh.Resources = append(mesh.Resources, resource(t, c.kind, c.namespace, "it", "spec: {"+c.spec+"}"))
		findings := Audit(mesh)

		if c.outcome == kept {
			assert.Empty(t, findings, c)
		} else if assert.Len(t, findings, 1, c) {
			assert.Equal(t, c.kind+" "+c.namespace+"/it", findings[0].Object)
			assert.Contains(t, findings[0].Outcome, c.outcome, c)
			assert.NotEmpty(t, findings[0].Instead, c)
		}
	}
}

func TestAWaypointNeedNotBeReadyBeforeAmbientModeIsInstalled(t *testing.T) {
	mesh := testMesh(t)
	mesh.Running = false
	mesh.Resources = append(mesh.Resources, resource(t, "AuthorizationPolicy", "bank", "it", "spec: {targetRefs: [{kind: Service, name: waiting}]}"))
	assert.Empty(t, Audit(mesh))
}

func TestRegistryOnlyMattersOnceANamespaceIsAmbient(t *testing.T) {
	assert.Empty(t, Audit(Mesh{RegistryOnly: true}))
	assert.Len(t, Audit(Mesh{RegistryOnly: true, Ambient: []string{"shop"}}), 1)
}
