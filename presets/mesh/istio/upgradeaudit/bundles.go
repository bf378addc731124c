package upgradeaudit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/versions"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/kit/precheck"
)

// bounded are the kinds that some istiod reads only from some bundles of the Gateway API.
var bounded = []precheck.Kind{
	{APIVersion: gatewayV1, Name: "GRPCRoute"}, {APIVersion: gatewayV1, Name: "TLSRoute"},
	{APIVersion: gatewayV1, Name: "TCPRoute"}, {APIVersion: gatewayV1, Name: "BackendTLSPolicy"},
}

func crdOf(kind precheck.Kind) object.Ref {
	plural := strings.ToLower(kind.Name) + "s"
	return object.CRD(strings.Replace(plural, "policys", "policies", 1) + "." + gatewayapi.Group)
}

// BoundedCRDs are the CRDs that an audit needs.
func BoundedCRDs() (refs []object.Ref) {
	for _, kind := range bounded {
		refs = append(refs, crdOf(kind))
	}
	return refs
}

// bundleIn returns the bundle that a CRD says it is from, and false if it is not among the objects.
func bundleIn(objects []object.Object, crd object.Ref) (string, bool) {
	at := slices.IndexFunc(objects, func(o object.Object) bool { return object.RefOf(o).Key() == crd.Key() })
	if at < 0 {
		return "", false
	}
	return object.Annotation(objects[at], gatewayapi.Group+"/bundle-version"), true
}

func (u Upgrade) boundOf(kind precheck.Kind, istio string) (bound precheck.Bound) {
	for _, candidate := range u.Bounds {
		if candidate.Kind == kind.Name && versions.AtLeast(istio, candidate.Since) {
			bound = candidate
		}
	}
	return bound
}

// reads follows istiod, which ignores a bounded kind whose CRD does not name its bundle.
func (u Upgrade) reads(istio string, kind precheck.Kind, bundle string) bool {
	bound := u.boundOf(kind, istio)
	if bound.Oldest == "" && bound.Newest == "" {
		return true
	}
	isNewEnough := bound.Oldest == "" || versions.AtLeast(bundle, bound.Oldest)
	isOldEnough := bound.Newest == "" || versions.AtLeast(bound.Newest, bundle)
	return bundle != "" && isNewEnough && isOldEnough
}

func (u Upgrade) describeBound(kind precheck.Kind, istio string) string {
	bound := u.boundOf(kind, istio)
	switch {
	case bound.Oldest != "":
		return fmt.Sprintf("Istio %s reads them from bundle v%s on", istio, bound.Oldest)
	case bound.Newest != "":
		return fmt.Sprintf("Istio %s reads them up to bundle v%s", istio, bound.Newest)
	}
	return "Istio " + istio + " reads them from any bundle"
}

// bundles finds the routes and policies of a kind that one of the two revisions would ignore, with only a line in its log.
func (u Upgrade) bundles() (problems problem.List) {
	for _, kind := range bounded {
		var names []string
		for _, o := range u.Objects[kind] {
			if !u.isForOthers(o) {
				names = append(names, object.RefOf(o).String())
			}
		}
		now, installed := bundleIn(u.Objects[CRDs], crdOf(kind))
		if len(names) == 0 || !installed {
			continue
		}
		written, _ := bundleIn(u.Written, crdOf(kind))
		then := cmp.Or(written, now)

		p := problem.Problem{
			Check: CheckBundle, Object: kind.Name + " objects",
			Evidence: append([]string{u.describeBound(kind, u.From), u.describeBound(kind, u.To)}, problem.Some(names)...),
			Next:     "move their traffic to a kind that both versions read, such as a VirtualService, until the upgrade is finished",
		}
		readNow := u.reads(u.From, kind, now)
		switch {
		case readNow && !u.reads(u.To, kind, then):
			p.Cause = fmt.Sprintf("would be ignored by Istio %s, since their CRD is from bundle %s", u.To, cmp.Or(then, "unknown"))
			if u.boundOf(kind, u.From).Newest == "" {
				p.Next = "first install a Gateway API bundle that both versions read"
			}
		case readNow && !u.reads(u.From, kind, then):
			p.Cause = fmt.Sprintf("would be ignored by the running Istio %s, as soon as this upgrade installs bundle %s", u.From, then)
		case !readNow && u.reads(u.To, kind, then):
			p.Cause = fmt.Sprintf("are ignored by Istio %s, and take effect on %s", u.From, u.To)
			p.Warning, p.Check, p.Next = true, "", "see that they are still wanted; a rollback drops them again"
		default:
			continue
		}
		problems = append(problems, p)
	}
	return problems
}

// isForOthers reports a route that is attached only to Gateways of another implementation.
func (u Upgrade) isForOthers(route object.Object) bool {
	parents := object.Maps(route.Object, "spec", "parentRefs")
	mayBeIstios := func(parent map[string]any) bool {
		if cmp.Or(object.Text(parent, "kind"), "Gateway") != "Gateway" {
			return true
		}
		gateway := u.find(gateways, cmp.Or(object.Text(parent, "namespace"), route.GetNamespace()), object.Text(parent, "name"))
		class := u.find(gatewayClasses, "", object.Text(gateway, "spec", "gatewayClassName"))
		return class == nil || strings.HasPrefix(object.Text(class, "spec", "controllerName"), "istio.io/")
	}
	return len(parents) > 0 && !slices.ContainsFunc(parents, mayBeIstios)
}

// find returns an object's fields, or nil.
func (u Upgrade) find(kind precheck.Kind, namespace, name string) map[string]any {
	for _, o := range u.Objects[kind] {
		if o.GetNamespace() == namespace && o.GetName() == name {
			return o.Object
		}
	}
	return nil
}
