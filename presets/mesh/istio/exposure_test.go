package istio

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"meshup/engine/kube"
	"meshup/engine/object"
)

func TestWhatStrictMTLSWouldCutOff(t *testing.T) {
	type labels = map[string]string
	pod := func(name string, own, annotations labels) kube.Metadata {
		return kube.Metadata{Ref: object.Ref{Kind: "Pod", Namespace: "shop", Name: name}, Labels: own, Annotations: annotations}
	}
	parse := func(manifest string) []object.Object {
		objects, err := object.Parse([]byte(manifest))
		require.NoError(t, err)
		return objects
	}
	type pods = []kube.Metadata
	sidecar := labels{statusAnnotation: "{}"}
	meshed, function := pod("cart", nil, sidecar), pod("hello", labels{"serving.knative.dev/service": "hello"}, sidecar)
	webhook := parse("{apiVersion: v1, kind: Hooks, metadata: {name: h}, webhooks: [{clientConfig: {service: {namespace: shop, name: admit}}}]}")
	monitor := func(path string) []object.Object {
		return parse("{apiVersion: v1, kind: PodMonitor, metadata: {namespace: shop, name: m}, spec: {podMetricsEndpoints: [{path: " + path + "}]}}")
	}

	for name, c := range map[string]struct {
		exposure
		want string
	}{
		"a sidecar":                     {exposure{pods: pods{meshed}}, ""},
		"an ambient pod":                {exposure{pods: pods{pod("a", nil, labels{redirectionAnnotation: "enabled"})}}, ""},
		"a pod that is being enrolled":  {exposure{pods: pods{pod("a", nil, nil)}, enrolling: []string{"shop"}}, ""},
		"a pod with no proxy":           {exposure{pods: pods{meshed, pod("old", nil, nil)}}, "1 pod with no proxy in a meshed namespace\n  | Pod shop/old"},
		"a webhook":                     {exposure{pods: pods{meshed}, callers: webhook}, "Hooks h calls shop/admit"},
		"a webhook that stays open":     {exposure{pods: pods{meshed}, callers: webhook, modes: labels{"shop": "PERMISSIVE"}}, ""},
		"a webhook outside the mesh":    {exposure{callers: webhook}, ""},
		"an application's metrics":      {exposure{pods: pods{meshed}, monitors: monitor("/metrics")}, "PodMonitor shop/m"},
		"a proxy's metrics":             {exposure{pods: pods{meshed}, monitors: monitor("/stats/prometheus")}, ""},
		"a Knative Service":             {exposure{pods: pods{function}}, "from Knative's activator"},
		"one behind a meshed activator": {exposure{pods: pods{function, pod("activator", labels{"app": "activator"}, sidecar)}}, ""},
	} {
		if c.want == "" {
			assert.Empty(t, c.cutOff(), name)
		} else {
			assert.ErrorContains(t, c.cutOff().Err(), c.want, name)
		}
	}
}
