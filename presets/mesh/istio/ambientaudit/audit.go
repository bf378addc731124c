// Package ambientaudit tells what ambient mode does to resources that were written for sidecars. It reads no cluster.
package ambientaudit

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshup/engine/object"
)

// Kinds are those that Mesh.Resources is to hold.
var Kinds = []schema.GroupVersionKind{
	{Group: "security.istio.io", Version: "v1", Kind: "AuthorizationPolicy"},
	{Group: "security.istio.io", Version: "v1", Kind: "RequestAuthentication"},
	{Group: "extensions.istio.io", Version: "v1alpha1", Kind: "WasmPlugin"},
	{Group: "telemetry.istio.io", Version: "v1", Kind: "Telemetry"},
	{Group: "networking.istio.io", Version: "v1alpha3", Kind: "EnvoyFilter"},
	{Group: "networking.istio.io", Version: "v1", Kind: "Sidecar"},
	{Group: "networking.istio.io", Version: "v1", Kind: "VirtualService"},
	{Group: "networking.istio.io", Version: "v1", Kind: "DestinationRule"},
	{Group: "networking.istio.io", Version: "v1", Kind: "ServiceEntry"},
	{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"},
	{Group: "gateway.networking.k8s.io", Version: "v1", Kind: "Gateway"},
}

// Mesh is what an audit goes by.
type Mesh struct {
	// Ambient names the namespaces to judge as being in ambient mode.
	Ambient       []string
	RootNamespace string
	// Running is true when ambient mode is installed. Before that no waypoint can be ready, so one that exists counts.
	Running bool
	// RegistryOnly is true when the mesh config keeps traffic from leaving for unknown hosts.
	RegistryOnly    bool
	NamespaceLabels map[string]map[string]string
	Resources       []object.Object
	// Services are those that have UseWaypointLabel.
	Services []Member
	// Pods are those in the ambient namespaces.
	Pods []Pod
}

// Member is a Service or a ServiceEntry.
type Member struct {
	Namespace, Name string
	Labels          map[string]string
}

// Pod is what a selector is matched against.
type Pod struct {
	Namespace string
	Labels    map[string]string
	// KeepsProxy is true of a gateway, and of a pod that asks for a sidecar itself.
	KeepsProxy bool
}

// Finding is one resource that no longer does what it says.
type Finding struct {
	Object string
	// Outcome completes "it would".
	Outcome  string
	Evidence []string
	// Instead says what to write in its place.
	Instead string
	// Enforcement is true when traffic is wrongly let in or shut out, and false when routing or telemetry is lost.
	Enforcement bool
}

// Audit returns the findings, in the order of their objects' names.
func Audit(m Mesh) (findings []Finding) {
	if len(m.Ambient) == 0 {
		return nil
	}
	if m.RegistryOnly {
		findings = append(findings, Finding{
			Object: "meshConfig.outboundTrafficPolicy", Outcome: "stop blocking unknown hosts, since ztunnel ignores REGISTRY_ONLY", Enforcement: true,
			Instead: "restrict egress with a NetworkPolicy and an egress waypoint, then remove this setting",
		})
	}
	for _, resource := range m.Resources {
		if finding := m.judge(resource); finding != nil {
			finding.Object = object.RefOf(resource).String()
			findings = append(findings, *finding)
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int { return strings.Compare(a.Object, b.Object) })
	return findings
}

const viaWaypoint = "give the Service a waypoint (label " + UseWaypointLabel + "), and "

// judge returns nil for a resource that goes on working.
func (m Mesh) judge(o object.Object) *Finding {
	switch o.GetKind() {
	case "AuthorizationPolicy":
		return m.authorization(o)
	case "RequestAuthentication":
		return m.attached(o, Finding{Outcome: "stop checking tokens", Enforcement: true})
	case "WasmPlugin":
		return m.attached(o, Finding{Outcome: "stop running", Enforcement: true})
	case "Telemetry":
		if len(targetsOf(o)) == 0 && len(selectorOf(o)) == 0 {
			return nil
		}
		return m.attached(o, Finding{Outcome: "stop applying"})
	case "EnvoyFilter":
		return m.envoyFilter(o)
	case "Sidecar":
		return m.ifUnproxied(o, Finding{
			Outcome: "stop limiting where its pods connect", Enforcement: true,
			Instead: "restrict egress with a NetworkPolicy, or with AuthorizationPolicies on the destinations; then delete this",
		})
	case "VirtualService":
		return m.virtualService(o)
	case "DestinationRule":
		return m.destinationRule(o)
	case "ServiceEntry":
		return m.serviceEntry(o)
	case "NetworkPolicy":
		return m.networkPolicy(o)
	}
	return nil
}

// attached judges a resource that a sidecar takes by selector, and a waypoint by targetRefs.
func (m Mesh) attached(o object.Object, lost Finding) *Finding {
	if len(targetsOf(o)) > 0 {
		return m.ifUnbound(o, lost.Enforcement)
	}
	lost.Instead = viaWaypoint + "replace this with a copy that has targetRefs to the Service and no selector"
	return m.ifUnproxied(o, lost)
}

func (m Mesh) ifUnproxied(o object.Object, finding Finding) *Finding {
	if len(m.unproxied(o)) == 0 {
		return nil
	}
	return &finding
}

// unproxied names the ambient namespaces in which a resource applies to pods that have no proxy of their own.
func (m Mesh) unproxied(o object.Object) (namespaces []string) {
	selector := selectorOf(o)
	for _, namespace := range m.Ambient {
		isOwn := o.GetNamespace() == namespace
		if !isOwn && o.GetNamespace() != m.RootNamespace {
			continue
		}
		selected := slices.DeleteFunc(slices.Clone(m.Pods), func(pod Pod) bool {
			return pod.Namespace != namespace || !labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels))
		})

		// A selector that matches nothing in its own namespace may be for a workload that is scaled to zero.
		awaitsPods := isOwn && len(selected) == 0
		if len(selector) == 0 || awaitsPods || slices.ContainsFunc(selected, func(pod Pod) bool { return !pod.KeepsProxy }) {
			namespaces = append(namespaces, namespace)
		}
	}
	return namespaces
}

