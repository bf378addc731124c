package istio

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/catalogue"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// The components that come with the gateway.
const (
	backendName = "istio-gateway-backend"
	// SharedName is the shared TLS Gateway's component.
	SharedName = "istio-shared-gateway"
)

func (s *Settings) gatewayNamespace() string {
	return cmp.Or(s.Gateway.Namespace, catalogue.All()["istio-gateway"].Namespace)
}

func (s *Settings) gatewayRole() string { return cmp.Or(s.Gateway.Role, Stable) }

// gatewayNames lists the gateways' components.
func (s *Settings) gatewayNames() []string {
	if !s.hasGateway() {
		return nil
	}
	return []string{GatewayName}
}

func (s *Settings) gatewayNamespaces() []string {
	if !s.hasGateway() {
		return nil
	}
	return []string{s.gatewayNamespace()}
}

func (s *Settings) gatewayRoles() []string {
	if !s.hasGateway() {
		return nil
	}
	return []string{s.gatewayRole()}
}

func (s *Settings) placeGateway(ctx context.Context, env *spec.Env) spec.Placed {
	r, _ := s.WithRole(s.gatewayRole())
	release := s.release(GatewayName, "istio-gateway", r.Version, spec.Block{Path: "gateway", Chart: &s.Gateway.Chart})
	release.Namespace = s.gatewayNamespace()
	return env.Place(ctx, release)
}

// gatewayOffer works out the gateway's name and selector as its chart does.
func (s *Settings) gatewayOffer(ctx context.Context, env *spec.Env) *spec.GatewayOffer {
	placed := s.placeGateway(ctx, env)
	c := env.Component(placed, nil)
	chosen := func(key, fallback string) string {
		value, _, _ := kit.UserValue(c, key)
		text, _ := value.(string)
		return cmp.Or(text, fallback)
	}
	name := chosen("name", placed.ReleaseName)
	return &spec.GatewayOffer{
		Name: name, Namespace: placed.Namespace, Needs: []string{GatewayName},
		Selector: map[string]string{"istio": chosen("labels.istio", strings.TrimPrefix(name, "istio-"))},
	}
}

func (s *Settings) gateway(ctx context.Context, env *spec.Env, crdVersion string) []component.Component {
	placed, offer, tag := s.placeGateway(ctx, env), env.Offers.Mesh.Gateway, s.Tags.Of(s.gatewayRole())
	s.checkGatewayNamespace(ctx, env, placed.Namespace, tag)
	var components []component.Component
	annotations, needs := map[string]string{}, []string{tagName(tag)}
	if s.wantsBackendConfig(env) {
		components = append(components, env.Objects(backendName, "gateway", placed.Namespace, []object.Object{backendConfig(offer.Name)}))
		reference, _ := json.Marshal(map[string]string{"default": offer.Name})
		annotations, needs = map[string]string{
			"cloud.google.com/neg": `{"ingress":true}`, "cloud.google.com/app-protocols": `{"https":"HTTP2"}`, "cloud.google.com/backend-config": string(reference),
		}, append(needs, backendName)
	}
	maps.Copy(annotations, s.Gateway.ServiceAnnotations)
	own := spec.Values{}.Set("revision", tag).Set("autoscaling.minReplicas", env.Replicas(2)).
		Set("service.type", s.Gateway.ServiceType).Set("service.annotations", annotations)
	if env.Stack.Platform == "openshift" {
		withPlatform(own, env.Stack.Platform, placed.Version)
	}
	c := env.Component(placed, own, needs...)
	c.Release.SkipSchema = schemaRejectsDefaults(placed.Version)
	c.Release.Rewindable = s.gatewayRole() != Stable
	c.Notes = []string{fmt.Sprintf("Ingress: kubectl -n %s get service %s", placed.Namespace, offer.Name)}
	// A gateway that was installed on another name for the same revision may keep it, which spares it a restart.
	r, _ := s.WithRole(s.gatewayRole())
	names := append([]string{tag, r.Name}, r.Tags...)
	if r.Role == Stable {
		names = append(names, "", defaultName)
	}
	if follows, _, _ := kit.UserValue(c, "revision"); !slices.Contains(names, fmt.Sprint(follows)) {
		refuseOverride(env, c, "revision", "it follows the tag of `istio.gateway.role`")
	}
	components = append(components, c)

	if shared := s.Gateway.Shared; shared != nil && shared.On() {
		components = append(components, s.sharedGateway(env, offer, crdVersion))
	}
	return components
}

// checkGatewayNamespace looks for a label that would override the gateway's own, or keep it on the image "auto".
func (s *Settings) checkGatewayNamespace(ctx context.Context, env *spec.Env, name, tag string) {
	live := env.Get(ctx, object.Namespace(name))
	if live == nil {
		return
	}
	injection, revision := object.Label(live, injectionLabel), object.Label(live, revLabel)
	switch {
	case injection != "" && injection != "enabled":
		env.Refuse("gateway", fmt.Sprintf("namespace %s has the label %s=%s, so the gateway's pods would never get their image", name, injectionLabel, injection),
			"remove that label, or give the gateway another namespace")
	case injection != "" && s.gatewayRole() != Stable, revision != "" && revision != tag && injection == "":
		env.Warn("gateway", fmt.Sprintf("the injection label on namespace %s overrides the gateway's own, so it will not follow %s", name, tag), "remove that label")
	}
}

func (s *Settings) wantsBackendConfig(env *spec.Env) bool {
	if env.Stack.Platform != "gke" || s.Gateway.BackendConfig != nil && !*s.Gateway.BackendConfig {
		return false
	}
	if env.Cluster != nil && !env.Serves("cloud.google.com", "BackendConfig") {
		env.Warn("gateway", "the cluster has no BackendConfig kind, so the gateway gets no settings for a Google load balancer",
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

func (s *Settings) sharedGateway(env *spec.Env, offer *spec.GatewayOffer, crdVersion string) component.Component {
	shared := s.Gateway.Shared
	env.CheckName("gateway.shared.name", shared.Name)
	env.CheckName("gateway.shared.namespace", shared.Namespace)
	ref := object.Ref{APIVersion: "networking.istio.io/v1beta1", Kind: "Gateway", Name: cmp.Or(shared.Name, GatewayName), Namespace: cmp.Or(shared.Namespace, offer.Namespace)}
	// The validator is the stable istiod, which must know the version as well as the CRD.
	if stable, _ := s.WithRole(Stable); versions.AtLeast(crdVersion, "1.22") && versions.AtLeast(stable.Version, "1.22") {
		ref.APIVersion = "networking.istio.io/v1"
	}
	hosts, credential := shared.Hosts, cmp.Or(shared.CredentialName, GatewayName)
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
	c := env.Objects(SharedName, "gateway.shared", offer.Namespace, []object.Object{gateway}, env.Offers.Mesh.Needs...)
	if ref.Namespace != offer.Namespace {
		c.Namespaces = []component.Namespace{{Name: ref.Namespace, Users: true}}
	}
	c.Notes = []string{fmt.Sprintf("HTTPS: create the TLS Secret %s/%s, then attach VirtualServices to %s/%s", offer.Namespace, credential, ref.Namespace, ref.Name)}
	return c
}

// schemaRejectsDefaults lists the gateway charts whose own defaults fail their schema under Helm 3.18.5 and later.
func schemaRejectsDefaults(version string) bool {
	between := func(first, last string) bool {
		return versions.AtLeast(version, first) && versions.AtLeast(last, version)
	}
	return between("1.22.0", "1.25.4") || between("1.26.0", "1.26.3") || between("1.27.0", "1.27.0")
}
