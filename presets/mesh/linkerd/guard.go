package linkerd

import (
	"context"
	"slices"

	"meshup/engine/component"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/presets/kit"
	"meshup/presets/spec"
)

// linkAPI is read at whichever version the cluster serves.
const linkAPI = "multicluster.linkerd.io/v1alpha3"

// guard keeps the control plane and CNI while proxies depend on them, and multicluster while clusters are linked.
func guard(ctx context.Context, r spec.Removal) (problems problem.List) {
	if r.Goes(multiclusterName) {
		links, err := r.Cluster.List(ctx, linkAPI, "Link", "", "")
		problems = append(problem.From(err), kit.InUse(multiclusterName, links, "Link", "unlink those clusters with `linkerd multicluster unlink`")...)
	}
	_, installed := r.Inventory.Entry(controlPlaneName)
	affectsProxies := r.Goes(controlPlaneName) || r.Goes(cniName)
	if !installed || !affectsProxies {
		return problems
	}
	pods, err := r.Cluster.Sift(ctx, "v1", "Pod", meshedLabel, func(pod object.Object) bool {
		goes := slices.ContainsFunc(r.Inventory.Installed(), func(e record.Entry) bool { return r.Goes(e.Name) && belongsTo(pod, e) })
		return object.Runs(pod) && !goes && (r.Goes(controlPlaneName) || awaitsCNI(pod))
	})
	problems = append(problems, problem.From(err)...)
	if !r.Goes(controlPlaneName) {
		return append(problems, kit.InUse(cniName, pods, "meshed pod",
			"take `cni` out of the file, apply it without --prune, then restart these with `kubectl rollout restart`")...)
	}

	const next = "take them out of the mesh first: empty linkerd.inject and apply, or remove your own " + injectAnnotation + " annotations; " +
		"then run `meshup restart NAMESPACE...`"
	return append(problems, kit.InUse(controlPlaneName, pods, "meshed pod", next)...)
}

// awaitsCNI reports a proxy that leaves its redirection to the plugin. Without that, its pod would not come back from a node's reboot.
// The control plane's own pods are replaced by the run that drops it.
func awaitsCNI(pod object.Object) bool {
	isValidator := func(container map[string]any) bool { return container["name"] == "linkerd-network-validator" }
	return object.Label(pod, componentLabel) == "" && slices.ContainsFunc(object.Containers(pod), isValidator)
}

// belongsTo reports whether a pod goes with a component.
func belongsTo(pod object.Object, e record.Entry) bool {
	if e.Release == "" || e.Namespace != pod.GetNamespace() {
		return false
	}
	if e.Owner == spec.Linkerd {
		return object.Label(pod, componentLabel)+object.Label(pod, extensionLabel) != ""
	}
	joined := slices.ContainsFunc(e.Namespaces, func(n component.Namespace) bool {
		return n.Name == e.Namespace && injects(n.Annotations[injectAnnotation])
	})
	return joined || object.Label(pod, "app.kubernetes.io/instance") == e.Release
}
