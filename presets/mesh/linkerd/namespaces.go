package linkerd

import (
	"context"
	"slices"
	"strconv"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/record"
	"meshup/presets/spec"
)

// labelled returns one of Linkerd's namespaces. Only one that meshup creates is given a Pod Security level.
func labelled(ctx context.Context, env *spec.Env, name, level string, labels map[string]string) component.Namespace {
	live := env.Get(ctx, object.Namespace(name))
	madeByMeshup := live == nil || object.Annotation(live, record.CreatedAnnotation) != ""
	if madeByMeshup && name != "kube-system" {
		labels[spec.PodSecurityLabel] = level
	}
	return component.Namespace{Name: name, Labels: labels}
}

// podSecurity is the level that meshed pods need: without CNI, their init container changes iptables.
func (s *Settings) podSecurity() string {
	if s.CNI.Present() {
		return "restricted"
	}
	return "privileged"
}

func (s *Settings) forbidsProxies(env *spec.Env, namespace object.Object) bool {
	level := object.Label(namespace, spec.PodSecurityLabel)
	return level != "" && level != "privileged" && !s.CNI.Present() && env.Chosen(s.plane).Get("cniEnabled") != true
}

func join(namespace string) component.Namespace {
	return component.Namespace{Name: namespace, Annotations: map[string]string{injectAnnotation: "enabled"}}
}

// namespaces puts namespaces in the mesh. One whose owner has already done so keeps its own annotation.
func (s *Settings) namespaces(ctx context.Context, env *spec.Env) []component.Component {
	c := env.Bare(namespacesName, "inject", controlPlaneName)
	known, _ := env.Inventory.Entry(namespacesName)
	for i, name := range s.Inject {
		// The list stays as the file has it, so that a refusal names the right entry.
		repeated := slices.Index(s.Inject, name) < i
		if repeated || name == "" {
			continue
		}

		namespace := join(name)
		namespace.Users = true
		marked := slices.ContainsFunc(known.Namespaces, func(n component.Namespace) bool { return n.Name == name && len(n.Annotations) > 0 })
		live := env.Get(ctx, object.Namespace(name))
		switch {
		case live == nil:
		case object.Label(live, webhooksLabel) == "disabled":
			env.Refuse("inject."+strconv.Itoa(i), "namespace "+name+" has the label "+webhooksLabel+"=disabled, which keeps it out of the mesh",
				"remove that label, or the namespace from this list")
		case !marked && injects(object.Annotation(live, injectAnnotation)):
			namespace.Annotations = nil
		case s.forbidsProxies(env, live):
			level := object.Label(live, spec.PodSecurityLabel)
			env.Refuse("inject."+strconv.Itoa(i),
				"namespace "+name+" enforces Pod Security level "+level+", which would refuse every new pod for its proxy's init container",
				"add `cni: {}`, which needs no such container")
		}
		c.Namespaces = append(c.Namespaces, namespace)
	}

	if len(c.Namespaces)+len(known.Namespaces) == 0 {
		return nil
	}
	return []component.Component{c}
}
