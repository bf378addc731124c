package traffic

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// Beside returns a kubelet's handler with its port forward endpoint added. Nothing is dialled: the simulation answers in the pod's place.
func (s *Simulation) Beside(kubelet http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", kubelet)
	mux.HandleFunc("/portForward/{namespace}/{pod}", s.serveForward)
	return mux
}

func (s *Simulation) serveForward(w http.ResponseWriter, r *http.Request) {
	pod, found := s.cluster.Pods.Get(r.PathValue("namespace"), r.PathValue("pod"))
	if !found {
		http.Error(w, "pod does not exist", http.StatusNotFound)
		return
	}
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}

	// Each connection is two streams: first one for errors, then one for data.
	var errorStreams sync.Map
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		id := stream.Headers().Get(corev1.PortForwardRequestIDHeader)
		if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeError {
			errorStreams.Store(id, stream)
		} else if errors, paired := errorStreams.LoadAndDelete(id); paired {
			go s.answer(pod, stream, errors.(httpstream.Stream), replied)
		}
		return nil
	})
	if connection == nil {
		return
	}
	defer func() { _ = connection.Close() }()

	for s.exists(pod) {
		select {
		case <-connection.CloseChan():
			return
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (s *Simulation) exists(pod *corev1.Pod) bool {
	now, found := s.cluster.Pods.Get(pod.Namespace, pod.Name)
	return found && now.UID == pod.UID
}

// answer serves one HTTP request, and closes the connection.
func (s *Simulation) answer(pod *corev1.Pod, data, errors httpstream.Stream, replied <-chan struct{}) {
	<-replied
	defer func() { _, _ = data.Close(), errors.Close() }()

	port, _ := strconv.ParseInt(data.Headers().Get(corev1.PortHeader), 10, 32)
	handler, listens := s.page(pod, int32(port))
	if !listens || !s.exists(pod) {
		_, _ = fmt.Fprintf(errors, "error forwarding port %d to pod %s: connect: connection refused", port, pod.Name)
		return
	}
	request, err := http.ReadRequest(bufio.NewReader(data))
	if err != nil {
		return
	}
	recorded := httptest.NewRecorder()
	handler(recorded, request)
	response := recorded.Result()
	response.Close = true
	_ = response.Write(data) // the client may have gone
}
