package istio

import (
	"context"
	"slices"
	"strings"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/presets/spec"
)

const (
	mtlsName = "istio-mtls"
	strict   = "strict"
	// meshWidePolicy is the name that Istio's guides give it, so one that was made by hand is adopted.
	meshWidePolicy = "default"
	securityAPI    = "security.istio.io/v1"
)

// peerAuthentication returns the mesh-wide policy, if the file sets one.
func (s *Settings) peerAuthentication(ctx context.Context, env *spec.Env, istiod component.Component) []component.Component {
	if s.MTLS == "" {
		return nil
	}
	ref := object.Ref{
		APIVersion: securityAPI, Kind: "PeerAuthentication", Name: meshWidePolicy,
		Namespace: s.rootNamespaceOf(istiod),
	}
	if !versions.AtLeast(istiod.Version, "1.22") {
		ref.APIVersion = "security.istio.io/v1beta1"
	}
	if env.Phase.Command == spec.Apply {
		s.checkMTLS(ctx, env, ref.Namespace)
	}

	policy := object.New(ref, map[string]any{"spec": map[string]any{"mtls": map[string]string{"mode": strings.ToUpper(s.MTLS)}}})
	return []component.Component{env.Objects(mtlsName, "mtls", s.Namespace, []object.Object{policy}, env.Offers.Mesh.Needs...)}
}

// listAll is for a check that has not passed if it cannot see. Unlike env.Find, it fails without the right to list.
func listAll(ctx context.Context, env *spec.Env, apiVersion, kind, selector string) []object.Object {
	found, err := env.Reader().List(ctx, apiVersion, kind, "", selector)
	env.Fail(err)
	return found
}

func (s *Settings) checkMTLS(ctx context.Context, env *spec.Env, rootNamespace string) {
	modes := map[string]string{}
	for _, policy := range listAll(ctx, env, securityAPI, "PeerAuthentication", "") {
		if len(object.Map(policy.Object, "spec", "selector", "matchLabels")) > 0 {
			continue
		}
		modes[policy.GetNamespace()] = object.Text(policy.Object, "spec", "mtls", "mode")
		if policy.GetNamespace() == rootNamespace && policy.GetName() != meshWidePolicy {
			env.Refuse("mtls", object.RefOf(policy).String()+" is a mesh-wide policy too, and of two Istio follows only the older",
				"rename that one to "+meshWidePolicy+", which meshup takes over, or remove this key")
		}
	}
	if s.MTLS != strict || modes[rootNamespace] == "STRICT" {
		return
	}

	// Where no mesh runs yet, nothing is cut off until pods restart.
	_, live := env.Inventory.Entry(tagName(s.Tags.Stable))
	live = live || len(env.Find(ctx, "apps/v1", "Deployment", s.Namespace, mesh{}.Selector())) > 0
	for _, p := range s.readExposure(ctx, env, modes).cutOff() {
		p.At, p.Check, p.Warning = env.Doc.At(env.Path("mtls")), spec.CheckStrictMTLS, !live
		env.Fail(p)
	}
}

// readExposure takes the namespaces' own mTLS modes.
func (s *Settings) readExposure(ctx context.Context, env *spec.Env, modes map[string]string) exposure {
	e := exposure{meshed: slices.Clone(s.Inject), modes: modes}
	for _, namespace := range listAll(ctx, env, "v1", "Namespace", "") {
		name := namespace.GetName()
		follows := followedBy(namespace.GetLabels())
		if follows != "" && name != s.Namespace {
			e.meshed = append(e.meshed, name)
		}
		if s.Mode == ambient && follows != ambient && slices.Contains(s.Inject, name) {
			e.enrolling = append(e.enrolling, name)
		}
	}

	var err error
	e.pods, err = env.Reader().RunningPods(ctx, func(pod kube.Metadata) bool { return slices.Contains(e.meshed, pod.Namespace) })
	env.Fail(err)
	for _, kind := range []string{diff.MutatingWebhooks, diff.ValidatingWebhooks} {
		e.callers = append(e.callers, listAll(ctx, env, "admissionregistration.k8s.io/v1", kind, "")...)
	}
	e.callers = append(e.callers, listAll(ctx, env, "apiregistration.k8s.io/v1", "APIService", "")...)
	for _, kind := range []string{"ServiceMonitor", "PodMonitor"} {
		e.monitors = append(e.monitors, listAll(ctx, env, "monitoring.coreos.com/v1", kind, "")...)
	}
	return e
}

// sayWhatIsLeft lists, at the first install of a strict mesh, what production still needs that meshup does not do.
func (s *Settings) sayWhatIsLeft(ctx context.Context, env *spec.Env) {
	_, installed := env.Inventory.Entry(baseName)
	if installed || s.MTLS != strict || env.Phase.Command != spec.Apply {
		return
	}

	left := []string{"AuthorizationPolicies: until you write some, any meshed pod may call any other"}
	if s.CA == nil && env.Get(ctx, object.Secret(s.Namespace, caSecret)) == nil {
		left = append(left, "the root CA: istiod makes its own unless you set istio.ca now, since a running mesh cannot change it")
	}
	for _, g := range s.gateways() {
		switch {
		case g.kind == egress:
			left = append(left, g.component+": routes that send traffic through it, and NetworkPolicies that allow no other way out")
		case g.kind == internal && g.ServiceType == "" && privateAnnotations[env.Stack.Platform] == nil:
			left = append(left, g.component+": a private load balancer, since it is ClusterIP on this platform; DNS, TLS certificates and routes")
		default:
			left = append(left, g.component+": DNS, TLS certificates and routes")
		}
	}
	env.Fail(problem.Problem{
		Warning: true, Object: spec.Istio, Cause: "leaves these to you", Evidence: left,
		Next: "plain YAML under `releases` installs them with the rest",
	})
}
