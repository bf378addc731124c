package gitops

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"meshup/engine/object"
)

const (
	reconcileMark = "kustomize.toolkit.fluxcd.io/reconcile"
	applyMark     = "kustomize.toolkit.fluxcd.io/ssa"
)

// markedByFlux returns the owner of that kind which the object's labels name, unless the object has told it to keep off.
func markedByFlux(live object.Object, kind string) *Owner {
	name := object.Label(live, groupOf(kind)+"/name")
	if name == "" {
		return nil
	}

	says := func(key, value string) bool {
		return strings.EqualFold(object.Annotation(live, key), value) || strings.EqualFold(object.Label(live, key), value)
	}
	keepsOff := says(reconcileMark, "disabled") || says(applyMark, "Ignore") || says(applyMark, "IfNotPresent")
	if kind == Kustomization && keepsOff {
		return nil
	}
	return &Owner{Kind: kind, Namespace: object.Label(live, groupOf(kind)+"/namespace"), Name: name}
}

// hasDropped reports whether a Kustomization no longer applies an object. What it may not prune keeps its labels after it has left Git.
func hasDropped(kustomization, live object.Object) bool {
	// A run that fails may have applied objects which the inventory does not list yet.
	status := object.Map(kustomization.Object, "status")
	applied := object.Text(status, "lastAppliedRevision")
	isSettled := applied != "" && applied == object.Text(status, "lastAttemptedRevision") && hasObservedItsSpec(kustomization)
	if !isSettled || status["inventory"] == nil {
		return false
	}

	id := inventoryID(live)
	return !slices.ContainsFunc(object.Maps(status, "inventory", "entries"), func(entry map[string]any) bool { return entry["id"] == id })
}

func hasObservedItsSpec(o object.Object) bool {
	observed, _, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration")
	return observed == o.GetGeneration()
}

// inventoryID is NAMESPACE_NAME_GROUP_KIND. A colon in the name of a role or a binding becomes two underscores.
func inventoryID(live object.Object) string {
	name, group := live.GetName(), live.GroupVersionKind().Group
	if group == "rbac.authorization.k8s.io" {
		name = strings.ReplaceAll(name, ":", "__")
	}
	return strings.Join([]string{live.GetNamespace(), name, group, live.GetKind()}, "_")
}

// installs reports whether a HelmRelease stands for that Helm release in this cluster.
func installs(helmRelease object.Object, namespace, name string) bool {
	spec := object.Map(helmRelease.Object, "spec")
	if spec["kubeConfig"] != nil {
		return false
	}

	target := object.Text(spec, "targetNamespace")
	usualName := helmRelease.GetName()
	if target != "" {
		usualName = target + "-" + usualName
	}
	return cmp.Or(object.Text(spec, "releaseName"), usualName) == name && cmp.Or(target, helmRelease.GetNamespace()) == namespace
}
