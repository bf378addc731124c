package kube

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

func TestConnectingAsksItsQuestionsTogether(t *testing.T) {
	type answer struct{ contentType, body string }
	tests := map[string]map[string]answer{
		"a server that lists all groups' kinds at once": {
			"/apis": {discovery.AcceptV2, `{"items": [{"metadata": {"name": "apps"}, "versions": [{"version": "v1", "resources": [
				{"resource": "deployments", "scope": "Namespaced", "responseKind": {"group": "apps", "version": "v1", "kind": "Deployment"}}]}]}]}`},
		},
		"an older one, with a group that is down": {
			"/apis": {"application/json", `{"groups": [
				{"name": "apps", "versions": [{"groupVersion": "apps/v1", "version": "v1"}]},
				{"name": "down", "versions": [{"groupVersion": "down/v1", "version": "v1"}]}]}`},
			"/apis/apps/v1": {"application/json", `{"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment"}]}`},
		},
	}
	for name, answers := range tests {
		t.Run(name, func(t *testing.T) {
			answers["/version"] = answer{"application/json", `{"gitVersion": "v1.34.3"}`}
			answers["/api/v1"] = answer{"application/json", `{"groupVersion": "v1", "resources": [
				{"name": "pods", "kind": "Pod"}, {"name": "pods/eviction", "kind": "Eviction"}]}`}

			// Nothing is answered until all three have been asked, so one that waits for another's answer fails.
			first := []string{"/version", "/api/v1", "/apis"}
			var asked atomic.Int32
			allAsked := make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if slices.Contains(first, r.URL.Path) && int(asked.Add(1)) == len(first) {
					close(allAsked)
				}
				select {
				case <-allAsked:
				case <-r.Context().Done():
				}
				found, ok := answers[r.URL.Path]
				if !ok {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				w.Header().Set("Content-Type", found.contentType)
				_, _ = w.Write([]byte(found.body))
			}))
			defer server.Close()

			cluster, err := ConnectWith(t.Context(), &rest.Config{Host: server.URL}, "test")
			require.NoError(t, err)
			require.Equal(t, "v1.34.3", cluster.Version)
			require.Equal(t, []string{"apps/v1", "apps/v1/Deployment", "v1", "v1/Pod"}, cluster.Kinds.APIVersions())
		})
	}
}
