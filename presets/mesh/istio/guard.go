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
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/spec"
)

// guard refuses to remove a revision, a tag or a node agent that is in use, and lists each user.
func guard(ctx context.Context, removal spec.Removal) (problems problem.List) {
	g := &guardian{Removal: removal}
	for _, entry := range removal.Going {
		var users []string
		next := "move what names it to another tag, or out of the mesh; then `meshup restart NAMESPACE...` moves the pods"
		switch tag, isTag := strings.CutPrefix(entry.Name, tagName("")); {
		case isTag:
			users = g.namersOf(ctx, tag)
		case entry.Chart == "istiod":
			users = g.usersOfRevision(ctx, revisionOf(entry))
		case entry.Name == ztunnelName:
			users = g.pods(ctx, g.inAmbient(ctx))
			next = "take the label " + dataplaneLabel + " off these pods or their namespaces: for those under istio.inject, empty that list and apply"
		case entry.Name == cniName && !removal.Goes(baseName): // with the whole mesh going, the revisions name these pods
			users = g.pods(ctx, awaitsCNI)
			next = "take `cni` out of the file, apply it without --prune, then restart these with `kubectl rollout restart`"
		}
		if len(users) > 0 {
			problems = append(problems, problem.Problem{
				Object: entry.Name, Cause: "is still in use", Evidence: users, Next: next,
			})
		}
	}
	return append(problems, problem.From(g.err)...)
}

// inAmbient returns the test for a pod that the node agent has enrolled, or is asked to.
func (g *guardian) inAmbient(ctx context.Context) func(*corev1.Pod) bool {
	enrolled := map[string]bool{}
	for _, namespace := range g.list(ctx, "v1", "Namespace", dataplaneLabel+"="+ambient) {
		enrolled[namespace.GetName()] = true
	}
	return func(pod *corev1.Pod) bool {
		mode, labelled := pod.Labels[dataplaneLabel]
		asked := mode == ambient || !labelled && enrolled[pod.Namespace]
		return pod.Annotations["ambient.istio.io/redirection"] == "enabled" || asked && !pod.Spec.HostNetwork && pod.Annotations[statusAnnotation] == ""
	}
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

type guardian struct {
	spec.Removal
	err error
}

func (g *guardian) list(ctx context.Context, apiVersion, kind, selector string) []object.Object {
	found, err := g.Cluster.List(ctx, apiVersion, kind, "", selector)
	g.err = cmp.Or(g.err, err)
	return found
}

// leaving reports whether the same plan takes the object, or its label, away.
func (g *guardian) leaving(o object.Object) bool {
	release, namespace := helm.Owner(o)
	if o.GetKind() == "Pod" {
		release, namespace = object.Label(o, "app.kubernetes.io/instance"), o.GetNamespace()
	}
	return slices.ContainsFunc(g.Inventory.Installed(), func(e record.Entry) bool {
		labelled := o.GetKind() == "Namespace" && slices.ContainsFunc(e.Namespaces, func(n component.Namespace) bool {
			return n.Name == o.GetName() && n.Labels[revLabel] != ""
		})
		return g.Goes(e.Name) && (labelled || e.Release != "" && e.Namespace == namespace && (e.Release == release || release == "" && e.Name == GatewayName))
	})
}

func (g *guardian) namersOf(ctx context.Context, name string) (users []string) {
	found, err := findNamers(ctx, g.Cluster, name)
	g.err = cmp.Or(g.err, err)
	for _, o := range slices.DeleteFunc(found, g.leaving) {
		users = append(users, fmt.Sprintf("%s names %s", object.RefOf(o), name))
	}
	return users
}

func (g *guardian) pods(ctx context.Context, uses func(*corev1.Pod) bool) (users []string) {
	found, err := g.Cluster.Sift(ctx, "v1", "Pod", "", func(o object.Object) bool {
		pod, err := object.As[corev1.Pod](o)
		return err == nil && object.Runs(o) && uses(pod) && !g.leaving(o)
	})
	g.err = cmp.Or(g.err, err)
	for _, o := range found {
		users = append(users, object.RefOf(o).String()+" runs on it")
	}
	return users
}

func (g *guardian) usersOfRevision(ctx context.Context, revision string) []string {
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
		users = append(users, g.namersOf(ctx, revision)...)
	}
	running := &proxies{}
	return append(users, g.pods(ctx, func(pod *corev1.Pod) bool { return running.Running(pod) == revision })...)
}
