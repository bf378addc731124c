package knative

import (
	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/spec"
)

// ownSpec goes through the gateway, or through Kourier when that is nil.
func (s *Settings) ownSpec(env *spec.Env, version string, gateway *spec.GatewayOffer, images map[string]string) spec.Values {
	// A version in the spec makes an upgrade change the resource, and so be waited for.
	own := spec.Values{}.Set("version", versions.Minor(version)).Set("high-availability.replicas", env.Replicas(2)).
		Set("workloads", overrides(workloadsWith(gateway), env.Stack)).Set("registry.imagePullSecrets", env.Stack.PullSecrets())
	if s.Domain != "" {
		own.Set("config.domain", map[string]string{s.Domain: ""})
	}
	if gateway == nil {
		own.Set("ingress.kourier.enabled", true).Set("ingress.kourier.service-type", s.ServiceType).
			Set("config.network.ingress-class", "kourier.ingress.networking.knative.dev")
	} else {
		s.useGateway(own, gateway)
	}

	if env.Stack.ImageRegistry != "" {
		moved := map[string]string{}
		for name, image := range images {
			moved[name] = env.Stack.Image(image)
		}
		own.Set("registry.override", moved).Set("config.deployment.queue-sidecar-image", moved[sidecar])
	}
	return own
}

// useGateway serves cluster-local routes from the same pods, behind a Service that the operator puts beside them.
func (s *Settings) useGateway(own spec.Values, gateway *spec.GatewayOffer) {
	const external, local = "knative-ingress-gateway", "knative-local-gateway"
	own.Set("ingress.istio.enabled", true).
		Set("ingress.istio."+external+".selector", gateway.Selector).Set("ingress.istio."+local+".selector", gateway.Selector)
	for _, config := range []string{"istio", "config-istio"} {
		if users := object.Map(s.Spec, "config", config); users["external-gateways"] != nil || users["local-gateways"] != nil {
			return // net-istio refuses the two forms together
		}
	}
	// Only from this form does the operator learn the gateway's namespace. Given
	// local-gateways, it puts the Service in Serving's, where it selects no pod.
	host := func(service string) string { return service + "." + gateway.Namespace + ".svc.cluster.local" }
	own.Set("config.istio", map[string]string{
		"gateway." + s.ServingNamespace + "." + external:    host(gateway.Name),
		"local-gateway." + s.ServingNamespace + "." + local: host(local),
	})
}

// checkKourier refuses a Kourier that would never get its config: before 1.24 the operator
// leaves the address net-kourier-controller.knative-serving in the gateway's bootstrap.
// One that is installed so only gets a warning, since its owner may have worked around that.
func checkKourier(env *spec.Env, resource, installed object.Object, operatorVersion string) {
	if !kourierIsLost(resource) || versions.AtLeast(operatorVersion, "1.24") {
		return
	}
	report := env.Refuse
	if installed != nil && kourierIsLost(installed) {
		report = env.Warn
	}
	report("servingNamespace", "with this operator, Kourier's gateway looks for its controller only in "+servingName,
		"remove servingNamespace, or name a bootstrap of your own under spec.ingress.kourier.bootstrap-configmap")
}

func kourierIsLost(resource object.Object) bool {
	settings := object.Map(resource.Object, "spec", "ingress", kourier)
	usesOperatorsBootstrap := settings["enabled"] == true && settings["bootstrap-configmap"] == nil
	return usesOperatorsBootstrap && resource.GetNamespace() != servingName
}
