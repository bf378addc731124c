package istio

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// CheckDiscovery refuses to leave a namespace of the mesh where its istiod does not watch it.
const CheckDiscovery problem.Check = "discovery"

// discovery is the part of a mesh config that says which namespaces istiod watches. With no selector it watches all.
type discovery struct {
	Selectors []metav1.LabelSelector `json:"discoverySelectors"`
}

func (d discovery) watches(namespaceLabels map[string]string) bool {
	return len(d.Selectors) == 0 || slices.ContainsFunc(d.Selectors, func(s metav1.LabelSelector) bool { return object.Selects(&s, namespaceLabels) })
}

func parseDiscovery(meshConfig []byte) (d discovery) {
	_ = yaml.Unmarshal(meshConfig, &d) // a mesh config of the wrong form is a problem of its own
	return d
}

const undiscovered = "its pods would get no root certificate and no configuration, and could not start"

// checkDiscovery holds the labels that namespaces are to have against the selectors of the revision that each will follow.
func (s *Settings) checkDiscovery(ctx context.Context, env *spec.Env, istiods map[string]component.Component, marks []component.Component) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Inject, s.Shifted, s.gatewayNamespaces())))) {
		role := Stable
		if slices.Contains(s.Shifted, name) {
			role = Canary
		} else if env.Phase.Command != spec.Apply {
			continue // a step does not change its labels, and must not be held up by them
		}
		revision, _ := s.WithRole(role)
		selectors, at, set := kit.UserValue(istiods[revision.Name], "meshConfig.discoverySelectors")
		if !set {
			continue
		}
		written, _ := yaml.Marshal(map[string]any{"discoverySelectors": selectors})
		if !parseDiscovery(written).watches(labelsAfter(ctx, env, name, marks)) {
			env.Fail(problem.Problem{
				At: at, Object: "Namespace " + name, Check: CheckDiscovery,
				Cause: fmt.Sprintf("would match none of the discoverySelectors of %s: %s", revision.Name, undiscovered),
				Next:  "select it by a label that a shift leaves alone, which is any but " + injectionLabel + " and " + revLabel,
			})
		}
	}
}

// labelsAfter returns a namespace's labels as these components leave them.
func labelsAfter(ctx context.Context, env *spec.Env, name string, marks []component.Component) map[string]string {
	after := map[string]string{corev1.LabelMetadataName: name}
	if live := env.Get(ctx, object.Namespace(name)); live != nil {
		maps.Copy(after, live.GetLabels())
	}
	for _, c := range marks {
		for _, namespace := range c.Namespaces {
			if namespace.Name == name {
				maps.Copy(after, namespace.Labels)
			}
		}
		for _, change := range c.Relabels {
			if change.Ref == object.Namespace(name) {
				maps.Copy(after, change.Labels)
			}
		}
	}
	maps.DeleteFunc(after, func(key, value string) bool { return value == "" && (key == injectionLabel || key == revLabel) })
	return after
}

// undiscoveredNamespaces finds those that ask for proxies from an istiod that does not watch them.
func (p *proxies) undiscoveredNamespaces() (problems problem.List) {
	for _, namespace := range watch.ByName(spec.Watched[*corev1.Namespace](p.live, watch.Namespaces, "")) {
		follows := p.Follows(namespace)
		if follows == ambient {
			follows = defaultName
		}
		istiod := p.istiods[p.resolve(follows)]
		if istiod == nil || namespace.Name == istiod.Namespace {
			continue
		}
		ref := object.ConfigMap(istiod.Namespace, suffixed("istio", p.resolve(follows)))
		config := spec.WatchedOne[*corev1.ConfigMap](p.live, ref)
		if config == nil {
			continue
		}
		settings := watch.Parsed(p.live.Hub, ref, config, func(c *corev1.ConfigMap) discovery { return parseDiscovery([]byte(c.Data["mesh"])) })
		if !settings.watches(namespace.Labels) {
			problems = append(problems, problem.Problem{
				Object: "Namespace " + namespace.Name, Cause: "is in the mesh, but matches none of the discoverySelectors of " + istiod.Name,
				Next: "give it a label that they select; until then its new pods cannot start",
			})
		}
	}
	return problems
}
