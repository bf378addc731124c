package istio

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/presets/spec"
)

const (
	namespacesName = "istio-namespaces"
	originalPrefix = "original/"
)

// original is how a namespace, or a waypoint, was labelled before a shift.
type original struct {
	Ref       object.Ref `json:"ref"`
	Injection string     `json:"injection,omitempty"`
	Revision  string     `json:"revision,omitempty"`
	// Repinned is the revision that a promotion moved a direct pin to.
	Repinned string `json:"repinned,omitempty"`
}

// recallOriginals reads them from what the preset remembered, by their objects' keys.
func recallOriginals(recalled map[string]string) map[string]original {
	originals := map[string]original{}
	for key, value := range recalled {
		var o original
		if strings.HasPrefix(key, originalPrefix) && json.Unmarshal([]byte(value), &o) == nil {
			originals[o.Ref.Key()] = o
		}
	}
	return originals
}

// namespaces puts namespaces in the mesh, points the shifted ones at the canary
// tag, and gives those that are no longer shifted their own labels back.
func (s *Settings) namespaces(ctx context.Context, env *spec.Env) []component.Component {
	c := env.Bare(namespacesName, "inject", tagName(s.Tags.Stable))
	if s.tagsDefault(ctx, env) {
		c.Needs = append(c.Needs, tagName(defaultName))
	}
	if len(s.Shifted) > 0 {
		c.Needs = append(c.Needs, tagName(s.Tags.Canary))
	}
	known, _ := env.Inventory.Entry(namespacesName)
	for i, name := range s.Inject {
		marked := slices.ContainsFunc(known.Namespaces, func(n component.Namespace) bool { return n.Name == name && len(n.Labels) > 0 })
		c.Namespaces = append(c.Namespaces, s.injected(ctx, env, i, marked))
	}

	originals := recallOriginals(env.Recall())
	for i, name := range s.Shifted {
		for _, live := range s.followers(ctx, env, i, name) {
			ref := object.RefOf(live)
			o, remembered := originals[ref.Key()]
			if !remembered || object.Label(live, revLabel) != s.Tags.Canary {
				o = original{Ref: ref, Injection: object.Label(live, injectionLabel), Revision: object.Label(live, revLabel)}
			}
			delete(originals, ref.Key())
			remember(env, o)
			c.Relabels = append(c.Relabels, relabel(ref, "", s.Tags.Canary))
		}
	}

	for _, key := range slices.Sorted(maps.Keys(originals)) {
		c.Relabels = append(c.Relabels, s.restore(ctx, env, originals[key])...)
	}
	if len(c.Namespaces)+len(c.Relabels)+len(known.Namespaces) == 0 {
		return nil
	}
	return []component.Component{c}
}

// injected leaves alone the labels of a namespace whose owner has already put it in the mesh.
func (s *Settings) injected(ctx context.Context, env *spec.Env, index int, marked bool) component.Namespace {
	namespace := s.join(s.Inject[index])
	namespace.Users = true
	live := env.Get(ctx, object.Namespace(namespace.Name))
	if live == nil {
		return namespace
	}
	injection := object.Label(live, injectionLabel)
	switch {
	case s.Mode == ambient:
	case injection != "" && injection != "enabled":
		env.Refuse("inject."+strconv.Itoa(index),
			"namespace "+namespace.Name+" has the label "+injectionLabel+"="+injection+", which keeps it out of the mesh",
			"remove that label, or the namespace from this list")
	case !marked && injection+object.Label(live, revLabel) != "":
		namespace.Labels = nil
	}
	return namespace
}

// followers returns what has to be labelled for a namespace to follow the canary. An ambient
// namespace itself is not: the label would start injecting sidecars. Its waypoints are.
func (s *Settings) followers(ctx context.Context, env *spec.Env, index int, name string) []object.Object {
	live := env.Get(ctx, object.Namespace(name))
	if live == nil {
		if s.Mode != ambient && slices.Contains(s.Inject, name) {
			created := object.New(object.Namespace(name), nil)
			object.SetLabel(created, revLabel, s.Tags.Stable)
			return []object.Object{created}
		}
		return nil
	}

	injection := object.Label(live, injectionLabel)
	switch {
	case injection == "enabled", injection == "" && object.Label(live, revLabel) != "":
		return append(s.gatewaysToShift(ctx, env, name), live)
	case object.Label(live, dataplaneLabel) == ambient || s.Mode == ambient && slices.Contains(s.Inject, name):
		return slices.DeleteFunc(istioGateways(ctx, env, name), func(gateway object.Object) bool { return classOf(gateway) != "istio-waypoint" })
	case injection == "" && slices.Contains(s.Inject, name):
		object.SetLabel(live, revLabel, s.Tags.Stable)
		return []object.Object{live}
	}

	env.Refuse("shifted."+strconv.Itoa(index),
		"namespace "+name+" is not in the mesh, so there is nothing to shift",
		"add it to istio.inject first, or leave it out")
	return nil
}

// restore undoes a shift, unless the owner has relabelled since. One who pinned
// a revision by name gets the promoted revision by name, and the old one after a rollback.
func (s *Settings) restore(ctx context.Context, env *spec.Env, o original) []component.Relabel {
	live := env.Get(ctx, o.Ref)
	if live == nil {
		return nil
	}
	now := object.Label(live, revLabel)
	if now != s.Tags.Canary && (o.Repinned == "" || now != o.Repinned) {
		return nil
	}

	wanted := o.Revision
	stable := s.stable()
	if old, promoted := s.WithRole(OldStable); promoted && old.Name == o.Revision && o.Injection == "" {
		o.Repinned, wanted = stable.Name, stable.Name
	} else if o.Repinned == stable.Name {
		return nil // the old revision is retired, and the pin stays where it was moved
	}

	if o.Ref.Kind == "Gateway" && followsDefault(wanted) && s.mayShareDefault(env) {
		wanted = s.Tags.Stable
	}
	remember(env, o)
	return []component.Relabel{relabel(o.Ref, o.Injection, wanted)}
}

func remember(env *spec.Env, o original) {
	data, _ := json.Marshal(o)
	env.Remember(originalPrefix+o.Ref.String(), string(data))
}

// relabel sets both labels in one write, so no pod is created between two states.
func relabel(ref object.Ref, injection, revision string) component.Relabel {
	return component.Relabel{Ref: ref, Labels: map[string]string{injectionLabel: injection, revLabel: revision}}
}

func (s *Settings) join(namespace string) component.Namespace {
	if s.Mode == ambient {
		return component.Namespace{Name: namespace, Labels: map[string]string{dataplaneLabel: ambient}}
	}
	return component.Namespace{Name: namespace, Labels: map[string]string{revLabel: s.Tags.Stable}}
}
