package linkerd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

const (
	haValues = "values-ha.yaml"
	images   = "cr.l5d.io/linkerd/"
)

// Offer implements spec.Preset.
func (s *Settings) Offer(ctx context.Context, env *spec.Env) {
	s.plane = env.PlaceAddon(ctx, controlPlaneName, controlPlaneName, &s.Chart)
	s.check(env)
	if env.Problems.Err() != nil {
		return
	}
	s.checkOtherMeshes(ctx, env)
	s.checkSkew(ctx, env)
	env.Offers.Mesh = &spec.MeshOffer{
		Name: spec.Linkerd, Namespace: s.plane.Namespace, Version: s.plane.Version, Needs: []string{controlPlaneName},
		Inject: s.Inject, OptOut: map[string]string{injectAnnotation: "disabled"},
		Join: join, Monitors: monitors(s.plane.Namespace), Panels: panels,
	}
}

// Components implements spec.Preset.
func (s *Settings) Components(ctx context.Context, env *spec.Env) []component.Component {
	components, needs := []component.Component{s.crds(ctx, env)}, []string{crdsName}
	certs := s.readCerts(ctx, env, s.plane)
	// The policy controller looks for the Gateway API only as it starts.
	if api, ours := gatewayapi.Component(ctx, env, s.gatewayAPI(ctx, env)); ours {
		if certs.installed != nil && !env.Serves(gatewayapi.Group, "HTTPRoute") {
			api.Notes = []string{fmt.Sprintf("Linkerd sees the Gateway API once it restarts: kubectl -n %s rollout restart deployment/linkerd-destination",
				s.plane.Namespace)}
		}
		components = append(components, api)
		needs = append(needs, api.Name)
	}
	if s.CNI.Present() {
		components = append(components, s.cni(ctx, env))
		needs = append(needs, cniName)
	}
	certs.keepIdentity(ctx)

	components = append(components, s.controlPlane(ctx, env, certs, needs)...)
	components = append(components, s.extensions(ctx, env, certs.mode)...)
	return append(components, s.namespaces(ctx, env)...)
}

// place puts one of the other charts at the control plane's version.
func (s *Settings) place(ctx context.Context, env *spec.Env, name, path string, block *spec.Chart) spec.Placed {
	release := spec.Release{Name: name, Listing: name, Blocks: []spec.Block{{Path: path, Chart: block}}, Version: s.plane.Version, Repo: s.Repo}
	if name == crdsName {
		release.Namespace = s.plane.Namespace
	}
	placed := env.Place(ctx, release)
	if placed.Version != s.plane.Version && placed.Chart.Path == "" {
		env.Warn(path+".version", "differs from the control plane's, "+s.plane.Version, "remove this key, so that it follows linkerd.version")
	}
	return placed
}

func (s *Settings) crds(ctx context.Context, env *spec.Env) component.Component {
	return env.Component(s.place(ctx, env, crdsName, "crds", s.CRDs), spec.Values{}.Set("installGatewayAPI", false))
}

func (s *Settings) cni(ctx context.Context, env *spec.Env) component.Component {
	placed := s.place(ctx, env, cniName, "cni", s.CNI)
	folders := env.Stack.CNIFolders()
	own := spec.Values{}.Set("destCNIBinDir", folders.Bin).Set("destCNINetDir", folders.Config).Set("priorityClassName", s.PriorityClassName)
	if env.Stack.Platform == "openshift" {
		own.Set("privileged", true) // SELinux keeps any other container out of those folders
	}
	own.Set("nodeAffinity", env.OffVirtualNodes(ctx, placed, "nodeAffinity"))
	c := env.Component(placed, own, crdsName)
	marks := map[string]string{"linkerd.io/cni-resource": "true", webhooksLabel: "disabled"}
	c.Namespaces = []component.Namespace{labelled(ctx, env, placed.Namespace, "privileged", marks)}
	c.Objects = s.criticalQuota(env, placed.Namespace)
	return c
}

