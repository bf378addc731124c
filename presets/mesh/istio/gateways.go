package istio

import (
	"cmp"
	"slices"
	"strconv"

	"meshup/presets/catalogue"
	"meshup/presets/spec"
)

// The kinds of gateway.
const (
	ingress  = "ingress"
	internal = "internal"
	egress   = "egress"
)

var gatewayKinds = []string{ingress, internal, egress}

// longestGatewayName leaves room in a release's name for what the components add to it.
const longestGatewayName = 32

// gateway is the main gateway or an extra one.
type gateway struct {
	*Gateway
	// component is its component's name, and path its block's.
	component, kind, path string
}

// gateways lists those that are on, the main one first.
func (s *Settings) gateways() (all []gateway) {
	if s.hasGateway() {
		all = append(all, gateway{Gateway: s.Gateway, component: mainGatewayName, kind: ingress, path: "gateway"})
	}
	for i := range s.ExtraGateways {
		if extra := &s.ExtraGateways[i]; extra.On() {
			all = append(all, gateway{Gateway: &extra.Gateway, component: gatewayComponent(extra.Name), kind: extra.Kind, path: extraPath(i)})
		}
	}
	return all
}

// gatewayComponent follows Istio's own names, so that egress has the pods that its guides select: istio: egressgateway.
func gatewayComponent(name string) string { return "istio-" + name + "gateway" }

func extraPath(index int) string { return "extraGateways." + strconv.Itoa(index) }

func (g gateway) isMain() bool      { return g.path == "gateway" }
func (g gateway) role() string      { return cmp.Or(g.Role, Stable) }
func (g gateway) namespace() string { return cmp.Or(g.Namespace, usualGatewayNamespace(g.kind)) }

func usualGatewayNamespace(kind string) string {
	if kind == egress {
		return "istio-egress"
	}
	return catalogue.All()["istio-gateway"].Namespace
}

func (s *Settings) ofGateways(property func(gateway) string) (found []string) {
	for _, g := range s.gateways() {
		found = append(found, property(g))
	}
	return found
}

// gatewayNames lists the gateways' components.
func (s *Settings) gatewayNames() []string {
	return s.ofGateways(func(g gateway) string { return g.component })
}

func (s *Settings) gatewayNamespaces() []string { return s.ofGateways(gateway.namespace) }
func (s *Settings) gatewayRoles() []string      { return s.ofGateways(gateway.role) }

func (s *Settings) checkGateways(env *spec.Env) {
	var taken []string
	if s.hasGateway() {
		taken = append(taken, ingress)
	}
	for i, extra := range s.ExtraGateways {
		if !extra.On() {
			continue
		}
		path := extraPath(i)
		switch {
		case extra.Name == "":
			env.Refuse(path, "has no name", "add one, such as `name: internal`")
		case len(extra.Name) > longestGatewayName:
			env.Refuse(path+".name", "is too long for the name of a Helm release", "use at most "+strconv.Itoa(longestGatewayName)+" characters")
		case slices.Contains(taken, extra.Name):
			env.Refuse(path+".name", "two gateways are named "+extra.Name, "give this one another name")
		default:
			env.CheckLabel(path+".name", extra.Name)
		}
		// With ingress as the default, a forgotten key would put a private gateway on the internet.
		if extra.Kind == "" {
			env.Refuse(path, "has no kind", "add `kind`: ingress, internal or egress")
		}
		taken = append(taken, extra.Name)
	}

	for _, g := range s.gateways() {
		if _, exists := s.WithRole(g.Role); g.Role != "" && !exists {
			env.Refuse(g.path+".role", "no revision has the role "+g.Role, "add one, or let the gateway follow stable")
		}
	}
}
