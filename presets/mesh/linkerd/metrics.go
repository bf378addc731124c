package linkerd

import (
	"meshup/engine/object"
	"meshup/presets/spec"
)

func monitors(namespace string) []object.Object {
	const podLabel, port = "__meta_kubernetes_pod_label_", "__meta_kubernetes_pod_container_port_name"
	rule := func(action, source, key, value string) map[string]any {
		return map[string]any{"action": action, "sourceLabels": []string{source}, key: value}
	}
	monitor := func(name string, namespaces, selector map[string]any, rules ...any) object.Object {
		rules = append(rules, map[string]any{"action": "replace", "targetLabel": "job", "replacement": name})
		return object.New(object.Ref{APIVersion: "monitoring.coreos.com/v1", Kind: "PodMonitor", Name: name}, map[string]any{"spec": map[string]any{
			"namespaceSelector": namespaces, "selector": selector,
			// viz takes rates over 30 seconds, which needs more than one sample in that time.
			"podMetricsEndpoints": []any{map[string]any{"interval": "10s", "relabelings": rules}},
		}})
	}
	meshed := map[string]any{"matchLabels": map[string]string{meshedLabel: namespace}}
	// viz finds a workload's series by a label that is named for its kind.
	proxyRules := []any{rule("keep", port, "regex", "linkerd-admin"), rule("replace", podLabel+"linkerd_io_proxy_job", "targetLabel", "k8s_job")}
	for _, kind := range []string{"deployment", "statefulset", "daemonset", "replicaset", "replicationcontroller", "cronjob"} {
		proxyRules = append(proxyRules, rule("replace", podLabel+"linkerd_io_proxy_"+kind, "targetLabel", kind))
	}

	proxyRules = append(proxyRules, map[string]any{"action": "labelmap", "regex": podLabel + "linkerd_io_(control_plane_.+|workload_ns|extension)"})
	return []object.Object{
		monitor("linkerd-controller", map[string]any{"matchNames": []string{namespace}}, meshed,
			rule("keep", port, "regex", ".+-admin|admin-http"), rule("drop", port, "regex", "linkerd-admin"),
			rule("replace", "__meta_kubernetes_pod_container_name", "targetLabel", "component")),
		monitor("linkerd-proxy", map[string]any{"any": true}, meshed, proxyRules...),
	}
}

// served leaves out the proxy's admin port and the kubelet's probes, which would make an idle pod look busy and healthy.
const served = `direction="inbound",target_port!="4191",route_name!="probe"`

var panels = []spec.Panel{
	{
		Title: "Requests", Unit: "reqps", Legend: "{{namespace}}/{{deployment}}",
		Query: `sum by (namespace, deployment) (rate(request_total{` + served + `}[5m]))`,
	},
	{
		Title: "Success rate", Unit: "percentunit", Legend: "{{namespace}}/{{deployment}}",
		Query: `sum by (namespace, deployment) (rate(response_total{` + served + `,classification="success"}[5m]))` +
			` / sum by (namespace, deployment) (rate(response_total{` + served + `}[5m]))`,
	},
	{
		Title: "Latency, 99th percentile", Unit: "ms", Legend: "{{namespace}}/{{deployment}}",
		Query: `histogram_quantile(0.99, sum by (le, namespace, deployment) (rate(response_latency_ms_bucket{` + served + `}[5m])))`,
	},
	{
		Title: "Open connections, by TLS", Unit: "short", Legend: "tls={{tls}}",
		Query: `sum by (tls) (tcp_open_connections{direction="inbound",peer="src",target_port!="4191"})`,
	},
	{Title: "Proxies", Unit: "short", Legend: "{{version}}", Query: `sum by (version) (proxy_build_info)`},
	{
		Title: "Time left on the proxies' certificates", Unit: "s", Legend: "{{namespace}}",
		Query: `min by (namespace) (identity_cert_expiration_timestamp_seconds - time())`,
	},
}
