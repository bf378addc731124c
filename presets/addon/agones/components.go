package agones

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/presets/kit"
	"meshup/presets/spec"
	"meshup/presets/valid"
)

const upstream = "us-docker.pkg.dev/agones-images/release"

// Offer implements spec.Preset.
func (s *Settings) Offer(_ context.Context, env *spec.Env) {
	s.GameServerNamespaces = env.UserNamespaces("gameServerNamespaces", s.GameServerNamespaces, env.CheckName)
	if len(s.GameServerNamespaces) == 0 {
		s.GameServerNamespaces = []string{"default"}
	}
	env.Check("minPort", strconv.Itoa(s.MinPort), validPort, "correct it")
	env.Check("maxPort", strconv.Itoa(s.MaxPort), validPort, "correct it")
	if s.MinPort > s.MaxPort {
		at := "minPort"
		if env.Doc.Has(env.Path("maxPort")) {
			at = "maxPort"
		}
		env.Refuse(at, fmt.Sprintf("the port range runs backwards, from %d to %d", s.MinPort, s.MaxPort), "make minPort no higher than maxPort")
	}

	env.Check("registry", s.Registry, valid.Registry, "write a host and a path, such as registry.example.com/agones")
	env.Check("allocatorAddress", s.AllocatorAddress, validAddress, "write the address that you reserved for it")
	if s.AllocatorAddress != "" {
		s.AllocatorServiceType = cmp.Or(s.AllocatorServiceType, loadBalancer)
	}
	s.AllocatorServiceType = cmp.Or(s.AllocatorServiceType, clusterIP)
	if s.AllocatorAddress != "" && s.AllocatorServiceType != loadBalancer {
		env.Warn("allocatorAddress", "only goes in the certificate, since the allocator is a "+s.AllocatorServiceType,
			"set `allocatorServiceType: LoadBalancer` to have it served there")
	}
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	placed := env.PlaceAddon(ctx, name, name, &s.Chart)
	env.Prefetch(ctx, object.Namespace(placed.Namespace))
	for _, secret := range []string{name + "-cert", "allocator-ca", "allocator-tls", trustSecret, "allocator-client-ca"} {
		env.Prefetch(ctx, object.Secret(placed.Namespace, secret))
	}
	for _, namespace := range s.GameServerNamespaces {
		env.Prefetch(ctx, object.Secret(namespace, clientSecret))
	}
	chosen, own := env.Chosen(placed), s.values(env, placed.Namespace)
	s.checkOtherRanges(env, chosen)
	s.checkDroppedNamespaces(ctx, env, placed, chosen)
	certs := certificates{env: env, namespace: placed.Namespace, chosen: chosen, own: own}
	webhook, allocator := certs.webhook(ctx), certs.allocator(ctx, s)

	c := env.Component(placed, own)
	kit.KeepHooksOutOfMesh(ctx, env, &c)
	c.Objects = allocator
	if webhook != nil {
		kit.ReplaceSecret(&c, webhook)
	}

	for _, namespace := range s.GameServerNamespaces {
		c.Namespaces = append(c.Namespaces, component.Namespace{Name: namespace, Users: true})
	}
	c.Probes = []component.Probe{{Waiting: "Agones' webhook to answer", Object: probeServer(s.GameServerNamespaces[0])}}
	c.Notes = []string{fmt.Sprintf("Game servers: open ports %d to %d in the nodes' firewall", s.MinPort, s.MaxPort)}
	if allocator != nil {
		c.Notes = append(c.Notes, fmt.Sprintf("Agones' allocator: the client certificate is in Secret %s/%s, and the CA to trust in %s/%s",
			s.GameServerNamespaces[0], clientSecret, placed.Namespace, trustSecret))
	}
	if s.CleanupOnDelete {
		env.Remember(rememberedCleanup, spec.Yes)
	}
	return []component.Component{c}
}

