package change

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"meshup/engine/object"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/presets/spec"
)

func running(namespace, name string, p proxy.Proxy, traits restart.Traits) restart.Workload {
	ref := object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
	return restart.Workload{Ref: ref, Traits: traits, From: proxy.Set{p}, To: p, Pods: 1}
}

func TestAWaypointStandsForItsAmbientNamespace(t *testing.T) {
	t.Parallel()
	envoy, ambient := proxy.Proxy{Kind: proxy.Sidecar, Revision: "1-29-6"}, proxy.Proxy{Kind: proxy.Ambient}
	byTag := restart.Traits{Gateway: true, RollsItself: true, ByTag: true}
	observed := spec.Observed{
		Follows: map[string]string{"shop": "ambient", "pinned": "ambient", "edge": "prod-stable"},
		Workloads: []restart.Workload{
			running("shop", "cart", ambient, restart.Traits{}),
			running("shop", "waypoint", envoy, byTag),
			running("pinned", "waypoint", envoy, restart.Traits{Gateway: true, RollsItself: true}),
			running("edge", "gateway", envoy, byTag),
		},
	}
	assert.Equal(t, []string{"shop/deploy/waypoint"}, rowsOf(smallestFirst(observed)))
	assert.Equal(t, envoy, targetOf(observed.Workloads[:2]))
}
