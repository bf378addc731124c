package ambientaudit

import (
	"reflect"
	"slices"

	"meshup/engine/object"
)

// tunnelPort is where all mesh traffic arrives at an ambient pod.
const tunnelPort = 15008

// exportedTo reports whether the pods of a namespace are given a resource.
func exportedTo(o object.Object, namespace string) bool {
	to := texts(o.Object, "spec", "exportTo")
	isOwn := o.GetNamespace() == namespace && slices.Contains(to, ".")
	return len(to) == 0 || isOwn || slices.Contains(to, "*") || slices.Contains(to, namespace)
}

// ifDirect judges what a caller's sidecar used to do. An ambient caller gets that only from the destination's waypoint.
func (m Mesh) ifDirect(o object.Object, hosts []string, lost Finding) *Finding {
	if !slices.ContainsFunc(m.Ambient, func(namespace string) bool { return exportedTo(o, namespace) }) {
		return nil
	}
	for _, host := range hosts {
		if member, known := m.host(o.GetNamespace(), host); !known || m.waypointOf(member) == nil {
			lost.Evidence = append(lost.Evidence, host+" has no working waypoint")
		}
	}
	if len(lost.Evidence) == 0 {
		return nil
	}
	return &lost
}

func (m Mesh) virtualService(o object.Object) *Finding {
	gateways := texts(o.Object, "spec", "gateways")
	if len(gateways) > 0 && !slices.Contains(gateways, "mesh") {
		return nil
	}
	return m.ifDirect(o, texts(o.Object, "spec", "hosts"), Finding{
		Outcome: "stop routing, retrying and timing out the calls of ambient pods",
		Instead: viaWaypoint + "replace this with an HTTPRoute whose parentRefs name the Service; if only a gateway needs it, list that under `gateways`",
	})
}

func (m Mesh) destinationRule(o object.Object) *Finding {
	policy := object.Map(o.Object, "spec", "trafficPolicy")
	onlyMutualTLS := reflect.DeepEqual(policy, map[string]any{"tls": map[string]any{"mode": "ISTIO_MUTUAL"}})
	subsetsHavePolicy := slices.ContainsFunc(object.Maps(o.Object, "spec", "subsets"), func(subset map[string]any) bool {
		return subset["trafficPolicy"] != nil
	})
	if (len(policy) == 0 || onlyMutualTLS) && !subsetsHavePolicy {
		return nil
	}

	lost := Finding{Outcome: "stop applying its traffic policy to the calls of ambient pods"}
	if len(selectorOf(o)) > 0 {
		lost.Instead = viaWaypoint + "take the workloadSelector off this rule"
		return m.ifUnproxied(o, lost)
	}
	lost.Instead = viaWaypoint + "keep this rule; an HTTPRoute cannot name a subset, so give each subset a Service"
	return m.ifDirect(o, []string{object.Text(o.Object, "spec", "host")}, lost)
}

func (m Mesh) serviceEntry(o object.Object) *Finding {
	if !slices.ContainsFunc(m.Ambient, func(namespace string) bool { return !exportedTo(o, namespace) }) {
		return nil
	}
	return &Finding{
		Outcome: "reach namespaces that its exportTo leaves out, on Istio versions whose ztunnel ignores that field",
		Instead: "give it a waypoint and an AuthorizationPolicy with targetRefs to it, then remove exportTo",
	}
}

// networkPolicy finds one that admits callers only to the application's ports.
func (m Mesh) networkPolicy(o object.Object) *Finding {
	if !slices.Contains(m.Ambient, o.GetNamespace()) {
		return nil
	}
	rules := object.Maps(o.Object, "spec", "ingress")
	if !slices.ContainsFunc(rules, func(rule map[string]any) bool { return len(object.Maps(rule, "ports")) > 0 }) {
		return nil
	}

	// Policies add up, so another may open the port for the same pods.
	for _, other := range m.Resources {
		if other.GetKind() != o.GetKind() || other.GetNamespace() != o.GetNamespace() {
			continue
		}
		pods := object.Map(other.Object, "spec", "podSelector")
		coversSamePods := len(pods) == 0 || reflect.DeepEqual(pods, object.Map(o.Object, "spec", "podSelector"))
		if coversSamePods && slices.ContainsFunc(object.Maps(other.Object, "spec", "ingress"), namesTunnel) {
			return nil
		}
	}
	return &Finding{
		Outcome: "shut out mesh traffic, which arrives on port 15008", Enforcement: true,
		Instead: "add TCP port 15008 to its ingress rules, and limit the application's ports with an AuthorizationPolicy",
	}
}

func namesTunnel(rule map[string]any) bool {
	return slices.ContainsFunc(object.Maps(rule, "ports"), func(port map[string]any) bool {
		first, numbered := port["port"].(int64)
		last, _ := port["endPort"].(int64)
		isTCP := port["protocol"] == nil || port["protocol"] == "TCP"
		return isTCP && (port["port"] == nil || numbered && first <= tunnelPort && tunnelPort <= max(first, last))
	})
}
