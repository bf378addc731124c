package istio

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/diff"
	"meshup/engine/problem"
	"meshup/engine/watch"
	"meshup/presets/spec"
)

// findings reports the ways in which a mesh ends up inconsistent without any pod looking ill.
func findings(live *spec.Live) problem.List {
	p := observe(live)
	if len(p.istiods)+len(p.tags) == 0 {
		return nil
	}
	return slices.Concat(
		p.danglingTags(), p.danglingLabels(), p.danglingValidator(), p.doubleInjection(), p.agentSkew(),
		p.undiscoveredNamespaces(), p.contestedGateways(), p.idlePolicies(),
	)
}

func (p *proxies) danglingTags() (problems problem.List) {
	for _, tag := range slices.Sorted(maps.Keys(p.tags)) {
		if revision := p.tags[tag]; p.istiods[revision] == nil {
			problems = append(problems, problem.Problem{
				Object: "tag " + tag, Cause: fmt.Sprintf("points to revision %s, which has no istiod, so pods that follow it cannot be created", revision),
				Next: "run `meshup apply` to restore the revision or move the tag",
			})
		}
	}
	return problems
}

func (p *proxies) danglingLabels() (problems problem.List) {
	for _, namespace := range watch.ByName(spec.Watched[*corev1.Namespace](p.live, watch.Namespaces, "")) {
		subject, follows := "Namespace "+namespace.Name, p.Follows(namespace)
		_, both := namespace.Labels[injectionLabel]
		switch {
		case follows != "" && follows != ambient && p.resolve(follows) == "":
			known := slices.Concat(slices.Sorted(maps.Keys(p.tags)), slices.Sorted(maps.Keys(p.istiods)))
			problems = append(problems, problem.Problem{
				Object: subject, Cause: fmt.Sprintf("follows %q, which is no tag or revision, so its new pods silently get no proxy", follows),
				Next: "label it " + revLabel + " with one of: " + strings.Join(known, ", "),
			})
		case both && namespace.Labels[revLabel] != "":
			problems = append(problems, problem.Problem{
				Warning: true,
				Object:  subject,
				Cause:   "has both " + injectionLabel + " and " + revLabel + ", and Istio ignores the second",
				Next:    "remove one of the labels",
			})
		}
	}

	for _, d := range watch.ByName(spec.Watched[*appsv1.Deployment](p.live, watch.Deployments, "")) {
		template := &d.Spec.Template
		if name := template.Labels[revLabel]; name != "" && p.resolve(name) == "" && template.Labels[injectLabel] != "false" {
			problems = append(problems, problem.Problem{
				Object: "Deployment " + d.Namespace + "/" + d.Name, Cause: fmt.Sprintf("its pods ask for %q, which is no tag or revision", name),
				Next: "correct the label " + revLabel + " in its pod template",
			})
		}
	}
	return problems
}

func (p *proxies) danglingValidator() (problems problem.List) {
	kind := admissionv1.SchemeGroupVersion.WithKind(diff.ValidatingWebhooks)
	for _, validator := range spec.Watched[*admissionv1.ValidatingWebhookConfiguration](p.live, kind, "") {
		if revision := validator.Labels[revLabel]; validator.Name == "istiod-default-validator" && p.istiods[revision] == nil {
			problems = append(problems, problem.Problem{
				Object: diff.ValidatingWebhooks + " " + validator.Name,
				Cause:  fmt.Sprintf("points to revision %s, which has no istiod, so Istio config is refused or goes unchecked", revision),
				Next:   "run `meshup apply`, which points it at the stable revision",
			})
		}
	}
	return problems
}

// doubleInjection finds two webhooks that serve one name, such as the tag default beside an istiod without a revision.
func (p *proxies) doubleInjection() (problems problem.List) {
	servedBy := map[string]string{}
	for _, injector := range watch.ByName(p.injectors) {
		name := cmp.Or(injector.Labels[tagLabel], injector.Labels[revLabel])
		active := slices.ContainsFunc(injector.Webhooks, func(w admissionv1.MutatingWebhook) bool {
			return w.NamespaceSelector == nil || w.NamespaceSelector.MatchLabels[deactivatedLabel] == ""
		})
		if other := servedBy[name]; other != "" && active {
			problems = append(problems, problem.Problem{
				Object: diff.MutatingWebhooks + " " + injector.Name, Cause: fmt.Sprintf("serves %q, and so does %s: pods are injected twice", name, other),
				Next: "delete the one that no release owns",
			})
		} else if active {
			servedBy[name] = injector.Name
		}
	}
	return problems
}

func (p *proxies) agentSkew() (problems problem.List) {
	istiod := p.versions[p.resolve(defaultName)]
	for _, agent := range watch.ByName(spec.Watched[*appsv1.DaemonSet](p.live, watch.DaemonSets, "")) {
		isProxy := isZtunnel(agent.Spec.Template.Labels)
		if !isProxy && agent.Labels["k8s-app"] != "istio-cni-node" {
			continue
		}
		version := imageVersion(agent.Spec.Template.Spec.Containers[0].Image)
		if !supportsAgent(istiod, version, !isProxy) {
			problems = append(problems, problem.Problem{
				Warning: true, Object: "DaemonSet " + agent.Namespace + "/" + agent.Name,
				Cause: fmt.Sprintf("is at %s, which Istio does not support with istiod %s", version, istiod),
				Next:  "run `meshup apply`, which moves it to the stable revision's version",
			})
		}
	}
	return problems
}

// deactivatedLabel is what istioctl makes an injector select in order to turn it off.
const deactivatedLabel = "istio.io/deactivated"
