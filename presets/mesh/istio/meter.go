package istio

import (
	"encoding/json"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/forward"
	"meshup/engine/gate"
	"meshup/engine/health"
	"meshup/engine/traffic"
	"meshup/engine/watch"
)

// The ports of Envoy's counters, of ztunnel's, and of istiod's debug pages, which need no token from loopback.
const (
	envoyPort   = 15090
	ztunnelPort = 15020
	debugPort   = 15014
)

// counters reads Envoy's standard series, and ztunnel's, which are those for TCP.
var counters = traffic.Format{
	"istio_requests_total": func(s traffic.Series, into traffic.Reading) {
		code := s.Labels["response_code"]
		failed := code == "0" || strings.HasPrefix(code, "5") || traffic.IsServerFault(s.Labels["grpc_response_status"])
		into.Count(sideOf(s, traffic.Received, traffic.Sent), s.Value, s.If(failed))
	},
	"istio_request_duration_milliseconds_bucket": func(s traffic.Series, into traffic.Reading) {
		into.Time(sideOf(s, traffic.Received, traffic.Sent), s.Bound(), s.Value)
	},
	"istio_tcp_connections_opened_total": func(s traffic.Series, into traffic.Reading) {
		into.Count(sideOf(s, traffic.Accepted, traffic.Opened), s.Value, 0)
	},
	"istio_tcp_connections_closed_total": func(s traffic.Series, into traffic.Reading) {
		flags := s.Labels["response_flags"]
		into.Count(sideOf(s, traffic.Accepted, traffic.Opened), 0, s.If(flags != "" && flags != "-"))
	},
}

// sideOf counts a waypoint as a server. A gateway reports only as a client.
func sideOf(s traffic.Series, asServer, asClient traffic.Side) traffic.Side {
	if s.Labels["reporter"] == "source" {
		return asClient
	}
	return asServer
}

// meter implements gate.Meter.
type meter struct {
	hub *watch.Hub
	// namespace is the control plane's.
	namespace string
}

func (p *proxies) Meter() gate.Meter {
	m := meter{hub: p.live.Hub}
	for _, istiod := range p.istiods {
		m.namespace = istiod.Namespace
	}
	return m
}

func isZtunnel(podLabels map[string]string) bool { return podLabels["app"] == ztunnelName }

func (meter) Counters(pod *corev1.Pod) (gate.Page, traffic.Format, bool) {
	page := gate.Page{Target: forward.Target{Namespace: pod.Namespace, Pod: pod.Name, Port: envoyPort}, Path: "/stats/prometheus"}
	if isZtunnel(pod.Labels) {
		page.Port, page.Path = ztunnelPort, "/metrics"
	}
	return page, counters, proxyIn(&pod.Spec) != nil
}

// ConfigStatus asks every replica of the pods' istiod, since each knows only the proxies that are connected to it.
func (m meter) ConfigStatus(pods []*corev1.Pod) (pages []gate.Page) {
	if len(pods) == 0 {
		return nil
	}
	revision := injectedBy(pods[0].Annotations)
	candidates, _ := watch.List[*corev1.Pod](m.hub, watch.Pods, m.namespace)
	for _, istiod := range watch.ByName(candidates) {
		serves := revision == "" || istiod.Labels[revLabel] == revision // ztunnel does not say which it uses
		if istiod.Labels["app"] == "istiod" && serves && health.PodReady(istiod) {
			target := forward.Target{Namespace: istiod.Namespace, Pod: istiod.Name, Port: debugPort}
			pages = append(pages, gate.Page{Target: target, Path: "/debug/syncz?namespace=" + pods[0].Namespace})
		}
	}
	return pages
}

// syncStatus is one proxy on istiod's page /debug/syncz.
type syncStatus struct {
	// Proxy is the pod's name, a dot, and its namespace.
	Proxy     string
	Resources map[string]struct{ LastError string }
}

// longestStatus bounds what is read of that page. A proxy takes about a kilobyte.
const longestStatus = 32 << 20

func (meter) Rejection(page io.Reader, pods []*corev1.Pod) (string, error) {
	var statuses []syncStatus
	if err := json.NewDecoder(io.LimitReader(page, longestStatus)).Decode(&statuses); err != nil {
		return "", err
	}
	ours := map[string]bool{}
	for _, pod := range pods {
		ours[pod.Name+"."+pod.Namespace] = true
	}
	for _, status := range statuses {
		for _, typeURL := range slices.Sorted(maps.Keys(status.Resources)) {
			if rejected := status.Resources[typeURL].LastError; rejected != "" && ours[status.Proxy] {
				return strings.TrimPrefix(path.Ext(typeURL), ".") + ": " + rejected, nil
			}
		}
	}
	return "", nil
}
