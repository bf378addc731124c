package istio

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

// An istiod deploys a Gateway API gateway or waypoint that names none of the revisions if any of these holds: it has the tag
// default; its own name is default; or the default validator names it, and no webhook is called istio-revision-tag-default.
// Two that both claim one rewrite its Deployment in turn, without end. A gateway that names the stable tag has only one owner.

const gatewayLabelsName = "istio-gateway-labels"

const usualNamespace = "istio-system"

func followsDefault(label string) bool { return label == "" || label == defaultName }

// hasDefaultIstiod reports whether there is, or is to be, an istiod without a revision.
func (s *Settings) hasDefaultIstiod(env *spec.Env) bool {
	_, installed := env.Inventory.Entry(istiodName(defaultName))
	return installed || slices.ContainsFunc(s.Active(), func(r Revision) bool { return r.Name == defaultName })
}

// mayShareDefault reports whether a move of the stable tag could leave two istiods claiming what names no revision.
func (s *Settings) mayShareDefault(env *spec.Env) bool {
	return s.hasDefaultIstiod(env) || s.Namespace != usualNamespace
}

// sharesDefault reports whether this config would.
func (s *Settings) sharesDefault(ctx context.Context, env *spec.Env) bool {
	if !s.mayShareDefault(env) {
		return false
	}
	stable := s.stable()
	serving := s.servingRevision(ctx, env)
	besideDefault := s.hasDefaultIstiod(env) && stable.Name != defaultName
	return serving != "" && (besideDefault || serving != stable.Name)
}

// servingRevision is the one that the stable tag points to now, or "".
func (s *Settings) servingRevision(ctx context.Context, env *spec.Env) string {
	if _, installed := env.Inventory.Entry(tagName(s.Tags.Stable)); !installed {
		return ""
	}
	tag := env.Get(ctx, injectorRef("istio-revision-tag-"+s.Tags.Stable, s.Namespace))
	if tag == nil {
		return ""
	}
	return object.Label(tag, revLabel)
}

// gatewayLabels returns the component that gives such gateways the stable tag, ahead of every move. It is empty when none needs it.
func (s *Settings) gatewayLabels(ctx context.Context, env *spec.Env) []component.Component {
	if !s.sharesDefault(ctx, env) {
		return nil
	}
	c := env.Bare(gatewayLabelsName, "revisions")
	for _, gateway := range istioGateways(ctx, env, "") {
		follows := object.Label(gateway, revLabel)
		if namespace := env.Get(ctx, object.Namespace(gateway.GetNamespace())); namespace != nil {
			follows = cmp.Or(follows, object.Label(namespace, revLabel))
		}
		if followsDefault(follows) {
			c.Relabels = append(c.Relabels, component.Relabel{Ref: object.RefOf(gateway), Labels: map[string]string{revLabel: s.Tags.Stable}})
		}
	}
	if len(c.Relabels) == 0 {
		return nil
	}
	return []component.Component{c}
}

// gatewaysToShift lists the gateways of a shifted namespace that need a label of their own: they
// follow the namespace's for now, but would name no revision once it has its own labels back.
func (s *Settings) gatewaysToShift(ctx context.Context, env *spec.Env, namespace string) []object.Object {
	if !s.mayShareDefault(env) {
		return nil
	}
	originals := recallOriginals(env.Recall())
	return slices.DeleteFunc(istioGateways(ctx, env, namespace), func(gateway object.Object) bool {
		_, shifted := originals[object.RefOf(gateway).Key()]
		return !shifted && object.Label(gateway, revLabel) != ""
	})
}

func istioGateways(ctx context.Context, env *spec.Env, namespace string) []object.Object {
	return slices.DeleteFunc(env.Find(ctx, gatewayapi.Group+"/v1", "Gateway", namespace, ""), func(gateway object.Object) bool {
		return !strings.HasPrefix(classOf(gateway), "istio")
	})
}

func classOf(gateway object.Object) string {
	return object.Text(gateway.Object, "spec", "gatewayClassName")
}

// afterGatewayLabels has the components that move the default, which are base and the tags, wait for the gateways' labels.
func afterGatewayLabels(labels, components []component.Component) []component.Component {
	for i, c := range components {
		if len(labels) > 0 && (c.Name == baseName || strings.HasPrefix(c.Name, tagName(""))) {
			components[i].Needs = append(c.Needs, gatewayLabelsName)
		}
	}
	return slices.Concat(labels, components)
}
