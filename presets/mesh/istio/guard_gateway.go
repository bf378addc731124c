package istio

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"meshup/engine/helm"
	"meshup/engine/object"
	"meshup/engine/problem"
	"meshup/engine/record"
	"meshup/engine/text"
	"meshup/presets/kit"
	"meshup/presets/kit/gatewayapi"
	"meshup/presets/spec"
)

const checkGatewayInUse problem.Check = "gateway-in-use"

func isGatewayPod(annotations map[string]string) bool {
	return strings.Contains(annotations[templatesAnnotation], "gateway")
}

// isAnyGatewayPod also knows the gateways and waypoints that istiod deploys.
func isAnyGatewayPod(podLabels, annotations map[string]string) bool {
	return isGatewayPod(annotations) || podLabels[managedLabel] != ""
}

// guardGateways refuses a change, such as a new name or other labels, after which a Gateway would select no pod.
func guardGateways(ctx context.Context, removal spec.Removal) (problems problem.List) {
	g := &removalGuard{Removal: removal}
	for _, entry := range removal.Changing {
		if entry.Chart != "gateway" {
			continue
		}
		if stranded := g.strandedBy(ctx, entry); len(stranded) > 0 {
			const next = "keep its name and its pods' labels; or add a second gateway, and point these at that one first"
			refusal := kit.InUse(entry.Name, stranded, "Gateway", next)[0]
			refusal.Cause = "would no longer serve " + text.Count(len(stranded), "Gateway") + ", whose traffic would stop"
			refusal.Check = checkGatewayInUse
			problems = append(problems, refusal)
		}
	}
	return append(problems, problem.From(g.err)...)
}

// gatewayInUse refuses to remove the last gateway that serves a Gateway.
func (g *removalGuard) gatewayInUse(ctx context.Context, entry record.Entry) problem.List {
	problems := kit.InUse(entry.Name, g.strandedBy(ctx, entry), "Gateway", "point them at another gateway, or delete them; their traffic stops with this one")
	for i := range problems {
		problems[i].Check = checkGatewayInUse
	}
	return problems
}

// strandedBy lists the Gateways that a component serves now, and that nothing would serve after the plan.
// A gateway is known by its pods, whatever its component is called.
func (g *removalGuard) strandedBy(ctx context.Context, entry record.Entry) (stranded []object.Object) {
	workloads := g.gatewayWorkloads(ctx, entry)
	if len(workloads) == 0 {
		return nil
	}

	for _, gateway := range g.list(ctx, "networking.istio.io/v1", "Gateway", "") {
		selector := selectorOf(g.afterPlan(gateway))
		isServed := slices.ContainsFunc(workloads, func(workload object.Object) bool { return runsGateway(workload, selectorOf(gateway)) })
		if isServed && !g.deleted(gateway) && !g.servedAfterPlan(ctx, selector, workloads) {
			stranded = append(stranded, gateway)
		}
	}
	for _, gateway := range g.list(ctx, gatewayapi.Group+"/v1", "Gateway", "") {
		if g.losesItsService(g.afterPlan(gateway), entry.Namespace) && !g.deleted(gateway) {
			stranded = append(stranded, gateway)
		}
	}
	return stranded
}

func selectorOf(gateway object.Object) labels.Selector {
	wanted, _, _ := unstructured.NestedStringMap(gateway.Object, "spec", "selector")
	return labels.SelectorFromSet(wanted)
}

// runsGateway reports whether an object is a gateway's pod, or makes such pods, and a selector chooses them.
func runsGateway(o object.Object, selector labels.Selector) bool {
	template := &unstructured.Unstructured{Object: object.PodTemplate(o)}
	return isGatewayPod(template.GetAnnotations()) && selector.Matches(labels.Set(template.GetLabels()))
}

// afterPlan returns a live object as the plan leaves it.
func (g *removalGuard) afterPlan(live object.Object) object.Object {
	key := object.RefOf(live).Key()
	if i := slices.IndexFunc(g.Written, func(o object.Object) bool { return object.RefOf(o).Key() == key }); i >= 0 {
		return g.Written[i]
	}
	return live
}

// gatewayWorkloads returns the gateway workloads in a component's release.
func (g *removalGuard) gatewayWorkloads(ctx context.Context, entry record.Entry) (workloads []object.Object) {
	for _, subject := range entry.Subjects {
		if subject.Kind != "Deployment" && subject.Kind != "DaemonSet" {
			continue
		}
		workload, err := g.Cluster.Get(ctx, subject.Ref)
		g.err = cmp.Or(g.err, err)
		if workload == nil {
			continue
		}
		if release, _ := helm.Owner(workload); release == entry.Release && runsGateway(workload, labels.Everything()) {
			workloads = append(workloads, workload)
		}
	}
	return workloads
}

// deleted reports whether the plan deletes an object, or the resource that an operator made it for.
func (g *removalGuard) deleted(o object.Object) bool {
	return g.Deletes(object.RefOf(o)) || slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return g.Deletes(object.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: o.GetNamespace(), Name: owner.Name})
	})
}

// servedAfterPlan reports whether any gateway's pods will match a selector. own are the workloads of the component in question.
func (g *removalGuard) servedAfterPlan(ctx context.Context, selector labels.Selector, own []object.Object) bool {
	planned := slices.Clone(g.Written)
	for _, workload := range own {
		if !g.Deletes(object.RefOf(workload)) {
			planned = append(planned, g.afterPlan(workload))
		}
	}
	if slices.ContainsFunc(planned, func(o object.Object) bool { return runsGateway(o, selector) }) {
		return true
	}

	// With no selector, a Gateway goes to every gateway, and those carry the label istio.
	pods := g.list(ctx, "v1", "Pod", cmp.Or(selector.String(), "istio"))
	return slices.ContainsFunc(pods, func(pod object.Object) bool {
		isOwn := slices.ContainsFunc(own, func(workload object.Object) bool { return makes(workload, pod) })
		return object.Runs(pod) && runsGateway(pod, selector) && !isOwn && !g.leaving(pod)
	})
}

// makes reports whether a pod is a workload's.
func makes(workload, pod object.Object) bool {
	wanted, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector", "matchLabels")
	return pod.GetNamespace() == workload.GetNamespace() && labels.SelectorFromSet(wanted).Matches(labels.Set(pod.GetLabels()))
}

// losesItsService reports a Gateway API Gateway that names, as its address, a Service that the plan deletes from a namespace.
func (g *removalGuard) losesItsService(gateway object.Object, namespace string) bool {
	return slices.ContainsFunc(object.Maps(gateway.Object, "spec", "addresses"), func(address map[string]any) bool {
		name, domain, qualified := strings.Cut(object.Text(address, "value"), ".")
		inNamespace := strings.HasPrefix(domain, namespace+".svc") || !qualified && gateway.GetNamespace() == namespace
		return inNamespace && g.Deletes(object.Ref{APIVersion: "v1", Kind: "Service", Namespace: namespace, Name: name})
	})
}
