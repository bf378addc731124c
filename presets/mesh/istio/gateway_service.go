package istio

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strings"

	"meshup/engine/object"
	"meshup/engine/plan"
	"meshup/engine/problem"
	"meshup/presets/spec"
)

const (
	loadBalancer = "LoadBalancer"
	clusterIP    = "ClusterIP"
)

// privateAnnotations keep a platform's load balancer off the internet. On EKS the first is for the built-in controller, and the second for AWS's own.
var privateAnnotations = map[string]map[string]string{
	"gke": {"networking.gke.io/load-balancer-type": "Internal"},
	"eks": {
		"service.beta.kubernetes.io/aws-load-balancer-internal": "true",
		"service.beta.kubernetes.io/aws-load-balancer-scheme":   "internal",
	},
	"aks": {"service.beta.kubernetes.io/azure-load-balancer-internal": "true"},
}

// marksPrivate reports whether a Service's annotations ask a platform for a private load balancer.
func marksPrivate(annotations map[string]any, platform string) bool {
	for key, wanted := range privateAnnotations[platform] {
		if strings.EqualFold(object.Text(annotations, key), wanted) {
			return true
		}
	}
	return false
}

// gatewayService is how a gateway is reached. An empty serviceType leaves the chart's, which is a load balancer.
type gatewayService struct {
	serviceType string
	annotations map[string]string
}

func serviceOf(env *spec.Env, g gateway, chosen spec.Chosen) gatewayService {
	private := privateAnnotations[env.Stack.Platform]
	service := gatewayService{serviceType: g.ServiceType, annotations: map[string]string{}}
	if g.kind == egress || g.kind == internal && private == nil {
		service.serviceType = cmp.Or(g.ServiceType, clusterIP)
	}

	isBalanced := cmp.Or(chosen.Text("service.type"), service.serviceType, loadBalancer) == loadBalancer
	if g.kind != internal || !isBalanced {
		return service
	}

	usersOwn, _ := chosen.Get("service.annotations").(map[string]any)
	saysNothing := len(usersOwn)+len(g.ServiceAnnotations) == 0 && chosen.Text("service.loadBalancerClass") == ""
	if private == nil && saysNothing {
		env.Warn(g.path, "is internal, but asks for a load balancer, which meshup cannot make private on this platform",
			"add your provider's annotation for a private one under serviceAnnotations, or let the Service be ClusterIP")
	}
	if !marksPrivate(usersOwn, env.Stack.Platform) {
		maps.Copy(service.annotations, private)
	}
	return service
}

// checkTurnsPrivate refuses to call a gateway internal while it keeps a load balancer that was made public.
// A cloud need not replace one for a change of annotations, and meshup could not tell that it has not.
func checkTurnsPrivate(ctx context.Context, env *spec.Env, g gateway, offer *spec.GatewayOffer, service gatewayService) {
	platform := env.Stack.Platform
	if env.InStep() || g.kind != internal || !marksPrivate(object.Plain(service.annotations), platform) {
		return
	}
	live := env.Get(ctx, object.Ref{APIVersion: "v1", Kind: "Service", Namespace: offer.Namespace, Name: offer.Name})
	if live == nil || object.Text(live.Object, "spec", "type") != loadBalancer || marksPrivate(object.Map(live.Object, "metadata", "annotations"), platform) {
		return
	}
	env.Fail(problem.Problem{
		Check: plan.CheckAddress, At: env.Doc.At(env.Path(g.path)), Object: object.RefOf(live).String(),
		Cause: "has a public load balancer, which the cloud may keep, or replace under another address, when the gateway turns internal",
		Next:  "add the internal gateway under another name, move its traffic there, and then remove this one",
	})
}

func wantsBackendConfig(env *spec.Env, g gateway) bool {
	wanted := g.kind == ingress
	if g.BackendConfig != nil {
		wanted = *g.BackendConfig
	}
	if env.Stack.Platform != "gke" || !wanted {
		return false
	}
	if env.Cluster != nil && !env.Serves("cloud.google.com", "BackendConfig") {
		env.Warn(g.path, "the cluster has no BackendConfig kind, so the gateway gets no settings for a Google load balancer",
			"turn on GKE's HTTP load balancing, or set `backendConfig: false`")
		return false
	}
	return true
}

func backendConfig(name string) object.Object {
	return object.New(object.Ref{APIVersion: "cloud.google.com/v1", Kind: "BackendConfig", Name: name}, map[string]any{"spec": map[string]any{
		"timeoutSec":  120,
		"healthCheck": map[string]any{"type": "HTTP", "port": 15021, "requestPath": "/healthz/ready", "checkIntervalSec": 10, "timeoutSec": 2},
	}})
}

func backendAnnotations(name string) map[string]string {
	reference, _ := json.Marshal(map[string]string{"default": name}) // strings always encode
	return map[string]string{
		"cloud.google.com/neg":            `{"ingress":true}`,
		"cloud.google.com/app-protocols":  `{"https":"HTTP2"}`,
		"cloud.google.com/backend-config": string(reference),
	}
}
