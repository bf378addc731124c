package istio

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/spec"
)

// guard refuses to remove a revision, a tag, a gateway or a node agent that is in use, and lists each user.
func guard(ctx context.Context, removal spec.Removal) (problems problem.List) {
	g := &removalGuard{Removal: removal}
	for _, entry := range removal.Going {
		var users []string
		next := "move what names it to another tag, or out of the mesh; then `meshup restart NAMESPACE...` moves the pods"
		tag, isTag := strings.CutPrefix(entry.Name, tagName(""))
		switch {
		case isTag:
			users = g.referrersOf(ctx, tag)
		case entry.Chart == "istiod":
			users = g.usersOfRevision(ctx, revisionOf(entry))
		case entry.Name == caName && removal.DeleteData && !removal.Goes(baseName):
			users = []string{"istiod would make a root of its own at its next start, which no running proxy trusts"}
			next = "leave out --delete-data, which leaves the Secret " + caSecret + " in use"
		case entry.Name == ztunnelName:
			users = g.ambientPods(ctx)
			next = "take the label " + dataplaneLabel + " off these pods or their namespaces: for those under istio.inject, empty that list and apply"
		case entry.Name == cniName && !removal.Goes(baseName): // with the whole mesh going, the revisions name these pods
			users = g.pods(ctx, mayAwaitCNI, awaitsCNI)
			next = "take `cni` out of the file, apply it without --prune, then restart these with `kubectl rollout restart`"
		}
		if len(users) > 0 {
			problems = append(problems, problem.Problem{
				Object: entry.Name, Cause: "is still in use", Evidence: users, Next: next,
			})
		}
	}

	for _, entry := range removal.Going {
		problems = append(problems, g.gatewayInUse(ctx, entry)...)
	}
	return append(problems, problem.From(g.err)...)
}

// ambientPods lists the pods that the node agent has enrolled, or is asked to.
func (g *removalGuard) ambientPods(ctx context.Context) []string {
	labelled := map[string]bool{}
	for _, namespace := range g.list(ctx, "v1", "Namespace", dataplaneLabel+"="+ambient) {
		labelled[namespace.GetName()] = true
	}
	enrolledOrAsked := func(pod kube.Metadata) bool {
		mode, decides := pod.Labels[dataplaneLabel]
		asked := mode == ambient || !decides && labelled[pod.Namespace]
		return pod.Annotations[redirectionAnnotation] == "enabled" || asked && pod.Annotations[statusAnnotation] == ""
	}
	return g.pods(ctx, enrolledOrAsked, func(pod *corev1.Pod) bool { return !pod.Spec.HostNetwork })
}

const redirectionAnnotation = "ambient.istio.io/redirection"

// mayAwaitCNI passes over sidecars that are known to set up their own redirection.
func mayAwaitCNI(pod kube.Metadata) bool {
	status := pod.Annotations[statusAnnotation]
	return status != "" && !strings.Contains(status, `"istio-init"`)
}

// awaitsCNI reports a sidecar that leaves its redirection to the node agent. Without that, its pod would not come back from a node's reboot.
func awaitsCNI(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == "istio-validation" })
}

func revisionOf(istiod record.Entry) string {
	if revision, named := strings.CutPrefix(istiod.Name, "istiod-"); named {
		return revision
	}
	return defaultName
}

type removalGuard struct {
	spec.Removal
	// referrers is nil until it is needed. It takes a list of every workload.
	referrers map[string][]object.Object
	err       error
}

func (g *removalGuard) list(ctx context.Context, apiVersion, kind, selector string) []object.Object {
	found, err := g.Cluster.List(ctx, apiVersion, kind, "", selector)
	g.err = cmp.Or(g.err, err)
	return found
}

// leaving reports whether the same plan takes the object, or its label, away.
func (g *removalGuard) leaving(o object.Object) bool {
	release, namespace := helm.Owner(o)
	if o.GetKind() == "Pod" {
		release = object.Label(o, "app.kubernetes.io/instance")
		namespace = o.GetNamespace()
	}
	// Older gateway charts do not name their release on their pods.
	unnamedGateway := release == "" && o.GetKind() == "Pod" && isGatewayPod(o.GetAnnotations())

	return slices.ContainsFunc(g.Inventory.Installed(), func(e record.Entry) bool {
		labelled := o.GetKind() == "Namespace" && slices.ContainsFunc(e.Namespaces, func(n component.Namespace) bool {
			return n.Name == o.GetName() && n.Labels[revLabel] != ""
		})
		inRelease := e.Release != "" && e.Namespace == namespace && (e.Release == release || unnamedGateway && e.Chart == "gateway")
		return g.Goes(e.Name) && (labelled || inRelease)
	})
}

func (g *removalGuard) referrersOf(ctx context.Context, name string) (users []string) {
	if g.referrers == nil {
		found, err := findReferrers(ctx, g.Cluster)
		g.referrers, g.err = found, cmp.Or(g.err, err)
	}
	for _, o := range g.referrers[name] {
		if !g.leaving(o) {
			users = append(users, fmt.Sprintf("%s names %s", object.RefOf(o), name))
		}
	}
	return users
}

// podsNamed is how many pods a refusal names.
const podsNamed = 10

// pods lists the pods that use something. Only those whose metadata says that they may are read in full, until there are enough to name.
func (g *removalGuard) pods(ctx context.Context, may func(kube.Metadata) bool, uses func(*corev1.Pod) bool) (users []string) {
	candidates, err := g.Cluster.RunningPods(ctx, may)
	g.err = cmp.Or(g.err, err)
	for i, candidate := range candidates {
		if len(users) == podsNamed {
			return append(users, fmt.Sprintf("and up to %d more", len(candidates)-i))
		}
		live, err := g.Cluster.Get(ctx, candidate.Ref)
		if err != nil {
			g.err = cmp.Or(g.err, err)
			return users
		}
		if live == nil || g.leaving(live) {
			continue
		}

		pod, err := object.As[corev1.Pod](live)
		g.err = cmp.Or(g.err, err)
		if err == nil && uses(pod) {
			users = append(users, candidate.String()+" runs on it")
		}
	}
	return users
}

func (g *removalGuard) usersOfRevision(ctx context.Context, revision string) []string {
	var users []string
	superseded := false // by a tag of the same name, which then serves those who name it
	for _, tag := range g.list(ctx, "admissionregistration.k8s.io/v1", diff.MutatingWebhooks, tagLabel) {
		name := object.Label(tag, tagLabel)
		moves := slices.ContainsFunc(g.Staying, func(c component.Component) bool {
			return c.Name == tagName(name) && !slices.Contains(c.Needs, istiodName(revision))
		})
		if object.Label(tag, revLabel) == revision && !g.Goes(tagName(name)) && !moves {
			users = append(users, "tag "+name+" points to it")
		}
		superseded = superseded || name == revision && !g.Goes(tagName(name))
	}
	if !superseded {
		users = append(users, g.referrersOf(ctx, revision)...)
	}
	mayRun := func(pod kube.Metadata) bool { return injectedBy(pod.Annotations) == revision }
	return append(users, g.pods(ctx, mayRun, func(pod *corev1.Pod) bool { return proxyIn(&pod.Spec) != nil })...)
}