func (s *Settings) values(env *spec.Env, namespace string) spec.Values {
	var gates []string
	for _, gate := range slices.Sorted(maps.Keys(s.FeatureGates)) {
		gates = append(gates, gate+"="+strconv.FormatBool(s.FeatureGates[gate]))
	}
	// The sidecar's image reaches game servers through the controller's environment.
	const anyImage = "/image"
	registry := strings.TrimSuffix(env.Stack.Image(strings.TrimSuffix(cmp.Or(s.Registry, upstream), "/")+anyImage), anyImage)
	ping := cmp.Or(s.PingServiceType, clusterIP)
	own := spec.Values{}.Set("gameservers.namespaces", s.GameServerNamespaces).Set("gameservers.minPort", s.MinPort).Set("gameservers.maxPort", s.MaxPort).
		Set("agones.featureGates", strings.Join(gates, "&")).Set("agones.crds.cleanupOnDelete", s.CleanupOnDelete).
		Set("agones.ping.http.serviceType", ping).Set("agones.ping.udp.serviceType", ping).Set("agones.ping.udp.expose", s.PingUDP).
		Set("agones.allocator.service.serviceType", s.AllocatorServiceType).Set("agones.allocator.service.loadBalancerIP", s.AllocatorAddress).
		Set("agones.allocator.processor.grpc.address", "agones-processor."+namespace+".svc.cluster.local").
		Set("agones.image.registry", registry).Set("agones.image.sdk.alwaysPull", s.AlwaysPullSidecar)
	for _, part := range []string{"controller", "extensions", "allocator", "allocator.processor"} {
		own.Set("agones."+part+".logLevel", s.LogLevel)
	}

	for _, image := range []string{"controller", "extensions", "allocator", "processor", "ping"} {
		own.Set("agones.image."+image+".pullPolicy", s.PullPolicy)
	}
	for _, image := range []string{"controller", "extensions", "processor"} { // ping and the allocator take the controller's
		own.Set("agones.image."+image+".pullSecret", s.PullSecret)
	}

	if env.Replicas(2) == 1 {
		for _, part := range []string{"controller", "extensions", "ping", "allocator"} {
			own.Set("agones."+part+".replicas", 1)
		}
	}
	return own
}

// checkOtherRanges finds now what the controller would only crash on.
func (s *Settings) checkOtherRanges(env *spec.Env, chosen spec.Chosen) {
	const path = "gameservers.additionalPortRanges"
	others, _ := chosen.Get(path).(map[string]any)
	for _, other := range slices.Sorted(maps.Keys(others)) {
		var first, last int
		if _, err := fmt.Sscanf(fmt.Sprint(others[other]), "[%d %d]", &first, &last); err == nil && first <= s.MaxPort && last >= s.MinPort {
			env.Fail(chosen.Problem(path+"."+other, fmt.Sprintf("overlaps the main port range, %d to %d", s.MinPort, s.MaxPort), "move one of the two"))
		}
	}
}

// checkDroppedNamespaces keeps running game servers from losing their sidecar's rights.
func (s *Settings) checkDroppedNamespaces(ctx context.Context, env *spec.Env, placed spec.Placed, chosen spec.Chosen) {
	installed := env.Installed(ctx, placed.Namespace, placed.ReleaseName)
	if installed == nil || chosen.Get("gameservers.namespaces") != nil {
		return
	}
	before, _, _ := unstructured.NestedStringSlice(installed.Values(), "gameservers", "namespaces")
	env.KeepsNamespaces(ctx, "gameServerNamespaces", before, s.GameServerNamespaces, apiVersion, gameServer)
}

func probeServer(namespace string) object.Object {
	return object.New(object.Ref{APIVersion: apiVersion, Kind: gameServer, Namespace: namespace, Name: "meshup-probe"}, map[string]any{"spec": map[string]any{
		"template": map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"name": "probe", "image": "probe"}}}},
	}})
}