func selectorOf(o object.Object) map[string]string {
	for _, path := range [][]string{{"spec", "selector", "matchLabels"}, {"spec", "workloadSelector", "labels"}, {"spec", "workloadSelector", "matchLabels"}} {
		if selector, found, _ := unstructured.NestedStringMap(o.Object, path...); found {
			return selector
		}
	}
	return nil
}

func targetsOf(o object.Object) []map[string]any {
	targets := object.Maps(o.Object, "spec", "targetRefs")
	if single := object.Map(o.Object, "spec", "targetRef"); single != nil {
		targets = append(targets, single)
	}
	return targets
}

func texts(fields map[string]any, path ...string) []string {
	list, _, _ := unstructured.NestedStringSlice(fields, path...)
	return list
}

func (m Mesh) envoyFilter(o object.Object) *Finding {
	lost := Finding{
		Outcome: "stop running, and waypoints do not support it", Enforcement: true,
		Instead: viaWaypoint + "do its work with a WasmPlugin, an HTTPRoute or an AuthorizationPolicy; or keep the sidecars",
	}
	if len(targetsOf(o)) > 0 {
		forWaypoint := slices.ContainsFunc(targetsOf(o), func(target map[string]any) bool {
			return target["kind"] != "Gateway" || m.waypoint(o.GetNamespace(), object.Text(target, "name")) != nil
		})
		if forWaypoint && slices.Contains(m.Ambient, o.GetNamespace()) {
			return &lost
		}
		return nil
	}

	forSidecars := slices.ContainsFunc(object.Maps(o.Object, "spec", "configPatches"), func(patch map[string]any) bool {
		return object.Text(patch, "match", "context") != "GATEWAY"
	})
	if !forSidecars {
		return nil
	}
	return m.ifUnproxied(o, lost)
}
