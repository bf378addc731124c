package linkerd

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/diff"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

var injectorRef = object.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: diff.MutatingWebhooks, Name: "linkerd-proxy-injector-webhook-config"}

// findings reports the ways in which the mesh goes wrong without any pod looking ill.
func findings(live *spec.Live) problem.List {
	p := observe(live)
	if p == nil {
		return nil
	}
	return slices.Concat(p.missingInjector(), p.idleMarks(), p.extensionSkew())
}

func (p *proxies) missingInjector() problem.List {
	if spec.WatchedOne[*admissionv1.MutatingWebhookConfiguration](p.live, injectorRef) != nil || p.live.Behind || p.live.Blind {
		return nil
	}
	return problem.List{{Object: injectorRef.String(), Cause: "is missing, so new pods silently get no proxy", Next: "run `meshup apply`, which restores it"}}
}

func (p *proxies) idleMarks() (problems problem.List) {
	for _, namespace := range watch.ByName(spec.Watched[*corev1.Namespace](p.live, watch.Namespaces, "")) {
		finding := problem.Problem{Warning: true, Object: "Namespace " + namespace.Name}
		switch annotated := injects(namespace.Annotations[injectAnnotation]); {
		case !annotated && injects(namespace.Labels[injectAnnotation]):
			finding.Cause, finding.Next = "has "+injectAnnotation+" as a label, and Linkerd reads only the annotation", "add it to linkerd.inject, or annotate it"
		case annotated && shielded(namespace):
			finding.Cause, finding.Next = "asks for proxies, but the injector is never called for it", "remove the annotation "+injectAnnotation+", or the label "+webhooksLabel
		default:
			continue
		}
		problems = append(problems, finding)
	}
	return problems
}

func (p *proxies) extensionSkew() (problems problem.List) {
	const label = "app.kubernetes.io/version"
	identity := p.plane["identity"]
	for _, d := range watch.ByName(spec.Watched[*appsv1.Deployment](p.live, watch.Deployments, "")) {
		if extension, version := d.Labels[extensionLabel], d.Labels[label]; identity != nil && extension != "" && version != "" && version != identity.Labels[label] {
			problems = append(problems, problem.Problem{
				Warning: true, Object: "extension " + extension, Cause: fmt.Sprintf("is at %s, and the control plane at %s", version, identity.Labels[label]),
				Next: "run `meshup apply` with it under linkerd.extensions, and no version of its own",
			})
		}
	}
	return problems.Unique()
}
