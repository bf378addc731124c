package knative

import (
	"maps"
	"slices"

	"meshup/engine/object"
	"meshup/presets/spec"
)

// workload is one of the Deployments or Jobs that the operator makes.
type workload struct{ container, image string }

const releases = "gcr.io/knative-releases/knative.dev/"

// The operator takes overrides only by name, so the stack's settings need these lists.
var (
	servingWorkloads = map[string]workload{
		"activator":                          {"activator", releases + "serving/cmd/activator"},
		"autoscaler":                         {"autoscaler", releases + "serving/cmd/autoscaler"},
		"autoscaler-hpa":                     {"autoscaler-hpa", releases + "serving/cmd/autoscaler-hpa"},
		"controller":                         {"controller", releases + "serving/cmd/controller"},
		"webhook":                            {"webhook", releases + "serving/cmd/webhook"},
		"storage-version-migration-serving-": {"migrate", releases + "pkg/apiextensions/storageversion/cmd/migrate"},
		"cleanup-serving-":                   {"cleanup", releases + "serving/pkg/cleanup/cmd/cleanup"},
	}
	istioWorkloads = map[string]workload{
		"net-istio-controller": {"controller", releases + "net-istio/cmd/controller"},
		"net-istio-webhook":    {"webhook", releases + "net-istio/cmd/webhook"},
	}
	kourierWorkloads = map[string]workload{
		"net-kourier-controller": {"controller", releases + "net-kourier/cmd/kourier"},
		"3scale-kourier-gateway": {"kourier-gateway", envoy},
	}
)

const envoy = "docker.io/envoyproxy/envoy:v1.37-latest"

// ownSpec goes through the gateway, or through Kourier when that is nil.
func (s *Settings) ownSpec(env *spec.Env, version string, gateway *spec.GatewayOffer) spec.Values {
	// A version in the spec makes an upgrade change the resource, and so be waited for.
	own := spec.Values{}.Set("version", spec.Minor(version)).Set("high-availability.replicas", env.Replicas(2))
	if s.Domain != "" {
		own.Set("config.domain", map[string]string{s.Domain: ""})
	}
	if gateway == nil {
		own.Set("ingress.kourier.enabled", true).Set("ingress.kourier.service-type", s.ServiceType).
			Set("config.network.ingress-class", "kourier.ingress.networking.knative.dev")
	} else {
		s.useGateway(own, gateway)
	}
	place(own, env.Stack, workloadsWith(gateway))
	if env.Stack.ImageRegistry != "" {
		moved := imagesOf(version, gateway)
		for name, image := range moved {
			moved[name] = env.Stack.Image(image)
		}
		own.Set("registry.override", moved).Set("config.deployment.queue-sidecar-image", moved[sidecar])
	}
	return own.Set("registry.imagePullSecrets", env.Stack.PullSecrets())
}

// useGateway serves cluster-local routes from the same pods, behind a Service that the operator puts beside them.
func (s *Settings) useGateway(own spec.Values, gateway *spec.GatewayOffer) {
	const external, local = "knative-ingress-gateway", "knative-local-gateway"
	entry := func(name, service string) string {
		return object.YAML([]any{map[string]any{"name": name, "namespace": s.ServingNamespace, "service": service + "." + gateway.Namespace + ".svc.cluster.local"}})
	}
	own.Set("ingress.istio.enabled", true).
		Set("ingress.istio."+external+".selector", gateway.Selector).Set("ingress.istio."+local+".selector", gateway.Selector).
		Set("config.istio.external-gateways", entry(external, gateway.Name)).Set("config.istio.local-gateways", entry(local, local)).
		Set("services", []any{map[string]any{"name": local, "selector": gateway.Selector}})
}

func place(own spec.Values, stack spec.Stack, workloads map[string]workload) {
	shared := spec.Values{}.Set("labels", stack.Labels).Set("nodeSelector", stack.NodeSelector).Set("tolerations", stack.PodTolerations())
	if len(shared) == 0 {
		return
	}
	var overrides []spec.Values
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		overrides = append(overrides, maps.Clone(shared).Set("name", name))
	}
	own.Set("workloads", overrides)
}

func workloadsWith(gateway *spec.GatewayOffer) map[string]workload {
	workloads := maps.Clone(servingWorkloads)
	maps.Copy(workloads, map[bool]map[string]workload{true: kourierWorkloads, false: istioWorkloads}[gateway == nil])
	return workloads
}

const sidecar = "queue-proxy"

// imagesOf returns Serving's images, by the names under which the operator takes others for them.
func imagesOf(version string, gateway *spec.GatewayOffer) map[string]string {
	tag := ":v" + spec.Minor(version) + ".0"
	images := map[string]string{sidecar: releases + "serving/cmd/queue" + tag}
	for name, w := range workloadsWith(gateway) {
		if w.image != envoy {
			w.image += tag
		}
		// A Job's name is generated, so it is known only by its container.
		if name[len(name)-1] == '-' {
			images[w.container] = w.image
		} else {
			images[name+"/"+w.container] = w.image
		}
	}
	return images
}
