package tui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"meshup/presets/ops/opstest"
)

// replaying returns the kubeconfig of a front to the sandbox that lists each of the teams' pods many times over.
// A sandbox cannot run 50,000 pods, so this measures meshup's side alone: the pages are encoded in advance, and no pod ever changes.
func replaying(b *testing.B, user *opstest.User, copies int) string {
	pages := podPages(b, user, copies)
	target, err := url.Parse(user.Sandbox.RESTConfig().Host)
	require.NoError(b, err)
	sandbox := httputil.NewSingleHostReverseProxy(target)
	sandbox.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // the monitor hangs up on its watches
	sandbox.Transport, err = rest.TransportFor(user.Sandbox.RESTConfig())
	require.NoError(b, err)

	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch query := r.URL.Query(); {
		case r.URL.Path != "/api/v1/pods":
			sandbox.ServeHTTP(w, r)
		case query.Has("sendInitialEvents"):
			w.WriteHeader(http.StatusBadRequest) // so that the client asks for pages
		case query.Has("watch"):
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		default:
			page, _ := strconv.Atoi(query.Get("continue")) // none is the first
			w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
			_, _ = w.Write(pages[page])
		}
	}))
	front.EnableHTTP2 = true
	front.StartTLS()
	b.Cleanup(front.Close)
	return opstest.Write(b, b.TempDir(), "kubeconfig", `
current-context: replay
clusters: [{name: replay, cluster: {server: "`+front.URL+`", insecure-skip-tls-verify: true}}]
contexts: [{name: replay, context: {cluster: replay}}]
`)
}

func podPages(b *testing.B, user *opstest.User, copies int) (pages [][]byte) {
	listed, err := user.Cluster.Typed.CoreV1().Pods("").List(b.Context(), metav1.ListOptions{})
	require.NoError(b, err)
	var pods []corev1.Pod
	for _, pod := range listed.Items {
		if !strings.HasPrefix(pod.Namespace, "team-") {
			pods = append(pods, pod)
			continue
		}
		for i := range copies {
			replica := pod
			replica.Name, replica.UID = fmt.Sprint(pod.Name, i), types.UID(fmt.Sprint(pod.UID, i))
			pods = append(pods, replica)
		}
	}

	const pageSize = 500
	encoder := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	for first := 0; first < len(pods); first += pageSize {
		page := &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: listed.ResourceVersion}, Items: pods[first:min(first+pageSize, len(pods))]}
		if first+pageSize < len(pods) {
			page.Continue = strconv.Itoa(len(pages) + 1)
		}
		encoded, err := runtime.Encode(encoder, page)
		require.NoError(b, err)
		pages = append(pages, encoded)
	}
	return pages
}
