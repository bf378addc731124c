package ambientaudit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshup/engine/object"
)

// ztunnel sees connections, not requests. It knows neither these fields nor any `when` key but those below.
var (
	requestFields = []string{
		"hosts", "notHosts", "methods", "notMethods", "paths", "notPaths",
		"requestPrincipals", "notRequestPrincipals", "remoteIpBlocks", "notRemoteIpBlocks",
	}
	connectionKeys = []string{"source.ip", "source.namespace", "source.principal", "destination.ip", "destination.port"}
)

// clause is one entry of a rule's `from`, `to` or `when`, split by what ztunnel can see.
type clause struct{ request, connection []string }

func clausesOf(rule map[string]any) (clauses []clause) {
	var entries []map[string]any
	for _, from := range object.Maps(rule, "from") {
		entries = append(entries, object.Map(from, "source"))
	}
	for _, to := range object.Maps(rule, "to") {
		entries = append(entries, object.Map(to, "operation"))
	}

	for _, entry := range entries {
		var c clause
		for _, field := range slices.Sorted(maps.Keys(entry)) {
			switch {
			case len(texts(entry, field)) == 0:
			case slices.Contains(requestFields, field):
				c.request = append(c.request, field)
			default:
				c.connection = append(c.connection, field)
			}
		}
		clauses = append(clauses, c)
	}

	for _, condition := range object.Maps(rule, "when") {
		key := object.Text(condition, "key")
		if slices.Contains(connectionKeys, key) {
			clauses = append(clauses, clause{connection: []string{key}})
		} else {
			clauses = append(clauses, clause{request: []string{key}})
		}
	}
	return clauses
}

func (m Mesh) authorization(policy object.Object) *Finding {
	if object.Annotation(policy, "istio.io/dry-run") == "true" {
		return nil
	}
	action := cmp.Or(object.Text(policy.Object, "spec", "action"), "ALLOW")
	var requestTerms []string
	neverMatches := false
	for _, rule := range object.Maps(policy.Object, "spec", "rules") {
		for _, c := range clausesOf(rule) {
			requestTerms = append(requestTerms, c.request...)
			neverMatches = neverMatches || len(c.request) > 0 && len(c.connection) == 0
		}
	}
	slices.Sort(requestTerms)

	lost := Finding{Enforcement: true}
	if len(requestTerms) > 0 {
		lost.Evidence = []string{"ztunnel cannot see: " + strings.Join(slices.Compact(requestTerms), ", ")}
	}
	switch {
	case len(targetsOf(policy)) > 0:
		return m.ifUnbound(policy, true)
	case action == "CUSTOM":
		lost.Outcome = "stop asking the external authorizer, and let every request in"
	case action == "AUDIT":
		lost.Outcome = "stop auditing"
	case len(requestTerms) == 0:
		return m.callerBehindWaypoint(policy, action)
	case action == "ALLOW":
		lost.Outcome = "shut out the traffic that its HTTP rules allow"
	case neverMatches:
		lost.Outcome = "stop denying the requests that it names"
	default:
		lost.Outcome = "deny whole connections, not only the requests that it names"
	}
	return m.attached(policy, lost)
}

// callerBehindWaypoint finds a rule about the caller in a namespace where the caller that ztunnel sees is a waypoint.
func (m Mesh) callerBehindWaypoint(policy object.Object, action string) *Finding {
	rules := object.Maps(policy.Object, "spec", "rules")
	if !slices.ContainsFunc(rules, namesCaller) {
		return nil
	}
	for _, namespace := range m.unproxied(policy) {
		for _, waypoint := range m.waypointsServing(namespace) {
			if slices.ContainsFunc(rules, func(rule map[string]any) bool { return allowsFor(rule, action, waypoint) }) {
				continue
			}
			outcome := "stop denying the callers that it names, since they arrive as the waypoint"
			if action == "ALLOW" {
				outcome = "shut all callers out, or let all in, since they arrive as the waypoint"
			}
			return &Finding{
				Outcome: outcome, Evidence: []string{"behind " + object.RefOf(waypoint).String()}, Enforcement: true,
				Instead: "move its rules to a policy with targetRefs to the Service, and have this one allow only the waypoint's ServiceAccount",
			}
		}
	}
	return nil
}

func namesCaller(rule map[string]any) bool {
	onSource := func(condition map[string]any) bool {
		return strings.HasPrefix(object.Text(condition, "key"), "source.")
	}
	return len(object.Maps(rule, "from")) > 0 || slices.ContainsFunc(object.Maps(rule, "when"), onSource)
}

// allowsFor reports whether a rule was written with the waypoint in mind: it lets the waypoint in, or denies all others.
func allowsFor(rule map[string]any, action string, waypoint object.Object) bool {
	account := waypoint.GetNamespace() + "/" + waypoint.GetName()
	isWaypoint := func(principal string) bool {
		return strings.HasSuffix(principal, "/ns/"+waypoint.GetNamespace()+"/sa/"+waypoint.GetName())
	}
	principals, accounts := "principals", "serviceAccounts"
	if action == "DENY" {
		principals, accounts = "notPrincipals", "notServiceAccounts"
	}
	return slices.ContainsFunc(object.Maps(rule, "from"), func(from map[string]any) bool {
		return slices.ContainsFunc(texts(from, "source", principals), isWaypoint) || slices.Contains(texts(from, "source", accounts), account)
	})
}
