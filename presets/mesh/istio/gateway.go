package istio

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// The components that come with the main gateway.
const (
	backendName = "istio-gateway-backend"
	// sharedName is the shared TLS Gateway's component.
	sharedName = "istio-shared-gateway"
)

// companion names a component that comes with a gateway.
func (g gateway) companion(ofMain, suffix string) string {
	if g.isMain() {
		return ofMain
	}
	return g.component + "-" + suffix
}

func (s *Settings) placeGateway(ctx context.Context, env *spec.Env, g gateway) spec.Placed {
	r, _ := s.WithRole(g.role())
	release := s.release(g.component, "istio-gateway", r.Version, spec.Block{Path: g.path, Chart: &g.Chart})
	release.Namespace = g.namespace()
	return env.Place(ctx, release)
}

// gatewayOffer works out a gateway's name and selector as its chart does.
func gatewayOffer(placed spec.Placed, chosen spec.Chosen) *spec.GatewayOffer {
	name := cmp.Or(chosen.Text("name"), placed.ReleaseName)
	return &spec.GatewayOffer{
		Name: name, Namespace: placed.Namespace, Needs: []string{placed.Name},
		Selector: map[string]string{"istio": cmp.Or(chosen.Text("labels.istio"), strings.TrimPrefix(name, "istio-"))},
	}
}

func (s *Settings) gatewayComponents(ctx context.Context, env *spec.Env, crdVersion string) (components []component.Component) {
	bySelector := map[string]gateway{}
	for _, g := range s.gateways() {
		placed := s.placeGateway(ctx, env, g)
		offer := gatewayOffer(placed, env.Chosen(placed))

		// A Gateway selects pods in every namespace, so one kind's routes would be served by the other too.
		label := offer.Selector["istio"]
		if other, taken := bySelector[label]; taken && other.kind != g.kind {
			report := env.Refuse
			if env.Installed(ctx, placed.Namespace, placed.ReleaseName) != nil {
				report = env.Warn // a selector cannot change
			}
			report(g.path, fmt.Sprintf("has the label istio: %s, as %s does, so each would serve the other's routes", label, other.component),
				"give it a releaseName, and a value labels.istio, of its own")
		}
		bySelector[label] = g

		components = append(components, s.gateway(ctx, env, g, placed, offer)...)
		if g.Shared != nil && g.Shared.On() {
			components = append(components, s.sharedGateway(env, g, offer, crdVersion))
		}
	}
	return components
}

func (s *Settings) gateway(ctx context.Context, env *spec.Env, g gateway, placed spec.Placed, offer *spec.GatewayOffer) (components []component.Component) {
	tag := s.Tags.Of(g.role())
	checkGatewayNamespace(ctx, env, g, tag)

	service := serviceOf(env, g, env.Chosen(placed))
	needs := []string{tagName(tag)}
	if wantsBackendConfig(env, g) {
		backend := env.Objects(g.companion(backendName, "backend"), g.path, placed.Namespace, []object.Object{backendConfig(offer.Name)})
		components = append(components, backend)
		needs = append(needs, backend.Name)
		maps.Copy(service.annotations, backendAnnotations(offer.Name))
	}
	maps.Copy(service.annotations, g.ServiceAnnotations)
	checkTurnsPrivate(ctx, env, g, offer, service)

	own := spec.Values{}.Set("revision", tag).Set("autoscaling.minReplicas", env.Replicas(2)).
		Set("service.type", service.serviceType).Set("service.annotations", service.annotations)
	if env.Stack.Platform == "openshift" {
		withPlatform(own, env.Stack.Platform, placed.Version)
	}

	c := env.Component(placed, own, needs...)
	c.Release.SkipSchema = schemaRejectsDefaults(placed.Version)
	c.Release.Rewindable = g.role() != Stable
	c.Notes = []string{g.howToUse(offer)}
	s.checkFollows(env, g, c)
	return append(components, c)
}

func (g gateway) howToUse(offer *spec.GatewayOffer) string {
	switch g.kind {
	case egress:
		return "Egress: route hosts through a Gateway that selects istio: " + offer.Selector["istio"]
	case internal:
		return fmt.Sprintf("Internal ingress: kubectl -n %s get service %s", offer.Namespace, offer.Name)
	}
	return fmt.Sprintf("Ingress: kubectl -n %s get service %s", offer.Namespace, offer.Name)
}

