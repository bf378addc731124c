package istio

import (
	"meshup/engine/object"
	"meshup/presets/spec"
)

func monitors(namespace string, withZtunnel bool) []object.Object {
	ref := func(kind, name string) object.Ref {
		return object.Ref{APIVersion: "monitoring.coreos.com/v1", Kind: kind, Name: name}
	}
	expression := func(key, operator string, values ...string) map[string]any {
		e := map[string]any{"key": key, "operator": operator}
		if len(values) > 0 {
			e["values"] = values
		}
		return e
	}
	pods := func(name, port string, selector map[string]any) object.Object {
		return object.New(ref("PodMonitor", name), map[string]any{"spec": map[string]any{
			"namespaceSelector": map[string]any{"any": true},
			"selector":          map[string]any{"matchExpressions": []any{selector}},
			"podMetricsEndpoints": []any{map[string]any{
				"port": port, "path": "/stats/prometheus", "interval": "30s",
				"relabelings": []any{map[string]any{
					"action":       "keep",
					"sourceLabels": []string{"__meta_kubernetes_pod_container_name"},
					"regex":        "istio-proxy",
				}},
			}},
		}})
	}
	all := []object.Object{
		// A tag's Service selects the same pods as its revision's, and would count them twice.
		object.New(ref("ServiceMonitor", "istiod"), map[string]any{"spec": map[string]any{
			"namespaceSelector": map[string]any{"matchNames": []string{namespace}},
			"selector":          map[string]any{"matchExpressions": []any{expression("istio", "In", "pilot"), expression(tagLabel, "DoesNotExist")}},
			"endpoints":         []any{map[string]any{"port": "http-monitoring", "interval": "30s"}},
		}}),
		pods("istio-proxies", "http-envoy-prom", expression("istio-prometheus-ignore", "DoesNotExist")),
	}
	if withZtunnel {
		all = append(all, pods("ztunnel", "ztunnel-stats", expression("app", "In", "ztunnel")))
	}
	return all
}

const (
	// A client's proxy also counts the requests that never reached a server.
	sentRequests = `istio_requests_total{reporter=~"source|waypoint"`
	// Code 0 is no response at all. A gRPC call that fails usually has code 200, and these statuses are the server's fault.
	failedHTTP = sentRequests + `,response_code=~"5..|0"}`
	failedGRPC = sentRequests + `,grpc_response_status=~"2|4|12|13|14|15"}`
)

var panels = []spec.Panel{
	{
		Title: "Requests", Unit: "reqps", Legend: "{{destination_service}}",
		Query: `sum by (destination_service) (rate(istio_requests_total{reporter=~"destination|waypoint"}[5m]))`,
	},
	{
		Title: "Server errors", Unit: "percentunit", Legend: "{{destination_service}}",
		Query: `sum by (destination_service) (rate(` + failedHTTP + `[5m]) or rate(` + failedGRPC + `[5m]))` +
			` / sum by (destination_service) (rate(` + sentRequests + `}[5m]))`,
	},
	{
		Title: "Latency, 99th percentile", Unit: "ms", Legend: "{{destination_service}}",
		Query: `histogram_quantile(0.99, sum by (le, destination_service)` +
			` (rate(istio_request_duration_milliseconds_bucket{reporter=~"destination|waypoint"}[5m])))`,
	},
	{
		Title: "TCP received", Unit: "Bps", Legend: "{{destination_workload}}",
		Query: `sum by (destination_workload) (rate(istio_tcp_received_bytes_total{reporter="destination"}[5m]))`,
	},
	{Title: "Connected proxies", Unit: "short", Legend: "{{version}}", Query: `sum by (version) (pilot_xds)`},
	{
		Title: "Config convergence, 99th percentile", Unit: "s", Legend: "{{service}}",
		Query: `histogram_quantile(0.99, sum by (le, service) (rate(pilot_proxy_convergence_time_bucket[5m])))`,
	},
}
