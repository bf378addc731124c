package gitops

import (
	"cmp"
	"strings"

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