// checkFollows looks for what would keep a gateway's proxy or chart from following its role.
func (s *Settings) checkFollows(env *spec.Env, g gateway, c component.Component) {
	own, _ := s.WithRole(g.role())

	// A gateway that was installed on another name may keep it until the next promotion, which spares it a restart.
	names := []string{s.Tags.Of(g.role())}
	for _, r := range s.Active() {
		if r.Name == own.Name || r.Role == "" {
			names = slices.Concat(names, []string{r.Name}, r.Tags)
		}
	}
	if own.Role == Stable {
		names = append(names, "", defaultName)
	}
	if follows, _, _ := kit.UserValue(c, "revision"); !slices.Contains(names, fmt.Sprint(follows)) {
		refuseOverride(env, c, "revision", "it follows the tag of the gateway's `role`")
	}

	if env.Phase.Command == spec.CanaryPromote && g.Version != "" && c.Version != own.Version {
		env.Warn(g.path+".version", fmt.Sprintf("keeps the chart of %s at %s, while its proxy moves to %s", g.component, c.Version, own.Version),
			"remove this key and apply, so that the chart follows too")
	}
}

// checkGatewayNamespace looks for a label that would override the gateway's own, or keep it on the image "auto".
func checkGatewayNamespace(ctx context.Context, env *spec.Env, g gateway, tag string) {
	name := g.namespace()
	live := env.Get(ctx, object.Namespace(name))
	if live == nil {
		return
	}

	injection := object.Label(live, injectionLabel)
	revision := object.Label(live, revLabel)
	switch {
	case injection != "" && injection != "enabled":
		env.Refuse(g.path, fmt.Sprintf("namespace %s has the label %s=%s, so the gateway's pods would never get their image", name, injectionLabel, injection),
			"remove that label, or give the gateway another namespace")
	case injection != "" && g.role() != Stable, revision != "" && revision != tag && injection == "":
		env.Warn(g.path, fmt.Sprintf("the injection label on namespace %s overrides the gateway's own, so it will not follow %s", name, tag),
			"remove that label")
	}
}

func (s *Settings) sharedGateway(env *spec.Env, g gateway, offer *spec.GatewayOffer, crdVersion string) component.Component {
	shared := g.Shared
	env.CheckName(g.path+".shared.name", shared.Name)
	env.CheckName(g.path+".shared.namespace", shared.Namespace)
	ref := object.Ref{
		APIVersion: "networking.istio.io/v1beta1", Kind: "Gateway",
		Name: cmp.Or(shared.Name, g.component), Namespace: cmp.Or(shared.Namespace, offer.Namespace),
	}
	// The validator is the stable istiod, which must know the version as well as the CRD.
	if stable := s.stable(); versions.AtLeast(crdVersion, "1.22") && versions.AtLeast(stable.Version, "1.22") {
		ref.APIVersion = "networking.istio.io/v1"
	}

	hosts, credential := shared.Hosts, cmp.Or(shared.CredentialName, g.component)
	if len(hosts) == 0 {
		hosts = []string{"*"}
	}
	gateway := object.New(ref, map[string]any{"spec": map[string]any{
		"selector": offer.Selector,
		"servers": []any{map[string]any{
			"hosts": hosts, "port": map[string]any{"name": "https", "number": 443, "protocol": "HTTPS"},
			"tls": map[string]any{"mode": "SIMPLE", "credentialName": credential},
		}},
	}})
	c := env.Objects(g.companion(sharedName, "shared"), g.path+".shared", offer.Namespace, []object.Object{gateway}, env.Offers.Mesh.Needs...)
	if ref.Namespace != offer.Namespace {
		c.Namespaces = []component.Namespace{{Name: ref.Namespace, Users: true}}
	}
	c.Notes = []string{fmt.Sprintf("HTTPS: create the TLS Secret %s/%s, then attach VirtualServices to %s/%s",
		offer.Namespace, credential, ref.Namespace, ref.Name)}
	return c
}

// schemaRejectsDefaults lists the gateway charts whose own defaults fail their schema under Helm 3.18.5 and later.
func schemaRejectsDefaults(version string) bool {
	between := func(first, last string) bool {
		return versions.AtLeast(version, first) && versions.AtLeast(last, version)
	}
	return between("1.22.0", "1.25.4") || between("1.26.0", "1.26.3") || between("1.27.0", "1.27.0")
}
