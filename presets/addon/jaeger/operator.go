package jaeger

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/versions"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

func instanceRef(namespace, name string) object.Ref {
	return object.Ref{APIVersion: "jaegertracing.io/v1", Kind: "Jaeger", Namespace: namespace, Name: name}
}

func operator(env *spec.Env, placed spec.Placed, needs []string) component.Component {
	// The operator lists cluster-wide kinds as it starts.
	c := env.Component(placed, spec.Values{}.Set("rbac.clusterRole", true), slices.Concat(needs, env.Offers.CertManager.Needs)...)
	c.Ready = []component.Condition{{Kind: "Certificate", Type: "Ready"}}
	c.Probes = []component.Probe{{Waiting: "the operator's webhook to answer", Object: object.New(instanceRef(placed.Namespace, "meshup-probe"), nil)}}
	return c
}

func (s *Settings) instance(env *spec.Env, placed spec.Placed, namespace component.Namespace) component.Component {
	image := s.Image
	runs := cmp.Or(s.Image, "docker.io/jaegertracing/all-in-one:"+jaegerVersion(placed.Version))
	if env.Stack.ImageRegistry != "" {
		image = runs
	}
	// The stack's labels stay out of the spec, since the operator copies those into its selectors.
	own := spec.Values{}.Set("strategy", "allinone").Set("ingress.enabled", false).
		Set("storage.type", "memory").Set("storage.options.memory.max-traces", 50000).
		Set("allInOne.image", env.Stack.Image(image)).Set("affinity", withSelector(s.Affinity, env.Stack.NodeSelector)).
		Set("tolerations", env.Stack.PodTolerations()).Set("imagePullSecrets", env.Stack.PullSecrets()).
		Set("annotations", namespace.Annotations) // the operator opts its pods out of a mesh unless they say otherwise
	c := env.Objects(name, "spec", placed.Namespace, []object.Object{kit.Resource(instanceRef(placed.Namespace, name), own, s.Spec)}, operatorName)
	c.Timeout, c.Images = s.Timeout, []string{runs}
	c.Ready = []component.Condition{{Kind: "Jaeger", Field: []string{"status", "phase"}, Value: "Running"}}
	return c
}

// jaegerVersion is the Jaeger that goes with a version of the operator's chart.
func jaegerVersion(chart string) string {
	if versions.AtLeast(chart, "2.57") {
		return "1.61.0"
	}
	return "1" + strings.TrimPrefix(versions.Minor(chart), "2") + ".0"
}

// withSelector adds a node selector to an affinity, since a Jaeger resource has none.
// Terms are alternatives, so each must hold it.
func withSelector(affinity map[string]any, selector map[string]string) map[string]any {
	if len(selector) == 0 {
		return affinity
	}
	affinity = object.Plain(affinity)
	required := object.Ensure(affinity, "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
	if len(object.Maps(required, "nodeSelectorTerms")) == 0 {
		required["nodeSelectorTerms"] = []any{map[string]any{}}
	}
	for _, term := range object.Maps(required, "nodeSelectorTerms") {
		expressions, _ := term["matchExpressions"].([]any)
		for _, label := range slices.Sorted(maps.Keys(selector)) {
			expressions = append(expressions, map[string]any{"key": label, "operator": "In", "values": []any{selector[label]}})
		}
		term["matchExpressions"] = expressions
	}
	return affinity
}
