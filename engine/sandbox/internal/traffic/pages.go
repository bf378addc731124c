package traffic

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// page answers a request to a pod's port. It is false if nothing listens there.
func (s *Simulation) page(pod *corev1.Pod, port int32) (http.HandlerFunc, bool) {
	has := func(matches func(corev1.Container) bool) bool {
		return slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), matches)
	}
	runs := func(name string) bool { return has(func(c corev1.Container) bool { return c.Name == name }) }
	listens := has(func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
	})

	switch {
	case port == 15020 && pod.Labels["app"] == "ztunnel":
		return at("/metrics", func(w io.Writer, _ *http.Request) { writeZtunnel(w, s.countsOf(pod)) }), true
	case port == 15090 && runs("istio-proxy"):
		return at("/stats/prometheus", func(w io.Writer, _ *http.Request) { writeEnvoy(w, pod, s.countsOf(pod)) }), true
	case port == 4191 && runs("linkerd-proxy"):
		return at("/metrics", func(w io.Writer, _ *http.Request) { writeLinkerd(w, pod, s.countsOf(pod)) }), true
	case port == 15014 && pod.Labels["app"] == "istiod":
		return at("/debug/syncz", func(w io.Writer, r *http.Request) { s.writeSyncz(w, pod, r.URL.Query().Get("namespace")) }), true
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, "This is the simulated pod %s/%s. No program runs in it.\n", pod.Namespace, pod.Name)
	}, listens
}

func at(path string, write func(io.Writer, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != path {
			http.NotFound(w, r)
			return
		}
		write(w, r)
	}
}

// series writes one line. As in a real proxy, there is none for what has never happened.
func series(w io.Writer, name, labels string, value float64) {
	if value > 0 {
		_, _ = fmt.Fprintf(w, "%s{%s} %.0f\n", name, labels, value)
	}
}

func histogram(w io.Writer, name, labels string, c counts, bounds []float64) {
	if c.within(math.Inf(1)) == 0 {
		return
	}
	_, _ = fmt.Fprintf(w, "# TYPE %s histogram\n", name)
	for _, bound := range append(bounds, math.Inf(1)) {
		_, _ = fmt.Fprintf(w, "%s_bucket{%s,le=\"%g\"} %.0f\n", name, labels, bound, c.within(bound))
	}
	series(w, name+"_count", labels, c.within(math.Inf(1)))
}

func writeEnvoy(w io.Writer, pod *corev1.Pod, c counts) {
	reporter := "destination"
	if strings.Contains(pod.Annotations["inject.istio.io/templates"], "gateway") || pod.Labels["gateway.istio.io/managed"] != "" {
		reporter = "source"
	}
	labels := fmt.Sprintf("reporter=%q,destination_workload_namespace=%q,request_protocol=\"http\",grpc_response_status=\"\"", reporter, pod.Namespace)
	_, _ = io.WriteString(w, "# TYPE envoy_server_live gauge\nenvoy_server_live{} 1\n# TYPE istio_requests_total counter\n")
	series(w, "istio_requests_total", labels+`,response_code="200",response_flags="-"`, c.ok)
	series(w, "istio_requests_total", labels+`,response_code="503",response_flags="UF"`, c.failed)
	histogram(w, "istio_request_duration_milliseconds", labels, c, []float64{0.5, 1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000})
}

func writeZtunnel(w io.Writer, c counts) {
	_, _ = io.WriteString(w, "# TYPE istio_tcp_connections_opened counter\n")
	series(w, "istio_tcp_connections_opened_total", `reporter="destination",response_flags="-"`, c.ok+c.failed)
	series(w, "istio_tcp_connections_closed_total", `reporter="destination",response_flags="-"`, c.ok)
	series(w, "istio_tcp_connections_closed_total", `reporter="destination",response_flags="CONNECT"`, c.failed)
	_, _ = io.WriteString(w, "# EOF\n")
}

// probesPerSecond is how often Linkerd's admin port is called, which its proxy counts as inbound traffic.
const probesPerSecond = 2

func writeLinkerd(w io.Writer, pod *corev1.Pod, c counts) {
	const labels = `direction="inbound",target_port="8080",tls="true"`
	_, _ = io.WriteString(w, "# TYPE response_total counter\n")
	probes := 1 + probesPerSecond*time.Since(pod.CreationTimestamp.Time).Seconds()
	series(w, "response_total", `direction="inbound",target_port="4191",status_code="200",classification="success"`, probes)
	series(w, "response_total", labels+`,status_code="200",classification="success"`, c.ok)
	series(w, "response_total", labels+`,status_code="503",classification="failure"`, c.failed)
	histogram(w, "response_latency_ms", labels, c, []float64{1, 2, 3, 4, 5, 10, 20, 30, 40, 50, 100, 200, 300, 400, 500, 1000, 2000, 5000, 10000})
}

type syncStatus struct {
	Proxy     string                    `json:"proxy"`
	Resources map[string]resourceStatus `json:"resources"`
}

type resourceStatus struct {
	Sent      string `json:"sent"`
	LastError string `json:"lastError,omitempty"`
}

func (s *Simulation) writeSyncz(w io.Writer, istiod *corev1.Pod, namespace string) {
	statuses := []syncStatus{}
	for _, pod := range s.cluster.Pods.In(namespace) {
		if pod.Annotations["istio.io/rev"] == cmp.Or(istiod.Labels["istio.io/rev"], "default") {
			listeners := resourceStatus{Sent: "1", LastError: s.loadOf(pod).RejectedConfig}
			statuses = append(statuses, syncStatus{
				Proxy: pod.Name + "." + pod.Namespace, Resources: map[string]resourceStatus{"type.googleapis.com/envoy.config.listener.v3.Listener": listeners},
			})
		}
	}
	_ = json.NewEncoder(w).Encode(statuses) // the client may have gone
}
