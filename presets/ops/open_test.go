package ops_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/object"
	"meshup/presets/ops"
	"meshup/presets/ops/opstest"
)

func TestTheNotesOfAnApplyNameEachDashboardAsOpenTakesIt(t *testing.T) {
	t.Parallel()
	var named []string
	for _, config := range []string{"istio: {}\naddons: {kiali: {}, prometheus: {}, jaeger: {}}", "linkerd: {extensions: {viz: {}}}"} {
		for _, step := range opstest.Render(t, config).Steps {
			for _, note := range step.Notes {
				if _, name, found := strings.Cut(note, "meshup open "); found {
					named = append(named, name)
				}
			}
		}
	}
	assert.ElementsMatch(t, ops.DashboardNames(), named)
}

func TestAnOpenDashboardIsOnLoopbackAndOutlivesItsPod(t *testing.T) {
	u := opstest.Shared(t)
	assert.ErrorContains(t, u.Session().Open(t.Context(), "kiali", 0, nil), "kiali: has no ready pod")
	assert.ErrorContains(t, u.Session().Open(t.Context(), "kibana", 0, nil), "name one of: grafana, jaeger, kiali, prometheus, viz")

	u.Create(opstest.Namespace("dashboards", "") + `
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kiali, namespace: dashboards}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: kiali}}
  template:
    metadata: {labels: {app.kubernetes.io/name: kiali}}
    spec: {containers: [{name: kiali, image: "kiali:1", ports: [{containerPort: 20001}]}]}
`)
	opstest.Eventually(t, "the dashboard's pod", func() bool {
		return object.Map(u.Get(opstest.Deployment("dashboards", "kiali")).Object, "status")["availableReplicas"] != nil
	})
	ctx, stop := context.WithCancel(t.Context())
	states, ended := make(chan ops.Forwarding, 8), make(chan error, 1)
	go func() {
		ended <- u.Session().Open(ctx, "kiali", 0, func(now ops.Forwarding) { states <- now })
		close(states)
	}()

	first := <-states
	require.Regexp(t, `^http://127\.0\.0\.1:\d+/kiali/$`, first.URL)
	pod := u.List("v1", "Pod", "dashboards", "")[0]
	assert.Contains(t, fetch(t, first.URL), pod.GetName())

	u.Delete(object.RefOf(pod))
	assert.Empty(t, (<-states).Pod)
	second := <-states
	assert.Equal(t, first.URL, second.URL)
	assert.NotContains(t, fetch(t, second.URL), pod.GetName())

	stop()
	assert.NoError(t, <-ended)
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	require.Equal(t, http.StatusOK, response.StatusCode)
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}
