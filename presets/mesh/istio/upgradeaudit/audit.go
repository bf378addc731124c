// Package upgradeaudit tells which of a cluster's resources one revision of Istio follows, and another would not. It reads no cluster.
package upgradeaudit

import (
	"reflect"
	"slices"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/kit/precheck"
	"meshup/presets/spec"
)

// The checks that block an upgrade.
const (
	CheckFilters problem.Check = "envoy-filters"
	CheckLabels  problem.Check = "revision-labels"
	CheckBundle  problem.Check = "gateway-api"
)

// RevisionLabel ties a resource to one revision. istiod compares it with its own name, and never with a tag.
const RevisionLabel = "istio.io/rev"

const (
	networking = "networking.istio.io/v1"
	security   = "security.istio.io/v1"
	gatewayV1  = gatewayapi.Group + "/v1"
)

// The kinds that an audit looks into.
var (
	CRDs            = precheck.Kind{APIVersion: "apiextensions.k8s.io/v1", Name: object.KindCRD}
	envoyFilters    = precheck.Kind{APIVersion: "networking.istio.io/v1alpha3", Name: "EnvoyFilter"}
	serviceEntries  = precheck.Kind{APIVersion: networking, Name: "ServiceEntry"}
	virtualServices = precheck.Kind{APIVersion: networking, Name: "VirtualService"}
	gateways        = precheck.Kind{APIVersion: gatewayV1, Name: "Gateway"}
	gatewayClasses  = precheck.Kind{APIVersion: gatewayV1, Name: "GatewayClass"}
)

// Whole are the kinds of which an audit needs every object.
var Whole = slices.Concat([]precheck.Kind{envoyFilters, serviceEntries, virtualServices, gateways, gatewayClasses}, bounded)

// Labelled are the kinds that istiod chooses by RevisionLabel. An audit needs the objects that have that label.
// The Gateway API's own Gateways are not among them, since they follow tags, and a canary's steps move them.
var Labelled = slices.Concat([]precheck.Kind{
	virtualServices, serviceEntries,
	{APIVersion: networking, Name: "Gateway"}, {APIVersion: networking, Name: "DestinationRule"}, {APIVersion: networking, Name: "Sidecar"},
	{APIVersion: networking, Name: "WorkloadEntry"}, {APIVersion: networking, Name: "WorkloadGroup"},
	{APIVersion: "networking.istio.io/v1beta1", Name: "ProxyConfig"}, {APIVersion: "telemetry.istio.io/v1", Name: "Telemetry"},
	{APIVersion: security, Name: "AuthorizationPolicy"}, {APIVersion: security, Name: "PeerAuthentication"},
	{APIVersion: security, Name: "RequestAuthentication"}, {APIVersion: "extensions.istio.io/v1alpha1", Name: "WasmPlugin"},
	{APIVersion: gatewayV1, Name: "HTTPRoute"}, {APIVersion: gatewayV1, Name: "ReferenceGrant"},
}, bounded)

// Upgrade is what an audit goes by.
type Upgrade struct {
	spec.Move
	// Objects leave out those of Istio's own charts, which each revision brings for itself.
	Objects map[precheck.Kind][]object.Object
	// Written are the objects that the upgrade writes, among which may be a new Gateway API bundle.
	Written []object.Object
	Bounds  []precheck.Bound
}

// Audit returns what the upgrade would drop, and what it would leave unproven.
func Audit(u Upgrade) problem.List {
	return slices.Concat(u.filters(), u.labels(), u.bundles())
}

// readBy reports whether a revision's istiod sees an object.
func readBy(o object.Object, revision string) bool {
	label, labelled := o.GetLabels()[RevisionLabel]
	return !labelled || label == revision
}

// labels finds the resources that only the old revision reads, and that have no copy for the new one.
func (u Upgrade) labels() problem.List {
	var dropped, unobserved []string
	for _, kind := range Labelled {
		for _, o := range u.Objects[kind] {
			isCopy := func(other object.Object) bool {
				return readBy(other, u.ToRevision) && other.GetNamespace() == o.GetNamespace() && reflect.DeepEqual(other.Object["spec"], o.Object["spec"])
			}
			switch {
			case object.Label(o, RevisionLabel) != u.FromRevision, slices.ContainsFunc(u.Objects[kind], isCopy):
			case kind.Name == "Telemetry":
				unobserved = append(unobserved, object.RefOf(o).String())
			default:
				dropped = append(dropped, object.RefOf(o).String())
			}
		}
	}

	var problems problem.List
	if len(dropped) > 0 {
		problems = append(problems, u.ignoredForLabel(dropped))
	}
	if len(unobserved) > 0 {
		warning := u.ignoredForLabel(unobserved)
		warning.Warning, warning.Check = true, ""
		problems = append(problems, warning)
	}
	return problems
}

func (u Upgrade) ignoredForLabel(names []string) problem.Problem {
	return problem.Problem{
		Check: CheckLabels, Object: "label " + RevisionLabel + "=" + u.FromRevision,
		Cause: "hides these from revision " + u.ToRevision + ", so they stop applying to each workload that moves", Evidence: problem.Some(names),
		Next: "take the label off them, or add copies that are labelled " + u.ToRevision,
	}
}
