package istio

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/presets/catalogue"
	"meshup/presets/kit"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

const (
	baseName    = "istio-base"
	crdsName    = "istio-crds"
	cniName     = "istio-cni"
	ztunnelName = "ztunnel"
	// mainGatewayName is the ingress gateway's component.
	mainGatewayName = "istio-ingressgateway"
)

// istiod fills in every caBundle, and turns its validators from Ignore to Fail once it is up.
var setByIstiod = []diff.Field{
	{Kind: diff.MutatingWebhooks, Path: []string{"webhooks", "*", "clientConfig", "caBundle"}},
	{Kind: diff.ValidatingWebhooks, Path: []string{"webhooks", "*", "failurePolicy"}},
}

// Offer implements spec.Preset.
func (s *Settings) Offer(ctx context.Context, env *spec.Env) {
	s.fillIn(ctx, env)
	s.check(env)
	if env.Problems.Err() != nil {
		return
	}
	env.Prefetch(ctx, s.defaultTagRef(), injectorRef(ownInjector, s.Namespace), object.Namespace(s.agentNamespace(env, s.CNI)))
	for _, name := range slices.Concat(s.Inject, s.Shifted, s.gatewayNamespaces()) {
		env.Prefetch(ctx, object.Namespace(name))
	}

	env.Prefetch(ctx, object.Secret(s.Namespace, caSecret))
	s.checkSkew(env)
	s.checkJumps(ctx, env)
	s.checkOtherMeshes(ctx, env)
	stable := s.stable()
	env.Offers.Mesh = &spec.MeshOffer{
		Name: spec.Istio, Namespace: s.Namespace, Version: stable.Version, Needs: []string{baseName, tagName(s.Tags.Stable)},
		Inject: s.Inject, OptOut: map[string]string{injectLabel: "false"}, Strict: s.MTLS == strict,
		Join: s.join, Monitors: monitors(s.Namespace, s.Mode == ambient), Panels: panels,
		Revision: stable.Name, RootNamespace: cmp.Or(s.RootNamespace, s.Namespace),
		Istiod: istiodName(stable.Name), Config: suffixed("istio", stable.Name), Injector: suffixed(ownInjector, stable.Name),
	}
	if s.hasGateway() {
		placed := s.placeGateway(ctx, env, s.gateways()[0])
		env.Offers.Mesh.Gateway = gatewayOffer(placed, env.Chosen(placed))
	}
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	stable := s.stable()
	base := s.base(ctx, env, stable)
	components, crds := []component.Component{base}, baseName
	// base aims the default validator at the stable istiod, and the validator fails closed. When that
	// istiod is new to a running mesh, only the CRDs may go before it.
	_, recorded := env.Inventory.Entry(istiodName(stable.Name))
	runsByThen := recorded || env.Phase.Command == spec.CanaryPromote // an upgrade plans its promotion before it has started the canary
	if !runsByThen && s.validatorIsLive(env) {
		early := env.Bare(crdsName, "base")
		early.CRDsOf, early.Version, crds = base.Release, base.Version, crdsName
		base.Needs = []string{istiodName(stable.Name)}
		components = []component.Component{early, base}
	}

	if s.Mode == ambient {
		if api, ours := gatewayapi.Component(ctx, env, gatewayAPIFor(base.Version)); ours {
			components = append(components, api)
		}
	}
	beforeIstiod := []string{crds}
	if authority, ours := s.authority(ctx, env); ours {
		components = append(components, authority)
		beforeIstiod = append(beforeIstiod, authority.Name)
	}

	istiods := map[string]component.Component{}
	for _, r := range s.Active() {
		istiods[r.Name] = s.istiod(ctx, env, r, beforeIstiod)
		components = append(components, istiods[r.Name])
	}
	s.auditPolicies(ctx, env, istiods[stable.Name])
	var nodeAgents []string
	if s.hasCNI() {
		components = append(components, s.cni(ctx, env, stable))
		nodeAgents = append(nodeAgents, cniName)
	}
	if s.Mode == ambient {
		components = append(components, s.ztunnel(ctx, env, stable))
		nodeAgents = append(nodeAgents, ztunnelName)
	}

	components = append(components, s.tags(ctx, env, istiods, nodeAgents)...)
	components = append(components, s.gatewayComponents(ctx, env, base.Version)...)
	components = append(components, s.peerAuthentication(ctx, env, istiods[stable.Name])...)
	s.sayWhatIsLeft(ctx, env)
	marks := s.namespaces(ctx, env)
	s.checkDiscovery(ctx, env, istiods, marks)
	return afterGatewayLabels(s.gatewayLabels(ctx, env), append(components, marks...))
}

