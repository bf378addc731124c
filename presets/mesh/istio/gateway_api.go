package istio

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/proxy"
	"meshup/engine/watch"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

// istiod deploys Gateway API gateways and waypoints itself, and rolls them when they change hands.

const gatewayNameLabel = "gateway.networking.k8s.io/gateway-name"

var gatewayKind = schema.GroupVersionKind{Group: gatewayapi.Group, Version: "v1", Kind: "Gateway"}

// gatewayFollows names the tag or revision of the Gateway that a template was made for: by its own label, or its namespace's.
func (p *proxies) gatewayFollows(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) string {
	name := cmp.Or(pod.Labels[gatewayNameLabel], pod.Labels["istio.io/gateway-name"])
	isIt := func(o object.Object) bool {
		return o.GroupVersionKind().GroupKind() == gatewayKind.GroupKind() && o.GetNamespace() == namespace.Name && o.GetName() == name
	}
	follows := ""
	for _, gateway := range slices.Concat(spec.Watched[object.Object](p.live, gatewayKind, ""), p.live.Planned) {
		if isIt(gateway) {
			follows = object.Label(gateway, revLabel)
		}
	}
	return cmp.Or(follows, namespace.Labels[revLabel], defaultName)
}

func (p *proxies) wantedByGateway(namespace *corev1.Namespace, pod *corev1.PodTemplateSpec) proxy.Proxy {
	deployed := p.Running(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	revision := p.resolve(p.gatewayFollows(namespace, pod))
	if revision == "" || revision == deployed.Revision {
		return deployed
	}
	wanted := p.sidecar(revision, "")
	if deployed.Mismatched { // its own settings hold the image, under any revision
		wanted.Version, wanted.Mismatched = deployed.Version, deployed.Version != wanted.Version
	}
	return wanted
}

// contestedGateways finds those that both the istiod without a revision and the one with the tag default deploy.
func (p *proxies) contestedGateways() (problems problem.List) {
	tagged := p.tags[defaultName]
	if p.istiods[defaultName] == nil || followsDefault(tagged) {
		return nil
	}
	for _, gateway := range watch.ByName(spec.Watched[object.Object](p.live, gatewayKind, "")) {
		follows := object.Label(gateway, revLabel)
		if namespace := spec.WatchedOne[*corev1.Namespace](p.live, object.Namespace(gateway.GetNamespace())); namespace != nil {
			follows = cmp.Or(follows, namespace.Labels[revLabel])
		}
		if strings.HasPrefix(classOf(gateway), "istio") && followsDefault(follows) {
			problems = append(problems, problem.Problem{
				Object: object.RefOf(gateway).String(), Cause: "names no revision, so both default and " + tagged + " deploy it, and replace each other's pods",
				Next: "run `meshup apply`, which labels it with the stable tag",
			})
		}
	}
	return problems
}
