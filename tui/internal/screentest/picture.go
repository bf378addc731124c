package screentest

import (
	"time"

	"meshup/engine/object"
	"meshup/engine/proxy"
	"meshup/engine/restart"
	"meshup/presets/census"
	"meshup/presets/ops/monitor"
	"meshup/presets/outdated"
	"meshup/presets/spec"
)

// The proxies of the two versions.
var (
	OldProxy = proxy.Proxy{Kind: proxy.Sidecar, Revision: "1-29-6", Version: "1.29.6"}
	NewProxy = proxy.Proxy{Kind: proxy.Sidecar, Revision: "1-30-3", Version: "1.30.3"}
)

// Workload is a Deployment whose pods all have the proxy that they should.
func Workload(namespace, name string, pods int, running proxy.Proxy) restart.Workload {
	return restart.Workload{Ref: deployment(namespace, name), Pods: pods, From: proxy.Set{running}, To: running}
}

func deployment(namespace, name string) object.Ref {
	return object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: namespace, Name: name}
}

func component(owner, title, namespace, name, version string, pods int) monitor.Component {
	c := monitor.Component{
		Name: name, Version: version, Namespace: namespace, Owner: owner, OwnerTitle: title, Managed: true, Health: monitor.Healthy, Message: "in place",
		Pods: monitor.PodCount{Ready: pods, Wanted: pods}, Created: time.Now().Add(-12 * 24 * time.Hour),
	}
	if pods > 0 {
		c.Message = "ready"
		c.Objects = []monitor.Object{{Ref: deployment(namespace, name), Health: monitor.Healthy, Message: "ready"}}
	}
	return c
}

// Picture is a healthy Istio 1.29.6 with a gateway, Kiali and two namespaces.
func Picture() *monitor.Picture {
	gateway := component("istio", "Istio", "istio-ingress", "gateway", "1.29.6", 2)
	gateway.Address = "192.0.2.7"
	return &monitor.Picture{
		Healthy: true, Mesh: spec.Istio, MeshTitle: "Istio",
		Components: []monitor.Component{
			component("istio", "Istio", "istio-system", "istio-base", "1.29.6", 0),
			component("istio", "Istio", "istio-system", "istiod-1-29-6", "1.29.6", 2),
			component("istio", "Istio", "istio-system", "istio-cni", "1.29.6", 6),
			gateway,
			component("addons.kiali", "Kiali", "istio-system", "kiali", "2.29.0", 1),
		},
		ControlPlanes: []monitor.ControlPlane{
			{ControlPlane: spec.ControlPlane{Name: "1-29-6", Version: "1.29.6", Role: "stable", Tags: []string{"prod-stable"}}, Proxies: 11},
		},
		Roles: monitor.Roles{Stable: monitor.Revision{Revision: "1-29-6", Version: "1.29.6"}},
		Namespaces: []census.Namespace{
			{Name: "payments", Follows: "prod-stable", Proxies: proxy.Counts{OldProxy: 4}},
			{Name: "shop", Follows: "prod-stable", Proxies: proxy.Counts{OldProxy: 7}},
		},
		Workloads: []restart.Workload{Workload("payments", "ledger", 4, OldProxy), Workload("shop", "cart", 4, OldProxy), Workload("shop", "web", 3, OldProxy)},
		Newer:     []outdated.Component{{Name: spec.Istio, Installed: "1.29.6", Target: "1.30.3", Hops: []string{"1.30.3"}, Fits: true}},
	}
}
