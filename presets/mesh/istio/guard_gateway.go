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
	"meshup/presets/kit"
	"meshup/presets/kit/gatewayapi"
)

const checkGatewayInUse problem.Check = "gateway-in-use"

func isGatewayPod(annotations map[string]string) bool {
	return strings.Contains(annotations["inject.istio.io/templates"], "gateway")
}

// gatewayInUse refuses to leave a Gateway with no pod to serve it. A gateway is known by its pods, whatever its component is called.
func (g *guardian) gatewayInUse(ctx context.Context, entry record.Entry) problem.List {
	pods := g.gatewayPodLabels(ctx, entry)
	if len(pods) == 0 {
		return nil
	}

	var stranded []object.Object
	for _, gateway := range g.list(ctx, "networking.istio.io/v1", "Gateway", "") {
		wanted, _, _ := unstructured.NestedStringMap(gateway.Object, "spec", "selector")
		selector := labels.SelectorFromSet(wanted)
		selects := slices.ContainsFunc(pods, func(pod labels.Set) bool { return selector.Matches(pod) })
		if selects && !g.deleted(gateway) && !g.servedByAnother(ctx, selector) {
			stranded = append(stranded, gateway)
		}
	}
	for _, gateway := range g.list(ctx, gatewayapi.Group+"/v1", "Gateway", "") {
		if g.losesItsService(gateway, entry.Namespace) && !g.deleted(gateway) {
			stranded = append(stranded, gateway)
		}
	}

	problems := kit.InUse(entry.Name, stranded, "Gateway", "point them at another gateway, or delete them; their traffic stops with this one")
	for i := range problems {
		problems[i].Check = checkGatewayInUse
	}
	return problems
}

// gatewayPodLabels returns the pod labels of each gateway workload in a component's release.
func (g *guardian) gatewayPodLabels(ctx context.Context, entry record.Entry) (pods []labels.Set) {
	for _, subject := range entry.Subjects {
		if subject.Kind != "Deployment" && subject.Kind != "DaemonSet" {
			continue
		}
		workload, err := g.Cluster.Get(ctx, subject.Ref)
		g.err = cmp.Or(g.err, err)
		if workload == nil {
			continue
		}

		release, _ := helm.Owner(workload)
		template := &unstructured.Unstructured{Object: object.PodTemplate(workload)}
		if release == entry.Release && isGatewayPod(template.GetAnnotations()) {
			pods = append(pods, template.GetLabels())
		}
	}
	return pods
}

// deleted reports whether the plan deletes an object, or the resource that an operator made it for.
func (g *guardian) deleted(o object.Object) bool {
	return g.Deletes(object.RefOf(o)) || slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return g.Deletes(object.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: o.GetNamespace(), Name: owner.Name})
	})
}

func (g *guardian) servedByAnother(ctx context.Context, selector labels.Selector) bool {
	// With no selector, a Gateway goes to every gateway, and those carry the label istio.
	pods := g.list(ctx, "v1", "Pod", cmp.Or(selector.String(), "istio"))
	return slices.ContainsFunc(pods, func(pod object.Object) bool {
		return object.Runs(pod) && isGatewayPod(pod.GetAnnotations()) && !g.leaving(pod)
	})
}

// losesItsService reports a Gateway API Gateway that names, as its address, a Service that the plan deletes from a namespace.
func (g *guardian) losesItsService(gateway object.Object, namespace string) bool {
	return slices.ContainsFunc(object.Maps(gateway.Object, "spec", "addresses"), func(address map[string]any) bool {
		name, domain, qualified := strings.Cut(object.Text(address, "value"), ".")
		inNamespace := strings.HasPrefix(domain, namespace+".svc") || !qualified && gateway.GetNamespace() == namespace
		return inNamespace && g.Deletes(object.Ref{APIVersion: "v1", Kind: "Service", Namespace: namespace, Name: name})
	})
}