func (s *Settings) validatorIsLive(env *spec.Env) bool {
	_, installed := env.Inventory.Entry(baseName)
	_, serving := env.Inventory.Entry(tagName(s.Tags.Stable))
	return installed && serving
}

func gatewayAPIFor(istio string) string {
	tested := catalogue.All()[gatewayapi.Name].Tested
	if versions.AtLeast(istio, "1.30") {
		return tested[0]
	}
	return tested[len(tested)-1]
}

func (s *Settings) release(name, listing, version string, blocks ...spec.Block) spec.Release {
	return spec.Release{Name: name, Listing: listing, Blocks: blocks, Namespace: s.Namespace, Version: version, Repo: s.Repo}
}

func (s *Settings) base(ctx context.Context, env *spec.Env, stable Revision) component.Component {
	placed := env.Place(ctx, s.release(baseName, "istio-base", stable.Version, spec.Block{Path: "base", Chart: s.Base}))
	// CRDs go first and never go back, so base follows the newest revision that it has ever served.
	var served []string
	for _, r := range s.Active() {
		served = append(served, r.Version)
	}

	if installed := env.Installed(ctx, placed.Namespace, placed.ReleaseName); installed != nil {
		served = append(served, installed.Version())
	}
	newest := slices.MaxFunc(served, versions.Compare)
	placed = env.Place(ctx, s.release(baseName, "istio-base", newest, spec.Block{Path: "base", Chart: s.Base}))
	own := spec.Values{}.Set("defaultRevision", stable.Name).Set("global.istioNamespace", s.Namespace)
	c := env.Component(placed, own)
	c.NotDrift, c.Data = setByIstiod, []object.Ref{object.Secret(s.Namespace, selfSignedSecret)}
	if s.RootNamespace != "" && s.RootNamespace != s.Namespace {
		c.Namespaces = []component.Namespace{{Name: s.RootNamespace, Users: true}}
	}
	refuseOverride(env, c, "defaultRevision", "it follows the stable revision")
	return c
}

// common holds the values that istiod and CNI share.
func (s *Settings) common(env *spec.Env, version string) spec.Values {
	own := spec.Values{}.Set("global.hub", env.Stack.Image(s.Hub)).Set("global.imagePullSecrets", env.Stack.ImagePullSecrets)
	if s.Mode == ambient {
		own.Set("profile", ambient)
	}
	return withPlatform(own, env.Stack.Platform, version)
}

func withPlatform(own spec.Values, platform, version string) spec.Values {
	switch {
	case platform == "eks", platform == "aks": // the charts have no profile for these, and fail on their names
	case versions.AtLeast(version, "1.25"), versions.AtLeast(version, "1.24") && platform != "gke":
		own.Set("global.platform", platform)
	case platform == "openshift" && versions.AtLeast(version, "1.22"):
		own.Set("profile", "openshift")
	}
	return own
}

