package linkerd

import (
	"cmp"
	"io"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/forward"
	"meshup/engine/gate"
	"meshup/engine/traffic"
)

const defaultAdminPort = 4191

// counters reads a proxy's series. Probes and scrapes come to its admin port, and would make an idle pod look busy and well.
func counters(adminPort string) traffic.Format {
	unlessAdmin := func(enter func(traffic.Series, traffic.Reading)) func(traffic.Series, traffic.Reading) {
		return func(s traffic.Series, into traffic.Reading) {
			if s.Labels["target_port"] != adminPort {
				enter(s, into)
			}
		}
	}
	return traffic.Format{
		"response_total": unlessAdmin(func(s traffic.Series, into traffic.Reading) {
			into.Count(sideOf(s, traffic.Received, traffic.Sent), s.Value, s.If(s.Labels["classification"] == "failure"))
		}),
		"response_latency_ms_bucket": unlessAdmin(func(s traffic.Series, into traffic.Reading) {
			into.Time(sideOf(s, traffic.Received, traffic.Sent), s.Bound(), s.Value)
		}),
		// A connection is counted at both of the proxy's ends. The end towards the caller has one for each attempt.
		"tcp_open_total": unlessAdmin(func(s traffic.Series, into traffic.Reading) {
			into.Count(sideOf(s, traffic.Accepted, traffic.Opened), s.If(s.Labels["peer"] == "src"), 0)
		}),
		"inbound_tcp_errors_total":  unlessAdmin(func(s traffic.Series, into traffic.Reading) { into.Count(traffic.Accepted, 0, s.Value) }),
		"outbound_tcp_errors_total": unlessAdmin(func(s traffic.Series, into traffic.Reading) { into.Count(traffic.Opened, 0, s.Value) }),
	}
}

func sideOf(s traffic.Series, inbound, outbound traffic.Side) traffic.Side {
	if s.Labels["direction"] == "outbound" {
		return outbound
	}
	return inbound
}

// meter implements gate.Meter. Linkerd's control plane has no word on a proxy's configuration.
type meter struct{}

func (*proxies) Meter() gate.Meter { return meter{} }

func (meter) Counters(pod *corev1.Pod) (gate.Page, traffic.Format, bool) {
	container := proxyIn(&pod.Spec)
	if container == nil {
		return gate.Page{}, nil, false
	}
	port := 0
	if at := slices.IndexFunc(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == "linkerd-admin" }); at >= 0 {
		port = int(container.Ports[at].ContainerPort)
	}
	target := forward.Target{Namespace: pod.Namespace, Pod: pod.Name, Port: cmp.Or(port, defaultAdminPort)}
	return gate.Page{Target: target, Path: "/metrics"}, counters(strconv.Itoa(target.Port)), true
}

func (meter) ConfigStatus([]*corev1.Pod) []gate.Page { return nil }

func (meter) Rejection(io.Reader, []*corev1.Pod) (string, error) { return "", nil }
