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
	return slices.Concat(missingInjector(live),
		idleMarks(watch.ByName(spec.Watched[*corev1.Namespace](live, watch.Namespaces, ""))),
		extensionSkew(p.plane["identity"], watch.ByName(spec.Watched[*appsv1.Deployment](live, watch.Deployments, ""))))
}

func missingInjector(live *spec.Live) problem.List {
	if spec.WatchedOne[*admissionv1.MutatingWebhookConfiguration](live, injectorRef) != nil || live.Behind || live.Blind {
		return nil
	}
	return problem.List{{Object: injectorRef.String(), Cause: "is missing, so new pods silently get no proxy", Next: "run `meshup apply`, which restores it"}}
}

func idleMarks(namespaces []*corev1.Namespace) (problems problem.List) {
	for _, namespace := range namespaces {
		finding := problem.Problem{Warning: true, Object: "Namespace " + namespace.Name}
		annotated := injects(namespace.Annotations[injectAnnotation])
		switch {
		case !annotated && injects(namespace.Labels[injectAnnotation]):
			finding.Cause = "has " + injectAnnotation + " as a label, and Linkerd reads only the annotation"
			finding.Next = "add it to linkerd.inject, or annotate it"
		case annotated && hiddenFromInjector(namespace):
			finding.Cause, finding.Next = "asks for proxies, but the injector is never called for it",
				"remove the annotation "+injectAnnotation+", or the label "+webhooksLabel
		default:
			continue
		}
		problems = append(problems, finding)
	}
	return problems
}

func extensionSkew(identity *appsv1.Deployment, deployments []*appsv1.Deployment) (problems problem.List) {
	if identity == nil {
		return nil
	}

	planeVersion := identity.Labels[versionLabel]
	for _, d := range deployments {
		extension, version := d.Labels[extensionLabel], d.Labels[versionLabel]
		if extension != "" && version != "" && version != planeVersion {
			problems = append(problems, problem.Problem{
				Warning: true, Object: "extension " + extension, Cause: fmt.Sprintf("is at %s, and the control plane at %s", version, planeVersion),
				Next: "run `meshup apply` with it under linkerd.extensions, and no version of its own",
			})
		}
	}
	return problems.Unique()
}
