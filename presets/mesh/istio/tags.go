package istio

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/patch"
	"meshup/engine/problem"
	"meshup/engine/values"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// tags gives each tag a release of its own. Its webhook then keeps one name and
// one owner, so a move is a single write: there are never zero or two injectors.
func (s *Settings) tags(ctx context.Context, env *spec.Env, istiods map[string]component.Component, nodeAgents []string) []component.Component {
	stable := s.stable()
	var tags []component.Component
	add := func(tag string, r Revision) *component.Component {
		tags = append(tags, s.tag(env, tag, r, istiods[r.Name], nodeAgents))
		return &tags[len(tags)-1]
	}
	add(s.Tags.Stable, stable).Notes = []string{s.howToMesh()}
	if s.tagsDefault(ctx, env) {
		add(defaultName, stable).Release.Rename = s.inheritedInjector(ctx, env)
	}

	for _, r := range s.Active() {
		for _, tag := range r.Tags {
			add(tag, r).Release.Rewindable = true
		}
	}
	for _, role := range []string{Stable, Canary, OldStable} {
		env.Remember("role/"+role, s.Tags.Of(role))
	}

	for _, role := range []string{Canary, OldStable} {
		tag := s.Tags.Of(role)
		r, ok := s.WithRole(role)
		if !ok && outlivesRole(ctx, env, tag, role) {
			r, ok = stable, true
		}
		if ok {
			add(tag, r).Release.Rewindable = true
		}
	}
	return tags
}

// outlivesRole keeps a tag while something names it, or those pods would start unmeshed. In a retirement it goes with its revision, or not at all.
func outlivesRole(ctx context.Context, env *spec.Env, tag, role string) bool {
	_, installed := env.Inventory.Entry(tagName(tag))
	if !installed || env.Phase == (spec.PhaseID{Command: spec.CanaryRetire, Name: role}) {
		return false
	}
	return len(referrers(ctx, env, tag)) > 0
}

// ownInjector is the name of a revision's own webhook, before its suffix.
const ownInjector = "istio-sidecar-injector"

// tagsDefault reports whether there is a tag default. An istiod without a revision serves
// the same selectors itself, and needs none until another revision has been stable.
func (s *Settings) tagsDefault(ctx context.Context, env *spec.Env) bool {
	stable := s.stable()
	_, installed := env.Inventory.Entry(tagName(defaultName))
	return installed || stable.Name != defaultName || env.Get(ctx, s.defaultTagRef()) != nil
}

func (s *Settings) defaultTagRef() object.Ref {
	return injectorRef("istio-revision-tag-"+defaultName, s.Namespace)
}

// inheritedInjector has the tag default take over the webhook of an istiod without a revision, under
// that webhook's name. With one of its own it would inject beside the other, or leave a gap after it.
func (s *Settings) inheritedInjector(ctx context.Context, env *spec.Env) map[string]string {
	usual := s.defaultTagRef()
	inherited := injectorRef(ownInjector, s.Namespace)
	if env.Get(ctx, inherited) == nil || env.Get(ctx, usual) != nil {
		return nil
	}
	return map[string]string{usual.Name: inherited.Name}
}

func (s *Settings) howToMesh() string {
	if s.Mode == ambient {
		return "Mesh a namespace: kubectl label namespace NAME " + dataplaneLabel + "=ambient"
	}
	return "Mesh a namespace: kubectl label namespace NAME " + revLabel + "=" + s.Tags.Stable + ", then meshup restart NAME"
}

func (s *Settings) tag(env *spec.Env, tag string, r Revision, istiod component.Component, nodeAgents []string) component.Component {
	c := env.Bare(tagName(tag), r.path(), append([]string{istiod.Name}, nodeAgents...)...)
	layers := slices.DeleteFunc(slices.Clone(istiod.Release.Values), func(l values.Layer) bool { return l.SecretPath != "" })
	c.Release = &component.Release{
		Name: c.Name, Namespace: s.Namespace, Chart: istiod.Release.Chart, Only: map[string]string{tagLabel: tag},
		Values: append(layers, values.Layer{Origin: values.FromMeshup, Values: map[string]any{"revisionTags": []string{tag}}}),
	}
	c.Version = istiod.Version
	c.Timeout = istiod.Timeout
	c.NotDrift = setByIstiod
	c.Transform = patch.Transform{Labels: env.Stack.Labels}
	c.Late = copyCABundle(injectorRef(suffixed(ownInjector, r.Name), s.Namespace), s.validatorRef(r.Name))
	c.Probes = []component.Probe{kit.InjectionProbe("tag "+tag+" to inject", map[string]string{revLabel: tag, injectLabel: "true"}, nil)}
	return c
}

// copyCABundle gives a tag its revision's CA at once: with an empty one, pods would be refused until istiod filled it in.
// The validator has the same, for a revision that has handed its injector to a tag.
func copyCABundle(injector, validator object.Ref) func(context.Context, kube.Reader, []object.Object) error {
	return func(ctx context.Context, cluster kube.Reader, objects []object.Object) error {
		live, err := cluster.Get(ctx, injector)
		if live == nil && err == nil {
			live, err = cluster.Get(ctx, validator)
		}
		if err != nil {
			return err
		}
		var bundle string
		if live != nil {
			for _, hook := range object.Maps(live.Object, "webhooks") {
				bundle = object.Text(hook, "clientConfig", "caBundle")
			}
		}
		if bundle == "" {
			return problem.Problem{
				Object: injector.String(),
				Cause:  "is missing or has no caBundle, so no tag can point to its revision",
				Next:   "check istiod's log, then run the same command again",
			}
		}
		for _, o := range objects {
			for _, hook := range object.Maps(o.Object, "webhooks") {
				object.Ensure(hook, "clientConfig")["caBundle"] = bundle
			}
		}
		return nil
	}
}

func (s *Settings) validatorRef(revision string) object.Ref {
	name := suffixed("istio-validator", revision) + "-" + s.Namespace
	return object.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: diff.ValidatingWebhooks, Name: name}
}

func injectorRef(name, namespace string) object.Ref {
	if namespace != usualNamespace {
		name += "-" + namespace
	}
	return object.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: diff.MutatingWebhooks, Name: name}
}