func (s *Settings) istiod(ctx context.Context, env *spec.Env, r Revision, needs []string) component.Component {
	blocks := []spec.Block{{Path: "istiod", Chart: s.Istiod}}
	if r.index >= 0 {
		blocks = append(blocks, spec.Block{Path: r.path(), Chart: &r.Chart})
	}
	own := s.common(env, r.Version).Set("global.istioNamespace", s.Namespace).Set("meshConfig.rootNamespace", s.RootNamespace).
		Set(pilotKey("autoscaleMin", r.Version), env.Replicas(2))
	s.setTelemetry(own, r.Version)
	if r.Name != defaultName {
		own.Set("revision", r.Name)
	}

	if s.hasCNI() && versions.AtLeast(r.Version, "1.22") {
		own.Set("pilot.cni.enabled", true)
	} else if s.hasCNI() {
		own.Set("istio_cni.enabled", true).Set("istio_cni.chained", env.Stack.Platform != "openshift")
	}
	if namespace := s.agentNamespace(env, s.Ztunnel); s.Mode == ambient && (namespace != s.Namespace || env.Stack.Platform == "openshift") {
		own.Set("pilot.trustedZtunnelNamespace", namespace)
	}

	placed := env.Place(ctx, s.release(istiodName(r.Name), "istiod", r.Version, blocks...))
	chosen := env.Chosen(placed)
	tracing := withTracing(own, chosen, env.Offers.Tracing)
	c := env.Component(placed, own, needs...)
	if len(s.Active()) > 1 {
		for i := range c.Transform.Patches {
			c.Transform.Patches[i].IfUnmatched = missesRevision(r)
		}
	}
	checkMeshConfig(ctx, env, c)
	c.Release.Values = append(c.Release.Values, tracing...)
	s.refuseOldImages(env, c)
	c.Images = []string{s.proxyImage(chosen, r.Version)}
	c.NotDrift, c.Release.ReplacedValues = setByIstiod, []string{"revision", "revisionTags"}
	// A running istiod that is told of CNI before the agent is there gives new pods a sidecar that cannot start.
	_, running := env.Inventory.Entry(c.Name)
	agent, installed := env.Inventory.Entry(cniName)
	sidecarsUseCNI := s.hasCNI() && s.Mode != ambient
	agentIsThere := installed && !agent.Unfinished
	if running && sidecarsUseCNI && !agentIsThere {
		c.Needs = append(c.Needs, cniName)
	}
	c.Release.SecretsFrom = s.secretsFrom(r)
	if r.Name == defaultName && s.tagsDefault(ctx, env) {
		c.Transform.Patches = append(c.Transform.Patches, kit.Omit(c, injectorRef(ownInjector, s.Namespace)))
	}
	refuseOverride(env, c, "revision", "it is the revision's name")
	refuseOverride(env, c, "revisionTags", "each tag is a release of its own, so that it can move without a gap; see `role` and `istio.tags`")
	return c
}

// missesRevision explains a patch that is shared or inherited. To aim it at this revision's object would only break it for the other.
func missesRevision(r Revision) *problem.Problem {
	return &problem.Problem{
		Cause: "matches no object of the revision " + r.Name + ": each revision's objects carry its own name",
		Next:  "give it a target that fits every revision, such as {kind: Deployment, name: istiod.*}, and run `meshup apply` before any upgrade",
	}
}

// secretsFrom names the release whose secret values a new revision starts with, or is "".
// An upgrade plans its promotion before the canary is installed, so the stable revision may be the new one.
func (s *Settings) secretsFrom(r Revision) string {
	for _, role := range []string{Stable, OldStable} {
		if other, found := s.WithRole(role); found && other.Name != r.Name {
			return cmp.Or(other.ReleaseName, istiodName(other.Name))
		}
	}
	return ""
}

// pilotKey spells a value of istiod's. From 1.24 a key works with or without "pilot.", and the one
// with it wins. Without, meshup's yields to either of the user's.
func pilotKey(key, version string) string {
	if versions.AtLeast(version, "1.24") {
		return key
	}
	return "pilot." + key
}

func refuseOverride(env *spec.Env, c component.Component, key, why string) {
	if _, at, set := kit.UserValue(c, key); set {
		env.Fail(problem.Problem{At: at, Object: "value " + key, Cause: fmt.Sprintf("is meshup's to set on %s: %s", c.Name, why), Next: "remove it"})
	}
}
