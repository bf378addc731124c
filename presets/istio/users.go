package istio

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"meshup/engine/component"
	"meshup/engine/diff"
	"meshup/engine/helm"
	"meshup/engine/kube"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/gatewayapi"
	"meshup/presets/spec"
)

type servedKind struct{ apiVersion, name string }

// The kinds whose own label istio.io/rev ties them to a revision, and those whose pod template's does.
var (
	labelledKinds = []servedKind{
		{"v1", "Namespace"}, {gatewayapi.Group + "/v1", "Gateway"},
		{"networking.istio.io/v1", "Gateway"}, {"networking.istio.io/v1", "VirtualService"}, {"networking.istio.io/v1", "DestinationRule"},
		{"networking.istio.io/v1", "ServiceEntry"}, {"networking.istio.io/v1", "Sidecar"}, {"networking.istio.io/v1alpha3", "EnvoyFilter"},
		{"security.istio.io/v1", "AuthorizationPolicy"}, {"security.istio.io/v1", "PeerAuthentication"}, {"security.istio.io/v1", "RequestAuthentication"},
		{"telemetry.istio.io/v1", "Telemetry"}, {"extensions.istio.io/v1alpha1", "WasmPlugin"},
	}
	templatedKinds = []servedKind{{"apps/v1", "Deployment"}, {"apps/v1", "StatefulSet"}, {"apps/v1", "DaemonSet"}, {"batch/v1", "CronJob"}}
)

func namers(ctx context.Context, env *spec.Env, name string) []object.Object {
	found, err := findNamers(ctx, env.Reader(), name)
	env.Fail(err)
	return found
}

// findNamers lists what names a tag or a revision in a label.
func findNamers(ctx context.Context, cluster kube.Reader, name string) ([]object.Object, error) {
	kinds := slices.Concat(labelledKinds, templatedKinds)
	found := make([][]object.Object, len(kinds))
	var group errgroup.Group
	for i, kind := range kinds {
		group.Go(func() (err error) {
			if i < len(labelledKinds) {
				found[i], err = cluster.List(ctx, kind.apiVersion, kind.name, "", revLabel+"="+name)
				return err
			}
			all, err := cluster.List(ctx, kind.apiVersion, kind.name, "", "")
			found[i] = slices.DeleteFunc(all, func(o object.Object) bool {
				labels := object.Map(object.PodTemplate(o), "metadata", "labels")
				return labels[revLabel] != name || labels[injectLabel] == "false"
			})
			return err
		})
	}
	err := group.Wait()
	if name == defaultName && err == nil {
		var enabled []object.Object
		enabled, err = cluster.List(ctx, "v1", "Namespace", "", injectionLabel+"=enabled")
		found = append(found, enabled)
	}
	return slices.Concat(found...), err
}

// guard refuses to remove a revision, a tag or a ztunnel that is in use, and lists each user.
func guard(ctx context.Context, removal spec.Removal) (problems problem.List) {
	g := &guardian{Removal: removal}
	for _, entry := range removal.Going {
		var users []string
		switch tag, isTag := strings.CutPrefix(entry.Name, tagName("")); {
		case isTag:
			users = g.namersOf(ctx, tag)
		case entry.Chart == "istiod":
			users = g.usersOfRevision(ctx, revisionOf(entry))
		case entry.Name == ztunnelName:
			users = g.pods(ctx, func(pod *corev1.Pod) bool { return pod.Annotations["ambient.istio.io/redirection"] == "enabled" })
		}
		if len(users) > 0 {
			problems = append(problems, problem.Problem{
				Object: entry.Name, Cause: "is still in use", Evidence: users,
				Next: "label these for another tag, or take their injection labels off, then run `meshup restart NAMESPACE...` with their namespaces",
			})
		}
	}
	return append(problems, problem.From(g.err)...)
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
	for _, o := range slices.DeleteFunc(g.list(ctx, "v1", "Pod", ""), g.leaving) {
		pod, err := object.As[corev1.Pod](o)
		if err == nil && uses(pod) && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			users = append(users, object.RefOf(o).String()+" runs on it")
		}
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
