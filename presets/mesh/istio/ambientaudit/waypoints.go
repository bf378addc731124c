package ambientaudit

import (
	"cmp"
	"slices"
	"strings"

	"meshup/engine/object"
)

// UseWaypointLabel names the waypoint of a Service, or of all those in a namespace.
const UseWaypointLabel = "istio.io/use-waypoint"

const waypointClass = "istio-waypoint"

func (m Mesh) find(kind, namespace, name string) object.Object {
	for _, o := range m.Resources {
		if o.GetKind() == kind && o.GetNamespace() == namespace && o.GetName() == name {
			return o
		}
	}
	return nil
}

// waypoint returns a Gateway if it is a waypoint, else nil.
func (m Mesh) waypoint(namespace, name string) object.Object {
	gateway := m.find("Gateway", namespace, name)
	if gateway == nil || object.Text(gateway.Object, "spec", "gatewayClassName") != waypointClass {
		return nil
	}
	return gateway
}

// waypointOf returns the waypoint that a Service's traffic goes through, or nil. Without a working one it goes direct.
func (m Mesh) waypointOf(service Member) object.Object {
	labels := service.Labels
	if labels[UseWaypointLabel] == "" {
		labels = m.NamespaceLabels[service.Namespace]
	}
	waypoint := m.waypoint(cmp.Or(labels[UseWaypointLabel+"-namespace"], service.Namespace), labels[UseWaypointLabel])
	if waypoint == nil {
		return nil
	}

	forServices := slices.Contains([]string{"", "service", "all"}, object.Label(waypoint, "istio.io/waypoint-for"))
	programmed := slices.ContainsFunc(object.Maps(waypoint.Object, "status", "conditions"), func(condition map[string]any) bool {
		return condition["type"] == "Programmed" && condition["status"] == "True"
	})
	if !forServices || m.Running && !programmed {
		return nil
	}
	return waypoint
}

func (m Mesh) service(namespace, name string) Member {
	for _, service := range m.Services {
		if service.Namespace == namespace && service.Name == name {
			return service
		}
	}
	return Member{Namespace: namespace, Name: name}
}

func memberOf(entry object.Object) Member {
	return Member{Namespace: entry.GetNamespace(), Name: entry.GetName(), Labels: entry.GetLabels()}
}

// host finds what a resource in a namespace means by a host name. It is false when nothing in the mesh has that name.
func (m Mesh) host(namespace, host string) (Member, bool) {
	name, domain, qualified := strings.Cut(host, ".")
	if !qualified {
		return m.service(namespace, name), true
	}
	if home, _, inCluster := strings.Cut(domain, ".svc"); inCluster {
		return m.service(home, name), true
	}
	for _, o := range m.Resources {
		if o.GetKind() == "ServiceEntry" && slices.Contains(texts(o.Object, "spec", "hosts"), host) {
			return memberOf(o), true
		}
	}
	return Member{}, false
}

// waypointsServing returns the waypoints that any Service or ServiceEntry of a namespace goes through.
func (m Mesh) waypointsServing(namespace string) (waypoints []object.Object) {
	members := append([]Member{{Namespace: namespace}}, m.Services...)
	for _, o := range m.Resources {
		if o.GetKind() == "ServiceEntry" {
			members = append(members, memberOf(o))
		}
	}
	for _, member := range members {
		if member.Namespace != namespace {
			continue
		}
		if waypoint := m.waypointOf(member); waypoint != nil {
			waypoints = append(waypoints, waypoint)
		}
	}
	return waypoints
}

// ifUnbound finds the targetRefs of a resource that no waypoint acts on.
func (m Mesh) ifUnbound(o object.Object, enforcement bool) *Finding {
	var unbound []string
	for _, target := range targetsOf(o) {
		kind, name := object.Text(target, "kind"), object.Text(target, "name")
		if m.unbound(o.GetNamespace(), kind, name) {
			unbound = append(unbound, "no working waypoint is bound to "+kind+" "+name)
		}
	}
	if len(unbound) == 0 {
		return nil
	}
	return &Finding{
		Outcome: "apply to no traffic", Evidence: unbound, Enforcement: enforcement,
		Instead: "create a Gateway of class " + waypointClass + ", and name it in the label " + UseWaypointLabel + " of the Service or its namespace",
	}
}

func (m Mesh) unbound(namespace, kind, name string) bool {
	if kind == "GatewayClass" {
		lacksWaypoint := func(ambient string) bool { return len(m.waypointsServing(ambient)) == 0 }
		return name == waypointClass && slices.ContainsFunc(m.Ambient, lacksWaypoint)
	}
	if !slices.Contains(m.Ambient, namespace) {
		return false
	}

	switch kind {
	case "Service":
		return m.waypointOf(m.service(namespace, name)) == nil
	case "ServiceEntry":
		entry := m.find(kind, namespace, name)
		return entry == nil || m.waypointOf(memberOf(entry)) == nil
	case "Gateway":
		return m.gatewayIsIdle(namespace, name)
	}
	return false
}

// gatewayIsIdle is false of an ingress, which enforces its own policies.
func (m Mesh) gatewayIsIdle(namespace, name string) bool {
	waypoint := m.waypoint(namespace, name)
	if waypoint == nil {
		return m.find("Gateway", namespace, name) == nil
	}
	for user := range m.NamespaceLabels {
		if slices.Contains(m.waypointsServing(user), waypoint) {
			return false
		}
	}

	forWorkloads := slices.Contains([]string{"workload", "all"}, object.Label(waypoint, "istio.io/waypoint-for"))
	namedByPods := m.NamespaceLabels[namespace][UseWaypointLabel] == name ||
		slices.ContainsFunc(m.Pods, func(pod Pod) bool { return pod.Namespace == namespace && pod.Labels[UseWaypointLabel] == name })
	return !forWorkloads || !namedByPods
}