// criticalQuota lets a namespace use a system PriorityClass on GKE, which admits such pods only under a quota.
func (s *Settings) criticalQuota(env *spec.Env, namespace string) []object.Object {
	if env.Stack.Platform != "gke" || !strings.HasPrefix(s.PriorityClassName, "system-") {
		return nil
	}
	scope := map[string]any{"scopeName": "PriorityClass", "operator": "In", "values": []string{s.PriorityClassName}}
	quota := object.Ref{APIVersion: "v1", Kind: "ResourceQuota", Namespace: namespace, Name: "linkerd-critical-pods"}
	return []object.Object{object.New(quota, map[string]any{
		"spec": map[string]any{"hard": map[string]string{"pods": "15k"}, "scopeSelector": map[string]any{"matchExpressions": []any{scope}}},
	})}
}

func (s *Settings) controlPlane(ctx context.Context, env *spec.Env, certs *releaseCerts, needs []string) []component.Component {
	certs.keepWebhooks(ctx)
	own := certs.own.Set("disableHeartBeat", true).Set("priorityClassName", s.PriorityClassName)
	own.Set("clusterNetworks", s.clusterNetworks(ctx, env, certs.chosen))
	if s.CNI.Present() {
		own.Set("cniEnabled", true)
	}
	if env.Stack.ImageRegistry != "" { // the injector reads these, so changing the rendered pods is not enough
		own.Set("proxy.image.name", env.Stack.Image(images+"proxy")).Set("debugContainer.image.name", env.Stack.Image(images+"debug"))
		if !versions.AtLeast(s.plane.Version, firstWithoutInitImage) {
			own.Set("proxyInit.image.name", env.Stack.Image(images+"proxy-init"))
		}
	}
	s.tracing(env, own)

	identity := env.Bare(identityName, "identity")
	namespace := labelled(ctx, env, s.plane.Namespace, s.podSecurity(), map[string]string{
		"linkerd.io/is-control-plane": "true", meshedLabel: s.plane.Namespace, webhooksLabel: "disabled",
	})
	namespace.Annotations = map[string]string{injectAnnotation: "disabled"}
	identity.Namespaces = []component.Namespace{namespace}
	identity.Objects = slices.Concat(certs.secrets, s.criticalQuota(env, namespace.Name))
	identity.Replaces = certs.unneeded(certsName)
	before := append([]component.Component{identity}, certs.requested(certsName, "identity", identityName)...)

	c := certs.build(s.plane, append(needs, before[len(before)-1].Name)...)
	c.Probes = []component.Probe{kit.InjectionProbe("the proxy injector to answer", nil, map[string]string{injectAnnotation: "enabled"})}
	c.Notes = []string{"Mesh a namespace: kubectl annotate namespace NAME " + injectAnnotation + "=enabled, then meshup restart NAME"}
	if s.HA {
		c.Release.ChartValues = []string{haValues}
	}
	return append(before, c)
}

func (s *Settings) tracing(env *spec.Env, own spec.Values) {
	collector := env.Offers.Tracing
	switch {
	case collector == nil:
	case versions.AtLeast(s.plane.Version, firstBuiltInTracing):
		own.Set("proxy.tracing.enabled", true).Set("proxy.tracing.collector.endpoint", endpoint(collector)).
			Set("proxy.tracing.collector.meshIdentity", map[string]string{"serviceAccountName": collector.ServiceAccount, "namespace": collector.Namespace})
	case !s.Extensions.Jaeger.Present():
		env.Warn("extensions",
			"Linkerd "+s.plane.Version+" sends no traces to Jaeger without its jaeger extension",
			"add `jaeger: {}` under linkerd.extensions")
	}
}

func endpoint(collector *spec.TracingOffer) string {
	return fmt.Sprintf("%s:%d", collector.Host, collector.Port)
}
